package config

import (
	"encoding/json"
	"maps"
	"slices"
	"unicode/utf8"

	"berth.internal/berth/internal/conf"
)

const (
	tagsKey = "tags"
	// defaultOwner is upstream's name. Either manager knows its objects by it.
	defaultOwner = "vsphere-cloud-controller-manager"
)

// NSX's limits on the tags of one object.
const (
	mostTags     = 30
	longestScope = 128
	longestTag   = 256
)

// serverScopes are those that a virtual server has in any case. No other object has more.
var serverScopes = []string{"owner", "cluster", "service", "port", "ippoolid", "lbclass"}

// readTags returns the tags for every object of a load balancer.
func readTags(file *conf.File, s *conf.Section) map[string]string {
	tags := map[string]string{"owner": defaultOwner}
	maps.Copy(tags, writtenTags(file, s))

	var added int
	for _, scope := range slices.Sorted(maps.Keys(tags)) {
		if !slices.Contains(serverScopes, scope) {
			added++
		}
		if utf8.RuneCountInString(scope) > longestScope {
			s.Errorf(tagsKey, "has a key that is too long for NSX; use at most %d characters", longestScope)
		}
		if utf8.RuneCountInString(tags[scope]) > longestTag {
			s.Errorf(tagsKey, "has a value that is too long for NSX; use at most %d characters", longestTag)
		}
	}
	if room := mostTags - len(serverScopes); added > room {
		s.Errorf(tagsKey, "adds %d tags, and NSX has room for %d beside berth's own; remove some", added, room)
	}
	return tags
}

// writtenTags reads a mapping or, since INI has none, a JSON object in a string.
func writtenTags(file *conf.File, s *conf.Section) map[string]string {
	if file.Format != conf.INI {
		return s.Map(tagsKey)
	}
	var tags map[string]string
	text := s.String(tagsKey)
	if text != "" && json.Unmarshal([]byte(text), &tags) != nil {
		s.Errorf(tagsKey, `is not a JSON object of strings; write it as "{\"team\": \"shop\"}", with the backslashes`)
	}
	return tags
}
