package nsxsim

import (
	"encoding/json"
	"maps"
	"net/netip"
)

// object is a JSON document. One that is stored is replaced, and never changed.
type object = map[string]any

// decode reads a document. A field that is null counts as absent.
func decode(data []byte) (object, error) {
	body := object{}
	if err := json.Unmarshal(data, &body); err != nil {
		return nil, err
	}
	dropNulls(body)
	return body, nil
}

func dropNulls(value any) {
	switch value := value.(type) {
	case object:
		maps.DeleteFunc(value, func(_ string, field any) bool { return field == nil })
		for _, field := range value {
			dropNulls(field)
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}

// clone returns a deep copy in JSON's own types.
func clone(body object) (object, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return decode(data)
}

func text(body object, field string) string {
	value, _ := body[field].(string)
	return value
}

func address(body object, field string) netip.Addr {
	addr, _ := netip.ParseAddr(text(body, field))
	return addr
}

// items returns the elements of a list that are of one type.
func items[T any](body object, field string) []T {
	list, _ := body[field].([]any)
	var typed []T
	for _, item := range list {
		if item, fits := item.(T); fits {
			typed = append(typed, item)
		}
	}
	return typed
}

// tag returns the value of the first tag with a scope.
func tag(body object, scope string) string {
	for _, t := range items[object](body, "tags") {
		if t["scope"] == scope {
			return text(t, "tag")
		}
	}
	return ""
}
