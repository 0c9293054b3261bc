package conf

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// parseJSON does not leave JSON to the YAML parser, which refuses some of its
// escapes. That parser still gets what is not JSON: it may be YAML in flow style.
func (f *File) parseJSON(text []byte) *node {
	syntax, invalid := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage)))
	if !invalid {
		r := jsonReader{decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
		r.decoder.UseNumber()
		top, ok := r.value(0)
		if !ok {
			f.tooComplex(r.line)
		}
		return top
	}
	if top := f.parseYAML(text); len(f.mistakes) == 0 {
		return top
	}
	f.mistakes = nil
	line := lineAfter(text[:max(syntax.Offset-1, 0)])
	f.errorAt(line, "not valid JSON; check the commas, quotes, backslashes and brackets up to this line, and that the file is not cut short")
	return nil
}

// jsonReader walks text that is known to be valid.
type jsonReader struct {
	decoder      *json.Decoder
	text         []byte
	offset       int64
	line, values int
}

func (r *jsonReader) next() json.Token {
	token, _ := r.decoder.Token()
	end := r.decoder.InputOffset()
	r.line += bytes.Count(r.text[r.offset:end], []byte("\n"))
	r.offset = end
	return token
}

// value reports false when the file is past the limits.
func (r *jsonReader) value(depth int) (*node, bool) {
	if r.values++; r.values > maxValues || depth > maxDepth {
		return nil, false
	}
	token := r.next()
	n := &node{line: r.line}
	switch token {
	case nil:
		n.kind = null
	case json.Delim('['):
		n.kind = sequence
		return n, r.members(n, depth)
	case json.Delim('{'):
		n.kind = mapping
		return n, r.members(n, depth)
	default:
		n.kind, n.text = scalar, fmt.Sprint(token)
	}
	return n, true
}

func (r *jsonReader) members(n *node, depth int) bool {
	for r.decoder.More() {
		var key string
		if n.kind == mapping {
			key = fmt.Sprint(r.next())
		}
		line := r.line
		value, ok := r.value(depth + 1)
		switch {
		case !ok:
			return false
		case n.kind == mapping:
			n.entries = append(n.entries, &entry{key: key, line: line, value: value})
		default:
			n.items = append(n.items, value)
		}
	}
	r.next()
	return true
}
