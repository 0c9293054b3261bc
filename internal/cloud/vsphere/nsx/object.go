package nsx

// Object holds what every policy object has. It is for embedding in what is read.
type Object struct {
	ID           string `json:"id"`
	Path         string `json:"path"`
	DisplayName  string `json:"display_name"`
	ResourceType string `json:"resource_type"`
	Tags         Tags   `json:"tags"`
	Revision     int64  `json:"_revision"`
	// CreateTime is in milliseconds since 1970.
	CreateTime int64 `json:"_create_time"`
	// MarkedForDelete is true for an object that was deleted, and that NSX has yet to clear away.
	MarkedForDelete bool `json:"marked_for_delete"`
}

// identified is anything that embeds an Object.
type identified interface{ identity() string }

func (o Object) identity() string { return o.Path }

// Tag is a value under a scope.
type Tag struct {
	Scope string `json:"scope"`
	Tag   string `json:"tag"`
}

// Tags are an object's tags. A scope may have several.
type Tags []Tag

// Value returns the first value of a scope, or nothing.
func (tags Tags) Value(scope string) string {
	for _, tag := range tags {
		if tag.Scope == scope {
			return tag.Tag
		}
	}
	return ""
}
