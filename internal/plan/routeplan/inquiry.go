package routeplan

import (
	"maps"
	"slices"

	"berth.internal/berth/internal/cloud"
)

// Inquiry asks about the machines of the namesake routes that nothing else shows to be this
// cluster's. Such a route either serves another cluster, or is left from a Node that went while
// no manager ran. The leader's own Node goes that way whenever its machine is replaced.
type Inquiry struct {
	// Queries is empty when there is nothing to ask. The last is about one of the Nodes.
	Queries []cloud.Query

	// traces holds, for each route in doubt, its Node's name and its next hop. A machine may show
	// either one without the other.
	traces map[claim][]string
	// own holds the providerIDs of the Nodes' instances.
	own    map[string]bool
	claims Claims
}

// InquiryFor returns what to ask before a View is planned.
func InquiryFor(view View) Inquiry {
	q := Inquiry{traces: map[claim][]string{}, own: map[string]bool{}, claims: claimNamesakes(view)}
	// Which claims have lapsed is for the plan to say.
	maps.Copy(q.claims, view.Claims)
	for id, route := range namesakesIn(view) {
		// A route with several next hops, or none, has been edited by hand.
		if _, err := cloud.ParseAddr(route.Hop); err == nil && !q.claims[id] {
			q.traces[id] = []string{route.NodeName, route.Hop}
		}
	}
	if len(q.traces) == 0 {
		return q
	}

	var control *cloud.Query
	for _, n := range view.Nodes {
		if n.Instance == nil {
			continue
		}
		q.own[n.Instance.ProviderID] = true
		if control == nil || n.Instance.Silent == nil {
			control = &cloud.Query{Name: n.Name, ProviderID: n.Instance.ProviderID}
		}
	}
	if control == nil {
		return q
	}
	names := slices.Concat(slices.Collect(maps.Values(q.traces))...)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		q.Queries = append(q.Queries, cloud.Query{Name: name, SeeksAnyTrace: true})
	}
	q.Queries = append(q.Queries, *control)
	return q
}

// Claims takes an answer for each query, and returns the claims for the View. It adds the routes
// whose Node's name and next hop each belong to no machine, or to one of this cluster's.
func (q Inquiry) Claims(answers []cloud.Answer) Claims {
	claims := maps.Clone(q.claims)
	last := len(answers) - 1
	// Credentials that see no machine at all would show every one as gone.
	if last < 0 || answers[last].Outcome != cloud.Found {
		return claims
	}
	isClear := map[string]bool{}
	for i, answer := range answers[:last] {
		isOwn := answer.Outcome == cloud.Found && q.own[answer.Instance.ProviderID]
		isClear[q.Queries[i].Name] = isOwn || answer.Outcome == cloud.Absent
	}
	for id, names := range q.traces {
		if !slices.ContainsFunc(names, func(name string) bool { return !isClear[name] }) {
			claims[id] = true
		}
	}
	return claims
}
