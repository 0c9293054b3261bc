package conf

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"berth.internal/berth/internal/finding"
)

// Warnings returns a finding for each key that has no effect: one that no getter
// asked for, or one that a later line overrides. Call it after the last getter.
func (f *File) Warnings() []finding.Finding {
	type stray struct {
		*entry
		in *Section
	}
	var strays []stray
	sections := f.root.tree()
	for _, s := range sections {
		for _, e := range s.entries {
			if !e.used || e.overriddenAt > 0 {
				strays = append(strays, stray{e, s})
			}
		}
	}
	slices.SortStableFunc(strays, func(a, b stray) int { return cmp.Compare(a.line, b.line) })
	var findings []finding.Finding
	for _, e := range strays[:min(len(strays), maxReports)] {
		problem, fix := fmt.Sprintf("is set again on line %d, and only that value counts", e.overriddenAt), "Remove one of the two"
		if !e.used {
			problem, fix = "is not a known key, and is ignored", e.in.advise(printable(e.key), sections)
		}
		message := fmt.Sprintf("%s: %s %s", f.place(e.line), e.in.path(printable(e.key)), problem)
		findings = append(findings, finding.New(finding.ConfigKeyUnknown, "", message, fix))
	}
	return findings
}

func (s *Section) tree() []*Section {
	all := []*Section{s}
	for _, child := range s.children {
		all = append(all, child.tree()...)
	}
	return all
}

var keyStart = regexp.MustCompile(`^[\pL\pN_./-]{0,80}`)

// printable cuts a key where it stops looking like one: YAML takes the whole of
// "password:hunter2" for a key.
func printable(key string) string {
	if start := keyStart.FindString(key); start != key {
		return start + "..."
	}
	return key
}

// advise prefers the same key in this section, then in another, then a similar one.
func (s *Section) advise(key string, sections []*Section) string {
	nearest, distance := s.nearest(key)
	if distance > 0 {
		for _, other := range sections[:min(len(sections), maxReports)] {
			if there, d := other.nearest(key); d == 0 {
				return "Move it to " + other.path(there) + ", or remove it"
			}
		}
	}
	if nearest != "" && distance <= max(2, len(key)/3) {
		return "Write " + nearest + " if that is what you meant, or remove it"
	}
	return "Remove it, or check its spelling"
}

var dropSeparators = strings.NewReplacer("-", "", "_", "", ".", "").Replace

// nearest compares with the spellings of both formats, and returns this file's.
func (s *Section) nearest(key string) (nearest string, distance int) {
	fold := func(k string) string { return strings.ToLower(dropSeparators(k)) }
	distance = len(key) + 1
	for _, known := range s.known {
		for spelling := range strings.SplitSeq(known, "|") {
			if d := levenshtein.ComputeDistance(fold(key), fold(spelling)); d < distance {
				nearest, distance = s.file.spell(known), d
			}
		}
	}
	return nearest, distance
}
