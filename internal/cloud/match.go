package cloud

import (
	"slices"
	"strings"
)

// NameIndex matches Node names to instances by the rule that all clouds share: in
// any letter case, with or without a domain, and an exact name before a loose one.
// The zero value is ready.
type NameIndex[T comparable] struct {
	exact, loose map[string][]T
}

// Add records the names that an instance goes by. Empty names are passed over.
func (x *NameIndex[T]) Add(instance T, names ...string) {
	if x.exact == nil {
		x.exact, x.loose = map[string][]T{}, map[string][]T{}
	}
	add := func(m map[string][]T, key string) {
		if key != "" && !slices.Contains(m[key], instance) {
			m[key] = append(m[key], instance)
		}
	}
	for _, name := range names {
		add(x.exact, foldName(name))
		add(x.loose, ShortName(name))
	}
}

// Exact returns the instances that have the whole name.
func (x *NameIndex[T]) Exact(name string) []T { return x.exact[foldName(name)] }

// Match returns the best matches for a name. More than one is ambiguous.
func (x *NameIndex[T]) Match(name string) []T {
	if exact := x.Exact(name); len(exact) > 0 {
		return exact
	}
	return x.loose[ShortName(name)]
}

// ShortName returns a name in lower case without its domain. An IP address has no
// domain, and is returned whole.
func ShortName(name string) string {
	name = foldName(name)
	if _, err := ParseAddr(name); err == nil {
		return name
	}
	short, _, _ := strings.Cut(name, ".")
	return short
}

func foldName(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }
