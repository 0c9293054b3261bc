package snapshot

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// jsonReader cuts a stream into objects for encoding/json to decode. A json.Decoder
// cannot serve: it stops at the logs between the lists of a cluster-info dump, and
// scans each byte of indentation, which is most of kubectl's output, several times.
type jsonReader struct {
	text
	b      *builder
	buffer []byte
}

func readJSON(in *bufio.Reader, b *builder) error {
	r := &jsonReader{text: text{in: in, line: 1}, b: b}
	for first := true; ; first = false {
		c, err := r.peek()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = r.topLevel(c)
		}
		switch {
		case errors.Is(err, io.EOF):
			return fmt.Errorf("line %d: %w", r.line, errTruncated)
		case errors.Is(err, errStray) && !first:
			return errors.New(err.Error()) // Part of the file has been taken in.
		case err != nil:
			return err
		}
	}
}

func (r *jsonReader) topLevel(c byte) error {
	d := &document{b: r.b}
	switch start, _ := r.in.Peek(len(dumpTrailer)); {
	case c == '{':
		return r.object(d)
	case c == '[':
		if err := r.items(d); err != nil {
			return err
		}
		return d.flush(header{})
	case bytes.HasPrefix(start, logStart):
		return r.skipLog()
	case bytes.HasPrefix(start, dumpTrailer):
		_, err := r.appendLine(nil)
		return err
	}
	return r.unexpected("a JSON object")
}

// object reads a top-level object, handing on its items as they come.
func (r *jsonReader) object(d *document) error {
	rest, hadItems := item{text: []byte("{"), line: r.line}, false
	err := r.members('}', func() error {
		key, err := r.key()
		if err != nil {
			return err
		}
		if c, _ := r.peek(); key == `"items"` {
			if hadItems = true; c == '[' {
				return r.items(d)
			}
		}
		value, err := r.value()
		if err != nil {
			return err
		}
		if !json.Valid(value.text) {
			return unmarshal(value, new(any))
		}
		if len(rest.text) > 1 {
			rest.text = append(rest.text, ',')
		}
		if rest.text = fmt.Appendf(rest.text, "%s:%s", key, value.text); len(rest.text) > maxObjectSize {
			return fmt.Errorf("line %d: %w", rest.line, errHuge)
		}
		switch key {
		case `"kind"`:
			return unmarshal(value, &d.list.Kind)
		case `"apiVersion"`:
			return unmarshal(value, &d.list.APIVersion)
		}
		return nil
	})
	if err != nil {
		return err
	}
	rest.text = append(rest.text, '}')
	return d.end(rest, hadItems)
}

func (r *jsonReader) items(d *document) error {
	return r.members(']', func() error {
		it, err := r.value()
		if err != nil {
			return err
		}
		return d.item(it)
	})
}

// members steps over an opening bracket, and calls each for what lies between the commas.
func (r *jsonReader) members(closer byte, each func() error) error {
	r.discard(1)
	for first := true; ; first = false {
		c, err := r.peek()
		switch {
		case err != nil:
			return err
		case c == closer:
			r.discard(1)
			return nil
		case first:
		case c == ',':
			r.discard(1)
		default:
			return r.unexpected(fmt.Sprintf("',' or '%c'", closer))
		}
		if err := each(); err != nil {
			return err
		}
	}
}

// key reads a key, quotes and all, and its colon.
func (r *jsonReader) key() (string, error) {
	if err := r.expect('"', "a key"); err != nil {
		return "", err
	}
	it, err := r.value()
	if err == nil {
		err = r.expect(':', "':'")
	}
	if err != nil {
		return "", err
	}
	r.discard(1)
	return string(it.text), nil
}

func (r *jsonReader) expect(want byte, what string) error {
	c, err := r.peek()
	if err == nil && c != want {
		return r.unexpected(what)
	}
	return err
}

func (r *jsonReader) unexpected(what string) error {
	return fmt.Errorf("line %d: not valid JSON: expected %s", r.line, what)
}

// discard drops bytes that have been peeked, which cannot fail.
func (r *jsonReader) discard(n int) { _, _ = r.in.Discard(n) }

// peek skips white space, and returns the next byte without taking it.
func (r *jsonReader) peek() (byte, error) {
	for {
		next, err := r.in.Peek(1)
		if err != nil {
			return 0, err
		}
		switch next[0] {
		case '\n':
			r.line++
		case ' ', '\t', '\r':
		default:
			return next[0], nil
		}
		r.discard(1)
	}
}

// value returns the next value, unchecked, with its lines but without its spaces.
// The text is good until the next call.
func (r *jsonReader) value() (item, error) {
	if _, err := r.peek(); err != nil {
		return item{}, err
	}
	f := framer{out: r.buffer[:0]}
	for done := false; !done; {
		if _, err := r.in.Peek(1); err != nil {
			r.line += bytes.Count(f.out, []byte("\n"))
			return item{}, err
		}
		window, _ := r.in.Peek(r.in.Buffered())
		var n int
		n, done = f.scan(window)
		if r.discard(n); len(f.out) > maxObjectSize {
			return item{}, fmt.Errorf("line %d: %w", r.line, errHuge)
		}
	}
	it := item{f.out, r.line}
	r.buffer, r.line = f.out, r.line+bytes.Count(f.out, []byte("\n"))
	return it, nil
}

// framer finds the end of one JSON value.
type framer struct {
	out             []byte
	depth           int
	quoted, escaped bool
}

// scan takes bytes up to the end of the value, and returns how many it took.
func (f *framer) scan(window []byte) (n int, done bool) {
	out := f.out
	defer func() { f.out = out }()
	for i, c := range window {
		switch {
		case f.quoted && c == '\n':
			// A quote is missing. Stopping here puts the error on the right line.
			out = append(out, c)
			return i + 1, true
		case f.quoted:
			f.quoted, f.escaped = f.escaped || c != '"', !f.escaped && c == '\\'
		case c == ' ' && f.depth > 0 && separates[out[len(out)-1]]:
			continue
		case c == '"':
			f.quoted = true
		case c == '{' || c == '[':
			f.depth++
		case f.depth == 0 && (c == ',' || c == '}' || c == ']' || c <= ' '):
			return i, true
		case c == '}' || c == ']':
			f.depth--
		}
		out = append(out, c)
		if f.depth == 0 && !f.quoted && (c == '"' || c == '}' || c == ']') {
			return i + 1, true
		}
	}
	return len(window), false
}

// separates marks the bytes after which a space cannot be keeping two tokens apart.
var separates = [256]bool{'\n': true, ':': true, ',': true, ' ': true}
