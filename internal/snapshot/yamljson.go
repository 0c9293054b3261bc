package snapshot

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// Aliases may make a piece of YAML this many times longer, plus aliasSlack bytes.
	aliasFactor = 10
	aliasSlack  = 1 << 20
	// maxDepth also ends an alias that contains itself.
	maxDepth = 200
)

var (
	errAliases = errors.New("YAML aliases or nesting expand past the limit; save the file as kubectl prints it")
	yamlError  = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

func parseYAML(it item) (*yaml.Node, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(it.text, &root); err != nil {
		line, cause := it.line, err.Error()
		if m := yamlError.FindStringSubmatch(cause); m != nil {
			within, _ := strconv.Atoi(m[1])
			line, cause = line+max(within-1, 0), cause[len(m[0]):]
		}
		return nil, fmt.Errorf("line %d: not valid YAML (%s): it was edited, or %w", line, cause, errTruncated)
	}
	if len(root.Content) == 0 {
		return nil, fmt.Errorf("line %d: an object is empty: it was edited, or %w", it.line, errTruncated)
	}
	return root.Content[0], nil
}

func yamlToJSON(it item) (item, error) {
	root, err := parseYAML(it)
	if err != nil {
		return item{}, err
	}
	return newConverter(it).convert(root)
}

// readWhole reads a document that is small enough to parse at once. last says that
// the file ends with it.
func readWhole(d *document, it item, last bool) error {
	root, err := parseYAML(it)
	if err != nil {
		return err
	}
	c, items := newConverter(it), root
	if root.Kind != yaml.SequenceNode {
		items = takeKey(root, "items")
	}
	if items != nil {
		for _, node := range items.Content {
			converted, err := c.convert(node)
			if err == nil {
				err = d.item(converted)
			}
			if err != nil {
				return err
			}
		}
	}
	if items == root {
		return d.flush(header{})
	}
	rest, err := c.convert(root)
	if err != nil {
		return err
	}
	if last && (isCutNode(rest.text) || items != nil && items.Tag == "!!null" && items.Value == "") {
		return fmt.Errorf("the object on line %d has no end: %w", rest.line, errTruncated)
	}
	return d.end(rest, items != nil)
}

// isCutNode reports whether a Node that came from an API server lacks the last of
// the fields that every such Node has. YAML has no other sign of being cut short.
func isCutNode(text []byte) bool {
	var node struct {
		APIVersion, Kind string
		Metadata         struct{ UID, ResourceVersion, CreationTimestamp string }
		Spec             *struct{}
		Status           *struct{ NodeInfo struct{ SystemUUID *string } }
	}
	if json.Unmarshal(text, &node) != nil || node.APIVersion != "v1" || node.Kind != string(Nodes) {
		return false
	}
	if node.Metadata.UID != "" && node.Metadata.ResourceVersion != "" {
		return node.Status == nil || node.Status.NodeInfo.SystemUUID == nil
	}
	return node.Metadata.CreationTimestamp != "" && node.Spec == nil && node.Status == nil
}

// takeKey removes a key from a mapping, and returns its value or nil.
func takeKey(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if value := mapping.Content[i+1]; mapping.Content[i].Value == key {
			mapping.Content = append(mapping.Content[:i], mapping.Content[i+2:]...)
			return value
		}
	}
	return nil
}

// converter writes YAML nodes as JSON. The library's own decoder counts aliases but
// not their length, so a long string named many times would fill the memory.
type converter struct {
	line, budget int
	out          []byte
}

func newConverter(it item) *converter {
	return &converter{line: it.line, budget: aliasFactor*len(it.text) + aliasSlack}
}

func (c *converter) convert(node *yaml.Node) (item, error) {
	line := c.line + node.Line - 1
	c.out = nil
	if !c.value(node, 0) {
		return item{}, fmt.Errorf("line %d: %w", line, errAliases)
	}
	return item{c.out, line}, nil
}

func (c *converter) spend(node *yaml.Node, depth int) bool {
	c.budget -= len(node.Value) + 3
	return c.budget >= 0 && depth <= maxDepth
}

func (c *converter) value(node *yaml.Node, depth int) bool {
	if !c.spend(node, depth) {
		return false
	}
	switch node.Kind {
	case yaml.AliasNode:
		return c.value(node.Alias, depth+1)
	case yaml.MappingNode:
		c.out = append(c.out, '{')
		defer c.close('}')
		return c.pairs(node, depth)
	case yaml.SequenceNode:
		c.out = append(c.out, '[')
		defer c.close(']')
		for _, element := range node.Content {
			if !c.value(element, depth+1) {
				return false
			}
			c.out = append(c.out, ',')
		}
	default:
		c.scalar(node)
	}
	return true
}

func (c *converter) close(bracket byte) {
	c.out = append(bytes.TrimSuffix(c.out, []byte(",")), bracket)
}

// pairs writes a mapping's keys, merged ones ("<<") first so that its own win.
func (c *converter) pairs(node *yaml.Node, depth int) bool {
	for i := 0; i < len(node.Content); i += 2 {
		if node.Content[i].Tag == "!!merge" && !c.merge(node.Content[i+1], depth+1) {
			return false
		}
	}
	for i := 0; i < len(node.Content); i += 2 {
		if key := node.Content[i]; key.Tag != "!!merge" {
			c.quote(key.Value)
			c.out = append(c.out, ':')
			if !c.spend(key, depth) || !c.value(node.Content[i+1], depth+1) {
				return false
			}
			c.out = append(c.out, ',')
		}
	}
	return true
}

func (c *converter) merge(node *yaml.Node, depth int) bool {
	switch {
	case !c.spend(node, depth):
		return false
	case node.Kind == yaml.AliasNode:
		return c.merge(node.Alias, depth+1)
	case node.Kind == yaml.MappingNode:
		return c.pairs(node, depth)
	}
	for i := len(node.Content) - 1; i >= 0; i-- {
		if !c.merge(node.Content[i], depth+1) {
			return false
		}
	}
	return true
}

func (c *converter) scalar(node *yaml.Node) {
	switch tag := node.ShortTag(); {
	case tag == "!!null":
		c.out = append(c.out, "null"...)
	case tag == "!!bool":
		c.out = strconv.AppendBool(c.out, strings.EqualFold(node.Value, "true"))
	case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(node.Value)):
		c.out = append(c.out, node.Value...)
	default:
		c.quote(node.Value)
	}
}

func (c *converter) quote(text string) {
	quoted, _ := json.Marshal(text) // A string always marshals.
	c.out = append(c.out, quoted...)
}
