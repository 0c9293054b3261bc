package nsxsim

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
)

// maxPageSize is also the default, as documented.
const maxPageSize = 1000

// SetPageSize lowers the number of items on a page. Zero restores NSX's.
func (m *Manager) SetPageSize(n int) {
	defer m.lock()()
	m.pageSize = n
}

func (s *store) list(collection string) ([]object, *refusal) {
	if parent := path.Dir(collection); parent != "/infra" && s.resources[parent] == nil {
		return nil, notFound(parent)
	}
	var found []object
	for _, r := range s.where(func(r *resource) bool { return path.Dir(r.path) == collection }) {
		found = append(found, s.show(r))
	}
	return found, nil
}

// search takes terms of the form field:value, joined by AND. Each term is matched alone, so two
// may match different tags. That is assumed, as is an index that never lags.
func (s *store) search(query string) ([]object, *refusal) {
	found := s.where(func(*resource) bool { return true })
	for term := range strings.SplitSeq(query, " AND ") {
		name, value, isTerm := strings.Cut(term, ":")
		// A slash must be escaped.
		if !isTerm || strings.ContainsAny(strings.ReplaceAll(value, `\/`, ""), `/ ()"*`) {
			return nil, refuse(http.StatusBadRequest, codeUnknown, "Unable to parse the query term %q.", term)
		}
		value = strings.ReplaceAll(value, `\`, "")
		found = slices.DeleteFunc(found, func(r *resource) bool { return !hasValue(r.intent, name, value) })
	}
	var bodies []object
	for _, r := range found {
		bodies = append(bodies, s.show(r))
	}
	return bodies, nil
}

func hasValue(body object, name, value string) bool {
	list, inner, isNested := strings.Cut(name, ".")
	if !isNested {
		return strings.EqualFold(text(body, name), value)
	}
	return slices.ContainsFunc(items[object](body, list), func(item object) bool { return hasValue(item, inner, value) })
}

// page returns a part of a list. Only the first has the count, as documented. A cursor is assumed
// to be an offset, so a deletion between two pages makes a client miss an object.
func (m *Manager) page(all []object, query url.Values) (object, *refusal) {
	size, err := strconv.Atoi(cmp.Or(query.Get("page_size"), strconv.Itoa(maxPageSize)))
	if err != nil || size < 0 || size > maxPageSize {
		return nil, invalid("property page_size must be an integer from 0 to %d", maxPageSize)
	}
	start, err := strconv.Atoi(cmp.Or(query.Get("cursor"), "0"))
	if err != nil || start < 0 {
		return nil, invalid("property cursor is not one that was given out")
	}
	start = min(start, len(all))
	end := min(start+min(size, cmp.Or(m.pageSize, maxPageSize)), len(all))
	results := []object{}
	for _, body := range all[start:end] {
		results = append(results, selectFields(body, query.Get("included_fields")))
	}
	reply := object{"results": results, "sort_by": "display_name", "sort_ascending": true}
	if query.Get("cursor") == "" {
		reply["result_count"] = len(all)
	}
	if end < len(all) {
		reply["cursor"] = strconv.Itoa(end)
	}
	return reply, nil
}

func selectFields(body object, included string) object {
	if included == "" {
		return body
	}
	names := strings.Split(included, ",")
	selected := maps.Clone(body)
	maps.DeleteFunc(selected, func(name string, _ any) bool { return !slices.Contains(names, name) })
	return selected
}
