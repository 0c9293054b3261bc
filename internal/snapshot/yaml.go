package snapshot

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
)

// yamlReader cuts a stream into pieces for the YAML library, which can only parse a
// document whole and needs some fifty times its size to do so. A document of up to
// wholeLimit bytes is one piece. A longer one must be a list in block style, as
// kubectl prints it, and each of its items is a piece.
type yamlReader struct {
	text
	b          *builder
	wholeLimit int
	// start is the line on which the document starts.
	start int
	// pending holds its lines until it ends or outgrows wholeLimit; then list takes them.
	pending []byte
	list    *yamlList
	// documents counts those that have ended, empty ones aside.
	documents int
}

func readYAML(in *bufio.Reader, b *builder, wholeLimit int) error {
	r := &yamlReader{text: text{in: in, line: 1}, b: b, wholeLimit: wholeLimit, start: 1}
	var line []byte
	for {
		var err error
		line, err = r.appendLine(line[:0])
		switch {
		case errors.Is(err, io.EOF):
			return r.endDocument(true)
		case err != nil:
		case bytes.HasPrefix(line, logStart):
			if err = r.endDocument(false); err == nil {
				err = r.skipLog()
				r.start = r.line
			}
		case isBoundary(line):
			err = r.endDocument(false)
		default:
			err = r.add(line)
		}
		if err != nil {
			return err
		}
	}
}

var boundary = regexp.MustCompile(`^(?:---|\.\.\.)(?:\s+#.*)?\s*$|^%(?:YAML|TAG) `)

func isBoundary(line []byte) bool {
	if line[0] == ' ' {
		return false
	}
	return bytes.HasPrefix(line, dumpTrailer) || bytes.IndexByte([]byte("-.%"), line[0]) >= 0 && boundary.Match(line)
}

func (r *yamlReader) add(line []byte) error {
	if r.list != nil {
		return r.list.add(line, r.line-1)
	}
	if r.pending = append(r.pending, line...); len(r.pending) <= r.wholeLimit {
		return nil
	}
	r.list = &yamlList{d: &document{b: r.b}, rest: item{line: r.start}}
	number := r.start
	for line := range bytes.Lines(r.pending) {
		if err := r.list.add(line, number); err != nil {
			return err
		}
		number++
	}
	return nil
}

func (r *yamlReader) endDocument(last bool) error {
	var err error
	switch whole := (item{r.pending, r.start}); {
	case r.list != nil:
		err = r.list.end()
	case isBlank(r.pending):
		r.documents--
	case !last && isDullYAMLPod(r.pending, 0):
		r.b.count(Pods, 1)
	default:
		err = readWhole(&document{b: r.b}, whole, last)
	}
	if errors.Is(err, errStray) && r.documents > 0 {
		err = errors.New(err.Error()) // Part of the file has been taken in.
	}
	r.pending, r.list, r.start = r.pending[:0], nil, r.line
	r.documents++
	return err
}

// indentOf returns a line's indent, or -1 for a comment or an empty line.
func indentOf(line []byte) int {
	for i, c := range line {
		switch c {
		case ' ':
		case '#', '\n', '\r':
			return -1
		default:
			return i
		}
	}
	return -1
}

func isBlank(text []byte) bool {
	for line := range bytes.Lines(text) {
		if indentOf(line) >= 0 {
			return false
		}
	}
	return true
}

func isDash(line []byte) bool {
	return line[0] == '-' && (len(line) == 1 || line[1] <= ' ')
}

// yamlList takes a long list line by line.
type yamlList struct {
	d *document
	// rest holds the lines outside the items, and current those of the open item.
	rest, current     item
	inItems, hadItems bool
	// dash is the column of the items' dashes.
	dash int
}

func (l *yamlList) add(line []byte, number int) error {
	indent := indentOf(line)
	switch open := len(l.current.text) > 0; {
	case !l.inItems && bytes.Equal(bytes.TrimRight(line, " \r\n"), []byte("items:")):
		l.inItems, l.hadItems = true, true
	case !l.inItems:
		l.rest.text = append(l.rest.text, line...)
	case indent < 0 && !open:
	case indent < 0 || open && indent > l.dash:
		l.current.text = append(l.current.text, line...)
	default:
		if err := l.flush(); err != nil {
			return err
		}
		if l.inItems = isDash(line[indent:]); !l.inItems {
			return l.add(line, number)
		}
		// Without its dash, the item is a document of its own.
		l.current, l.dash = item{append(l.current.text, line...), number}, indent
		l.current.text[indent] = ' '
	}
	if len(l.current.text) > maxObjectSize || len(l.rest.text) > maxObjectSize {
		return fmt.Errorf("line %d: %w", number, errHuge)
	}
	return nil
}

func (l *yamlList) flush() error {
	it := l.current
	l.current.text = it.text[:0]
	switch {
	case len(it.text) == 0:
		return nil
	case isDullYAMLPod(it.text, l.dash+2):
		l.d.b.count(Pods, 1)
		return nil
	}
	return readItem(l.d, it, l.dash+2)
}

func (l *yamlList) end() error {
	if err := l.flush(); err != nil {
		return err
	}
	if l.hadItems && isBlank(l.rest.text) {
		return fmt.Errorf("line %d: %w", l.current.line, errTruncated)
	}
	rest, err := yamlToJSON(l.rest)
	if err != nil {
		return err
	}
	return l.d.end(rest, l.hadItems)
}

// isDullYAMLPod is isDullPod for an object whose own keys start in the given column.
func isDullYAMLPod(text []byte, column int) bool {
	field := fmt.Appendf(nil, "\n%*sqosClass: ", column+2, "")
	return bytes.Contains(text, field) && !mayKeepPod(text)
}

// bulk names the long blocks directly under spec and status that no Snapshot keeps.
var bulk = map[string]bool{"images:": true, "containers:": true, "initContainers:": true, "volumes:": true, "affinity:": true}

// withoutBulk leaves those blocks out of an object whose own keys start in the given
// column. They are most of its text, and parsing is nearly all of the time.
func withoutBulk(text []byte, column int) []byte {
	out := make([]byte, 0, len(text))
	column += 2
	skipping := false
	for line := range bytes.Lines(text) {
		if indent := indentOf(line); indent >= 0 && (indent < column || indent == column && !isDash(line[indent:])) {
			skipping = indent == column && bulk[string(bytes.TrimSpace(line))]
		}
		if !skipping {
			out = append(out, line...)
		}
	}
	return out
}

func readItem(d *document, it item, column int) error {
	converted, err := yamlToJSON(item{withoutBulk(it.text, column), it.line})
	if err != nil {
		// The whole text gives the right line, and may hold a missing anchor.
		if converted, err = yamlToJSON(it); err != nil {
			return err
		}
	}
	return d.item(converted)
}
