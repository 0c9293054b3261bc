package nsxsim

import (
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// field describes a value in a document.
type field struct {
	// expected says what fits lets through.
	expected string
	fits     func(value any) bool
	// fields is the schema of an object, and item that of a list's elements.
	fields schema
	item   *field

	isRequired bool
	// fallback is what the server fills in.
	fallback any
}

// schema holds all the fields that an object may have.
type schema map[string]field

func (f field) required() field {
	f.isRequired = true
	return f
}

func (f field) or(fallback any) field {
	f.fallback = fallback
	return f
}

func typed[T any](expected string, fits func(T) bool) field {
	return field{expected: expected, fits: func(value any) bool {
		v, isT := value.(T)
		return isT && fits(v)
	}}
}

var (
	anything = field{fits: func(any) bool { return true }}
	boolean  = typed("a boolean", func(bool) bool { return true })
	ip       = typed("an IP address", func(s string) bool {
		addr, err := netip.ParseAddr(s)
		return err == nil && addr.Zone() == ""
	})
	cidr = typed("a network address in CIDR format", func(s string) bool {
		prefix, err := netip.ParsePrefix(s)
		return err == nil && prefix == prefix.Masked()
	})
	portOrRange = typed("a port or a range of ports", func(s string) bool {
		low, high := parsePorts(s)
		return 0 < low && low <= high && high <= math.MaxUint16
	})
	policyPath = typed("a path", func(string) bool { return true })
)

func textUpTo(length int) field {
	return typed(fmt.Sprintf("a string of at most %d characters", length), func(s string) bool { return utf8.RuneCountInString(s) <= length })
}

func oneOf(values ...string) field {
	return typed("one of "+strings.Join(values, ", "), func(s string) bool { return slices.Contains(values, s) })
}

func integer(low, high int) field {
	return typed(fmt.Sprintf("an integer from %d to %d", low, high), func(n float64) bool {
		return n == math.Trunc(n) && float64(low) <= n && n <= float64(high)
	})
}

func listOf(item field, low, high int) field {
	f := typed(fmt.Sprintf("a list of %d to %d items", low, high), func(list []any) bool { return low <= len(list) && len(list) <= high })
	f.item = &item
	return f
}

func objectOf(fields schema) field {
	f := typed("an object", func(object) bool { return true })
	f.fields = fields
	return f
}

// parsePorts reads "80" or "80-90". What is no number comes back as zero.
func parsePorts(s string) (low, high int) {
	first, last, isRange := strings.Cut(s, "-")
	low, _ = strconv.Atoi(first)
	if !isRange {
		return low, low
	}
	high, _ = strconv.Atoi(last)
	return low, high
}

// complete checks a document, and fills in what it leaves out. place leads a field's name in errors.
func (s schema) complete(body object, place string) *refusal {
	for _, name := range slices.Sorted(maps.Keys(body)) {
		f, isKnown := s[name]
		if !isKnown {
			return invalid("property %s%s is unrecognized", place, name)
		}
		if refused := f.complete(body[name], place+name); refused != nil {
			return refused
		}
	}
	for name, f := range s {
		switch {
		case body[name] != nil:
		case f.isRequired:
			return invalid("required property %s%s is missing", place, name)
		case f.fallback != nil:
			body[name] = f.fallback
		}
	}
	return nil
}

func (f field) complete(value any, place string) *refusal {
	if !f.fits(value) {
		return invalid("property %s must be %s", place, f.expected)
	}
	if f.fields != nil {
		return f.fields.complete(value.(object), place+".")
	}
	if f.item == nil {
		return nil
	}
	for i, item := range value.([]any) {
		if refused := f.item.complete(item, fmt.Sprintf("%s[%d]", place, i)); refused != nil {
			return refused
		}
	}
	return nil
}
