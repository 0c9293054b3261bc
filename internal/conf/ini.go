package conf

import (
	"strings"

	"gopkg.in/gcfg.v1/scanner"
	"gopkg.in/gcfg.v1/token"
)

// iniLine is the tokens of one line, or of several joined by backslashes.
type iniLine struct {
	number int
	// shape has a character for each token, as in `[k"]` and `k="`.
	shape    string
	literals []string
	// fault is the scanner's first complaint. It may quote the file.
	fault string
}

var iniShapes = map[token.Token]string{
	token.IDENT: "k", token.STRING: `"`, token.ASSIGN: "=", token.LBRACK: "[", token.RBRACK: "]", token.ILLEGAL: "?",
}

// longestShape is one token more than any valid line has.
const longestShape = 5

func scanINI(text []byte, each func(iniLine)) {
	file := token.NewFileSet().AddFile("", 1, len(text))
	var line iniLine
	var s scanner.Scanner
	s.Init(file, text, func(_ token.Position, message string) {
		if line.fault == "" {
			line.fault = message
		}
	}, 0)
	for {
		pos, tok, literal := s.Scan()
		if tok != token.EOL && tok != token.EOF {
			if line.number == 0 {
				line.number = file.Line(pos)
			}
			if len(line.shape) < longestShape {
				line.shape += iniShapes[tok]
				line.literals = append(line.literals, literal)
			}
			continue
		}
		if line.shape != "" {
			each(line)
		}
		if line = (iniLine{}); tok == token.EOF {
			return
		}
	}
}

func (f *File) parseINI(text []byte) []*entry {
	var sections []*entry
	var current *node
	scanINI(text, func(l iniLine) {
		isHeader := l.shape[0] == '['
		if isHeader {
			current = &node{kind: mapping, line: l.number}
		}
		switch problem := l.problem(); {
		case problem != "":
			f.errorAt(l.number, "not valid INI: %s", problem)
		case isHeader:
			sections = append(sections, l.header(current))
		case current == nil:
			f.errorAt(l.number, "not valid INI: a key comes before any section; put a header such as [Global] above it")
			current = &node{}
		default:
			current.entries = append(current.entries, l.variable())
		}
	})
	return sections
}

// problem says what is wrong with a line in words of its own, because the scanner's
// may hold a part of a password.
func (l iniLine) problem() string {
	switch {
	case strings.Contains(l.fault, "escape"), strings.HasPrefix(l.fault, "unquoted"):
		return `a backslash must be written as \\, in a value that is in double quotes`
	case strings.Contains(l.fault, "not terminated"):
		return `a double quote is not closed; close it, or write a quote that is part of the value as \"`
	case l.shape == "k", l.shape == `k="`, l.shape == "[k]", l.shape == `[k"]` && l.literals[2] != `""`:
		return ""
	case l.shape[0] == '[':
		return `write a section header as [Section] or [Section "name"], on a line of its own`
	}
	return "write key = value, with only letters, digits and hyphens in the key"
}

func (l iniLine) header(body *node) *entry {
	if l.shape == `[k"]` {
		named := &entry{key: unquote(l.literals[2]), line: l.number, value: body}
		body = &node{kind: mapping, line: l.number, entries: []*entry{named}}
	}
	return &entry{key: l.literals[1], line: l.number, value: body}
}

func (l iniLine) variable() *entry {
	value := &node{kind: bare, line: l.number}
	if l.shape != "k" {
		value.kind, value.text = scalar, unquote(l.literals[2])
	}
	return &entry{key: l.literals[0], line: l.number, value: value}
}

// unquote resolves a literal that the scanner has accepted.
var unquote = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n", `\t`, "\t", "\\\n", "", `"`, "").Replace
