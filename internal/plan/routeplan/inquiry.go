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

	// routes holds the routes in doubt by the name of their Node.
	routes map[string][]claim
	// own holds the providerIDs of the Nodes' instances.
	own    map[string]bool
	claims Claims
}

// InquiryFor returns what to ask before a View is planned.
func InquiryFor(view View) Inquiry {
	q := Inquiry{routes: map[string][]claim{}, own: map[string]bool{}, claims: claimNamesakes(view)}
	// Which claims have lapsed is for the plan to say.
	maps.Copy(q.claims, view.Claims)
	for id, route := range namesakesIn(view) {
		if !q.claims[id] {
			q.routes[route.NodeName] = append(q.routes[route.NodeName], id)
		}
	}
	if len(q.routes) == 0 {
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
	for _, name := range slices.Sorted(maps.Keys(q.routes)) {
		q.Queries = append(q.Queries, cloud.Query{Name: name})
	}
	q.Queries = append(q.Queries, *control)
	return q
}

// Claims takes an answer for each query, and returns the claims for the View. It adds the routes
// whose Node's name belongs to no machine, or to one of this cluster's.
func (q Inquiry) Claims(answers []cloud.Answer) Claims {
	claims := maps.Clone(q.claims)
	last := len(answers) - 1
	// Credentials that see no machine at all would show every one as gone.
	if last < 0 || answers[last].Outcome != cloud.Found {
		return claims
	}
	for i, answer := range answers[:last] {
		isOwn := answer.Outcome == cloud.Found && q.own[answer.Instance.ProviderID]
		if !isOwn && answer.Outcome != cloud.Absent {
			continue
		}
		for _, id := range q.routes[q.Queries[i].Name] {
			claims[id] = true
		}
	}
	return claims
}
