// Package conf reads cloud configs: INI in the gcfg dialect, YAML and JSON.
//
// An adapter calls Parse, asks the Root section for every key that it knows, and
// then takes Err and Warnings. Getters never fail: they note the mistake and return
// the zero value, so that one run reports all mistakes. A key that was never asked
// for is unknown.
//
// Keys match in any letter case. Where the formats spell a key differently, name it
// as "yamlSpelling|ini-spelling". No message quotes a line of the file, or the value
// of a key that was read with Secret.
package conf

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"berth.internal/berth/internal/cloud"
)

// MaxSize is the largest config in bytes, which is also the most that a ConfigMap
// or a Secret holds.
const MaxSize = 1 << 20

const (
	// maxValues and maxDepth stop YAML aliases from multiplying a small file.
	maxValues = 100_000
	maxDepth  = 32
	// maxReports keeps the wrong file from filling a terminal.
	maxReports = 50
)

// Format is the syntax of a config.
type Format string

// The formats.
const (
	INI  Format = "INI"
	YAML Format = "YAML"
	JSON Format = "JSON"
)

// File is a parsed config. It is not safe for concurrent use.
type File struct {
	// Name is the Source's name.
	Name string
	// Format is YAML for a file with nothing in it.
	Format Format

	root     *Section
	mistakes []mistake
}

type mistake struct {
	line int
	text string
}

// Parse reads a config's syntax. An empty Source gives a File with no keys.
func Parse(src cloud.Source) (*File, error) {
	f := &File{Name: src.Name, Format: YAML}
	f.root = &Section{file: f, entries: f.parse(src.Data)}
	if err := f.Err(); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *File) parse(data []byte) []*entry {
	if len(data) > MaxSize {
		f.Errorf("the file is larger than 1 MiB, the limit for a cloud config; check that it is the right file")
		return nil
	}
	text := Decode(data)
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			f.errorAt(i+1, "this is not UTF-8, or UTF-16 with a byte order mark; save the file as UTF-8")
			return nil
		}
	}
	if f.refuseDescription(text) {
		return nil
	}
	var top *node
	switch f.Format = detect(text); f.Format {
	case INI:
		return f.parseINI(text)
	case JSON:
		top = f.parseJSON(text)
	default:
		top = f.parseYAML(text)
	}
	if top == nil || top.kind == null {
		return nil
	}
	if top.kind == scalar && isBase64(top.text) {
		f.errorAt(top.line, "this is base64, as a Secret stores it; decode it with `base64 -d`")
		return nil
	}
	if top.kind != mapping {
		f.errorAt(top.line, "the file holds %s; write key: value pairs (YAML), an object (JSON) or [sections] (INI)", top.kind)
	}
	f.refuseManifest(top)
	return top.entries
}

var iniStart = regexp.MustCompile(`^([\[;]|[\w.-]+\s*=)`)

// detect goes by the first line that says anything, so that a mistake further down
// is reported in the terms of the format that its author meant.
func detect(text []byte) Format {
	for line := range bytes.Lines(text) {
		switch line = bytes.TrimSpace(line); {
		case len(line) == 0 || line[0] == '#':
		case line[0] == '{' || json.Valid(text):
			return JSON
		case iniStart.Match(line):
			return INI
		default:
			return YAML
		}
	}
	return YAML
}

// Root returns the top level: an INI file's sections, or a YAML file's keys.
func (f *File) Root() *Section { return f.root }

// Errorf notes a mistake that has no one line, such as a missing section.
func (f *File) Errorf(format string, args ...any) { f.errorAt(0, format, args...) }

func (f *File) errorAt(line int, format string, args ...any) {
	f.mistakes = append(f.mistakes, mistake{line, fmt.Sprintf(format, args...)})
}

// Err returns all the mistakes noted so far, one to a line in the file's order, or nil.
func (f *File) Err() error {
	if len(f.mistakes) == 0 {
		return nil
	}
	slices.SortStableFunc(f.mistakes, func(a, b mistake) int { return cmp.Compare(a.line, b.line) })
	var lines []string
	for _, m := range f.mistakes {
		if len(lines) == maxReports {
			lines = append(lines, f.place(0)+": there are more mistakes than these")
			break
		}
		if line := f.place(m.line) + ": " + m.text; !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return errors.New(strings.Join(lines, "\n"))
}

// Apart returns the mistakes that read notes, as Err would, and leaves them out of Err. It is
// for a section that only some of a program's work needs.
func (f *File) Apart(read func()) error {
	others := f.mistakes
	f.mistakes = nil
	read()
	err := f.Err()
	f.mistakes = others
	return err
}

func (f *File) place(line int) string {
	name := cmp.Or(f.Name, "cloud config")
	if line == 0 {
		return name
	}
	return fmt.Sprintf("%s:%d", name, line)
}

// spell picks this file's spelling out of "yamlSpelling|ini-spelling".
func (f *File) spell(key string) string {
	yamlKey, iniKey, differs := strings.Cut(key, "|")
	if differs && f.Format == INI {
		return iniKey
	}
	return yamlKey
}

// kind is the shape of a value, worded for messages.
type kind string

const (
	null     kind = "nothing"
	bare     kind = "no value"
	scalar   kind = "a single value"
	sequence kind = "a list"
	mapping  kind = "a section"
)

// node is a value in any of the formats.
type node struct {
	kind    kind
	line    int
	text    string
	items   []*node
	entries []*entry
	// afterFoldedKey is set on the members of a list that follow one with a key folded in.
	afterFoldedKey bool
}

// entry is one mention of a key. A repeated key has several.
type entry struct {
	key   string
	line  int
	value *node
	// used is set once a getter has asked for the key.
	used bool
	// secret is set if that getter was Secret.
	secret bool
	// overriddenAt is the line of a later mention that gives another value.
	overriddenAt int
}
