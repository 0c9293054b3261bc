package routeplan_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/plan"
	"berth.internal/berth/internal/plan/routeplan"
)

// namesake returns a route that was made for a Node whose UID is its name.
func namesake(cidr, hop, madeFor string) cloud.Route {
	r := route(cidr, hop, cloud.OwnerNamesake)
	r.Name, r.NodeName, r.NodeUID = madeFor+"_"+cidr, madeFor, madeFor
	return r
}

func TestWhoseANamesakeIs(t *testing.T) {
	found := func(id string) cloud.Answer {
		return cloud.Answer{Outcome: cloud.Found, Instance: &cloud.Instance{ProviderID: id}}
	}
	absent := cloud.Answer{Outcome: cloud.Absent}
	stranger := namesake(rangeA, "10.0.0.9", "x")
	own := found("vm-a")
	for name, c := range map[string]struct {
		route cloud.Route
		// answers are about the route's next hop, its Node's name, and this cluster's Node.
		answers []cloud.Answer
		changed bool
	}{
		"made for the Node":                  {namesake(rangeA, "old", "a"), nil, true},
		"leads to the Node":                  {namesake(rangeB, "a", "before"), nil, true},
		"outside --cluster-cidr":             {namesake(outside, "x", "x"), nil, false},
		"with two next hops":                 {namesake(rangeB, "10.0.0.8 and 10.0.0.9", "x"), nil, false},
		"its machine is gone":                {stranger, []cloud.Answer{absent, absent, own}, true},
		"its machine is the Node's":          {stranger, []cloud.Answer{absent, own, own}, true},
		"a machine has its name":             {stranger, []cloud.Answer{absent, found("vm-x"), own}, false},
		"a machine has its next hop":         {stranger, []cloud.Answer{found("vm-x"), absent, own}, false},
		"and the Node's has its name":        {stranger, []cloud.Answer{found("vm-x"), own, own}, false},
		"so for a range that is no Node's":   {namesake(rangeB, "10.0.0.9", "x"), []cloud.Answer{absent, found("vm-x"), own}, false},
		"several machines have its name":     {stranger, []cloud.Answer{absent, {Outcome: cloud.Ambiguous}, own}, false},
		"the cloud does not say":             {stranger, []cloud.Answer{{Outcome: cloud.Unknown}, absent, own}, false},
		"the credentials see no machine too": {stranger, []cloud.Answer{absent, absent, absent}, false},
	} {
		t.Run(name, func(t *testing.T) {
			n := node("a", rangeA)
			n.Instance.ProviderID = "vm-a"
			view := routeplan.View{Tables: table(c.route), Nodes: nodes(n), ClusterCIDRs: clusterCIDRs}
			inquiry := routeplan.InquiryFor(view)
			if len(inquiry.Queries) != len(c.answers) {
				t.Fatalf("asks %+v, want %d queries", inquiry.Queries, len(c.answers))
			}
			view.Claims = inquiry.Claims(c.answers)
			planned := routeplan.For(view)
			if changed := slices.ContainsFunc(planned.Changes, func(c cloud.RouteChange) bool { return c.Remove != nil }); changed != c.changed {
				t.Errorf("the plan would %q", describe(planned.Changes))
			}
			isBlocked := c.route == stranger && !c.changed
			if state := planned.States["a"]; isBlocked != (state.Status == plan.RoutesFailed) {
				t.Errorf("the Node has %+v", state)
			}
		})
	}
}

func TestOnlyAClaimedNamesakeGoesWithItsNode(t *testing.T) {
	p := newPasses()
	p.Nodes = nodes(node("a", rangeA), node("b", rangeB), node("c"))
	p.Tables = table(namesake(rangeB, "x", "x"))
	p.runAfter(0)
	// Both Nodes go before any list has shown the first one's route.
	p.Nodes = p.Nodes[2:]
	p.Past.Former = map[netip.Prefix]time.Time{prefixes(rangeA)[0]: p.Now, prefixes(rangeB)[0]: p.Now}
	p.runAfter(time.Second)
	p.Past.Attempts.Finish(routeplan.Slot{Table: "t", CIDR: prefixes(rangeA)[0]}, nil, p.Now)
	p.Tables = table(namesake(rangeA, "a", "a"), namesake(rangeB, "x", "x"))
	p.runAfter(time.Second)
	if got := describe(p.last.Start); !slices.Equal(got, []string{"remove the route for " + rangeA + " via a from t"}) {
		t.Errorf("the pass would %q", got)
	}
}
