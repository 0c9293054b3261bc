package nsxsim

import (
	"maps"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"
)

// write answers a PUT or a PATCH. Either replaces the whole object, which is documented for load
// balancers. That a route keeps the name and tags that a PATCH leaves out is assumed.
func (s *store) write(q *request) (object, *refusal) {
	if mediaType, _, _ := mime.ParseMediaType(q.Header.Get("Content-Type")); mediaType != "application/json" {
		return nil, refuse(http.StatusUnsupportedMediaType, codeUnknown, "The content type must be application/json.")
	}
	body, err := decode(q.body)
	if err != nil || body == nil {
		return nil, refuse(http.StatusBadRequest, codeUnknown, "The request body is not a JSON object.")
	}
	if refused := checkForm(q.kind, q.path, body); refused != nil {
		return nil, refused
	}
	if refused := s.checkRevision(q, body["_revision"]); refused != nil {
		return nil, refused
	}
	if refused := s.checkAccess(q); refused != nil {
		return nil, refused
	}
	if q.Method == http.MethodPatch && q.kind.collection == routes {
		fillIn(body, s.intentAt(q.path))
	}
	maps.DeleteFunc(body, func(name string, _ any) bool { return slices.Contains(setByServer, name) })
	r := s.resources[q.path]
	// Documented: a write to an allocation that exists does nothing.
	if r == nil || q.kind.collection != allocations {
		var refused *refusal
		if r, refused = s.put(q.path, body, q.user); refused != nil {
			return nil, refused
		}
	}
	if q.Method == http.MethodPatch {
		return nil, nil
	}
	return s.show(r), nil
}

func fillIn(body, from object) {
	for name, value := range from {
		if body[name] == nil {
			body[name] = value
		}
	}
}

// checkForm applies the rules that need nothing but the request. Those for IDs are assumed.
func checkForm(k *kind, at string, body object) *refusal {
	if id := path.Base(at); len(id) > 255 || strings.ContainsAny(id, `;|=,~@'\`) {
		return invalid("the ID %s is too long, or has a character that is not allowed", id)
	}
	if k.fields == nil {
		return nil
	}
	if given := text(body, "resource_type"); k.resourceType != "" && given != "" && given != k.resourceType {
		return invalid("property resource_type must be %s", k.resourceType)
	}
	return k.fields.complete(body, "")
}

// checkRevision follows the documented rule that a PUT has the current revision, and none for a new
// object. The reply to a missing one is reported. Clients take 409, 412 and a 404 with codeNoObject
// alike for a stale one (vmware-nsxlib), so the choice among those is assumed. So is that a PATCH
// is checked only on demand.
func (s *store) checkRevision(q *request, given any) *refusal {
	current := s.intentAt(q.path)
	switch {
	case q.Method == http.MethodPatch && (given == nil || q.URL.Query().Get("enforce_revision_check") != "true"):
		return nil
	case current == nil && given != nil:
		return notFound(q.path)
	case current != nil && given == nil:
		return refuse(http.StatusBadRequest, codeExists, "Cannot create an object with path=[%s] as it already exists.", q.path)
	case given != current["_revision"]:
		return refuse(http.StatusPreconditionFailed, codeStaleRevision, "The object was modified by somebody else. Please retry.")
	}
	return nil
}

// checkAccess guards what belongs to the system or to another principal, as _protection documents.
func (s *store) checkAccess(q *request) *refusal {
	current := s.intentAt(q.path)
	lacksOverride := current["_protection"] == "REQUIRE_OVERRIDE" && q.Header.Get("X-Allow-Overwrite") != "true"
	if lacksOverride || current["_protection"] == "PROTECTED" || current["_system_owned"] == true {
		return refuse(http.StatusBadRequest, codeProtected, "Principal '%s' attempts to delete or modify an object that it does not own.", q.user)
	}
	return nil
}

// put stores a well-formed document, if it goes with the others.
func (s *store) put(at string, body object, user string) (*resource, *refusal) {
	k := kindAt(at)
	if parent := parentOf(at); parent != "/infra" && s.resources[parent] == nil {
		return nil, invalidPath(parent)
	}
	if s.deleted[at] != nil {
		return nil, refuse(http.StatusBadRequest, codePendingDelete,
			"An object with the same path=[%s] is marked for deletion. Use another path, or wait until it has been removed.", at)
	}
	for name, collection := range k.references {
		for _, target := range pathsIn(body, name) {
			if s.resources[target] == nil || path.Dir(target) != collection {
				return nil, invalidPath(target)
			}
		}
	}
	if refused := s.checkRules(k, at, body); refused != nil {
		return nil, refused
	}
	r := s.commit(at, body, user)
	if k.collection == allocations {
		s.allocate(r)
	}
	return r, nil
}

// pathsIn reads a field that holds a path or a list of them.
func pathsIn(body object, name string) []string {
	if single, isText := body[name].(string); isText {
		return []string{single}
	}
	return items[string](body, name)
}

// remove marks an object for deletion, which is documented: it leaves the API's replies at once,
// and the network later. That deleting what does not exist succeeds is assumed.
func (s *store) remove(at string) *refusal {
	r := s.resources[at]
	if r == nil {
		return nil
	}
	var users []string
	for _, other := range s.where(func(other *resource) bool { return other.needs(at) }) {
		users = append(users, other.path)
	}
	if users != nil {
		return refuse(http.StatusBadRequest, codeInUse,
			"The object path=[%s] cannot be deleted as either it has children or it is being referenced by other objects path=[%s]",
			at, strings.Join(users, ","))
	}
	s.drop(at)
	r.due = time.Now().Add(s.delay)
	s.deleted[at] = r
	return nil
}

func (r *resource) needs(at string) bool {
	for name := range r.kind.references {
		if slices.Contains(pathsIn(r.intent, name), at) {
			return true
		}
	}
	return parentOf(r.path) == at
}
