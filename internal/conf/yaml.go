package conf

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

func (f *File) parseYAML(text []byte) *node {
	var top *node
	c := yamlConverter{file: f}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); !c.gaveUp; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return top
		} else if err != nil {
			f.yamlError(text, err)
			return nil
		}
		switch n := c.convert(document.Content[0], 0); {
		case n.kind == null:
		case top != nil:
			f.errorAt(n.line, "a second YAML document starts here; a cloud config is one document, so remove the ---")
			return nil
		default:
			top = n
		}
	}
	return nil
}

var (
	yamlMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	yamlAnchor  = regexp.MustCompile(`anchor '(.*)'`)
)

// yamlError passes on the parser's words, which are fixed but for an anchor's name:
// that may be a password that starts with an asterisk.
func (f *File) yamlError(text []byte, err error) {
	parts := yamlMessage.FindStringSubmatch(err.Error())
	if anchor := yamlAnchor.FindStringSubmatch(parts[2]); anchor != nil {
		before, _, _ := bytes.Cut(text, []byte("*"+anchor[1]))
		f.errorAt(lineAfter(before), "not valid YAML: an alias has no anchor; put a value that starts with * in quotes")
		return
	}
	line, _ := strconv.Atoi(parts[1])
	f.errorAt(max(line, 1), "not valid YAML: %s; check the indentation (spaces, not tabs) and the quotes from this line on", parts[2])
}

func lineAfter(text []byte) int { return 1 + bytes.Count(text, []byte("\n")) }

type yamlConverter struct {
	file   *File
	values int
	gaveUp bool
}

func (c *yamlConverter) convert(y *yaml.Node, depth int) *node {
	n := &node{kind: null, line: y.Line}
	if c.values++; !c.gaveUp && (c.values > maxValues || depth > maxDepth) {
		c.gaveUp = true
		c.file.tooComplex(y.Line)
	}
	switch {
	case c.gaveUp:
	case y.Kind == yaml.AliasNode:
		return c.convert(y.Alias, depth+1)
	case y.Kind == yaml.MappingNode:
		n.kind, n.entries = mapping, c.entries(y, depth)
	case y.Kind == yaml.SequenceNode:
		n.kind = sequence
		for _, item := range y.Content {
			n.items = append(n.items, c.convert(item, depth+1))
		}
	case y.Style&yaml.TaggedStyle != 0 && y.Tag != "!!str" && y.Tag != "!!int" && y.Tag != "!!bool" && y.Tag != "!!null",
		y.Anchor != "" && y.Value == "" && y.Style == 0:
		c.file.errorAt(y.Line, "YAML does not read a value that starts with ! or & as text; put it in quotes")
	case y.ShortTag() != "!!null":
		n.kind, n.text = scalar, y.Value
	}
	return n
}

func (f *File) tooComplex(line int) {
	f.errorAt(line, "the file has more than %d values or %d levels, with aliases expanded; check that it is the right file", maxValues, maxDepth)
}

// entries converts a mapping. Keys merged in with << yield to those it has already.
func (c *yamlConverter) entries(y *yaml.Node, depth int) []*entry {
	var entries []*entry
	var merged []*node
	has := map[string]bool{}
	for i := 0; i+1 < len(y.Content); i += 2 {
		key, value := c.convert(y.Content[i], depth+1), c.convert(y.Content[i+1], depth+1)
		switch isMerge := y.Content[i].ShortTag() == "!!merge"; {
		case c.gaveUp:
			return nil
		case isMerge && value.kind == sequence:
			merged = append(merged, value.items...)
		case isMerge && value.kind == mapping:
			merged = append(merged, value)
		case key.kind != scalar:
			c.file.errorAt(key.line, "a key is %s instead of a name; look for a template such as {{ ... }} that was not filled in", key.kind)
		default:
			has[strings.ToLower(key.text)] = true
			entries = append(entries, &entry{key: key.text, line: key.line, value: value})
		}
	}
	for _, m := range merged {
		for _, e := range m.entries {
			if key := strings.ToLower(e.key); !has[key] {
				has[key] = true
				entries = append(entries, e)
			}
		}
	}
	return entries
}
