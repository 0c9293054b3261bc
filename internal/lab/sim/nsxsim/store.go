package nsxsim

import (
	"cmp"
	"maps"
	"net/netip"
	"path"
	"slices"
	"time"

	"github.com/google/uuid"
)

// resource is one object.
type resource struct {
	kind *kind
	path string
	// intent is the document as it was last written, and live as it was last realised, if ever.
	intent, live object
	// due is when the last write may be realised.
	due time.Time

	// subnet holds an IP pool's addresses.
	subnet netip.Prefix
	// address is that of an allocation, or the last that an IP pool has picked.
	address netip.Addr
	// alarm says why an allocation has no address.
	alarm string
}

// store holds the objects by their paths.
type store struct {
	resources map[string]*resource
	// pending holds those whose last write is not realised.
	pending map[string]*resource
	// deleted holds those that are marked for deletion, and still at work.
	deleted map[string]*resource

	delay        time.Duration
	override     func(path string) string
	routeQuota   int
	fillsAddress bool
}

func newStore(instant bool) *store {
	s := &store{resources: map[string]*resource{}, pending: map[string]*resource{}, deleted: map[string]*resource{}}
	if !instant {
		s.delay = realizationDelay
	}
	return s
}

// all returns the objects in the collections that match a pattern, in the API's order.
func (s *store) all(pattern string) []*resource {
	return s.where(func(r *resource) bool { return r.kind.collection == pattern })
}

func (s *store) childrenOf(parent string) []*resource {
	return s.where(func(r *resource) bool { return parentOf(r.path) == parent })
}

func (s *store) where(isWanted func(*resource) bool) []*resource {
	var found []*resource
	for _, r := range s.resources {
		if isWanted(r) {
			found = append(found, r)
		}
	}
	slices.SortFunc(found, func(a, b *resource) int {
		return cmp.Or(cmp.Compare(text(a.intent, "display_name"), text(b.intent, "display_name")), cmp.Compare(a.path, b.path))
	})
	return found
}

// intentAt returns the document with a path, or nil.
func (s *store) intentAt(at string) object {
	if r := s.resources[at]; r != nil {
		return r.intent
	}
	return nil
}

// insert stores a document without any check, as if it had been written a while ago.
func (s *store) insert(at string, body object) *resource {
	r := s.commit(at, body, otherUser)
	r.due = time.Time{}
	return r
}

// commit stores a document, with the fields that the server sets.
func (s *store) commit(at string, body object, user string) *resource {
	now := time.Now()
	r := s.resources[at]
	intent := object{"display_name": path.Base(at), "_protection": "NOT_PROTECTED", "_system_owned": false}
	maps.Copy(intent, body)
	maps.Copy(intent, object{
		"id": path.Base(at), "path": at, "relative_path": path.Base(at), "parent_path": parentOf(at),
		"marked_for_delete": false, "overridden": false, "unique_id": uuid.NewString(), "_revision": 0.0,
		"_create_user": user, "_create_time": float64(now.UnixMilli()),
		"_last_modified_user": user, "_last_modified_time": float64(now.UnixMilli()),
	})
	if r == nil {
		r = &resource{kind: kindAt(at), path: at}
	} else {
		for _, name := range []string{"unique_id", "_create_user", "_create_time"} {
			intent[name] = r.intent[name]
		}
		intent["_revision"] = r.intent["_revision"].(float64) + 1
	}
	if r.kind.resourceType != "" {
		intent["resource_type"] = r.kind.resourceType
	}
	r.intent = intent
	r.due = now.Add(s.delay)
	s.resources[at] = r
	s.pending[at] = r
	delete(s.deleted, at)
	return r
}

// drop removes an object at once, without any check.
func (s *store) drop(at string) {
	delete(s.resources, at)
	delete(s.pending, at)
	delete(s.deleted, at)
}

// show returns an object as the API does.
func (s *store) show(r *resource) object {
	if r.kind.collection != allocations || !s.fillsAddress || s.stateOf(r) != Realized {
		return r.intent
	}
	filled := maps.Clone(r.intent)
	filled["allocation_ip"] = r.address.String()
	return filled
}
