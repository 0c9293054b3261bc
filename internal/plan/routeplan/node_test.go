package routeplan_test

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/plan"
	"berth.internal/berth/internal/plan/routeplan"
)

func routedNode() *v1.Node {
	return &v1.Node{
		Spec: v1.NodeSpec{ProviderID: "test://a", PodCIDR: rangeA},
		Status: v1.NodeStatus{Conditions: []v1.NodeCondition{
			{Type: v1.NodeNetworkUnavailable, Status: v1.ConditionFalse, Reason: plan.ReasonRouteCreated},
		}},
	}
}

func TestWhichNodesKeepAnyRouteAsItIs(t *testing.T) {
	ignored := routedNode()
	ignored.Labels = map[string]string{plan.LabelIgnore: "true"}
	moved := node("a").Instance
	for name, c := range map[string]struct {
		node routeplan.Node
		kept bool
	}{
		"an ordinary one":   {routeplan.NodeOf(routedNode(), cloud.Managed, moved), false},
		"no instance":       {routeplan.NodeOf(routedNode(), cloud.Managed, nil), true},
		"a silent instance": {routeplan.NodeOf(routedNode(), cloud.Managed, &cloud.Instance{Silent: &cloud.Problem{}}), true},
		"another cloud's":   {routeplan.NodeOf(routedNode(), cloud.Foreign, moved), true},
		"opted out":         {routeplan.NodeOf(ignored, cloud.Managed, moved), true},
	} {
		planned := routeplan.For(routeplan.View{Tables: table(route(rangeA, "old", ours)), Nodes: nodes(c.node), ClusterCIDRs: clusterCIDRs})
		if kept := len(planned.Changes)+len(planned.States) == 0; kept != c.kept {
			t.Errorf("%s: %+v", name, planned)
		}
	}
}

func TestWhichNodesShowThatATableExists(t *testing.T) {
	noRange := routedNode()
	noRange.Spec.PodCIDR = ""
	byCNI := routedNode()
	byCNI.Status.Conditions[0].Reason = "CalicoIsUp"
	exempt := &cloud.Instance{Routing: cloud.Routing{Exempt: true}}
	for name, c := range map[string]struct {
		node routeplan.Node
		want bool
	}{
		"routed":                {routeplan.NodeOf(routedNode(), cloud.Managed, nil), true},
		"no range":              {routeplan.NodeOf(noRange, cloud.Managed, nil), false},
		"up by its CNI":         {routeplan.NodeOf(byCNI, cloud.Managed, nil), false},
		"no instance by design": {routeplan.NodeOf(routedNode(), cloud.Unmanaged, nil), false},
		"on an alias range":     {routeplan.NodeOf(routedNode(), cloud.Managed, withAliases(node("a"), rangeA).Instance), false},
		"exempt from routes":    {routeplan.NodeOf(routedNode(), cloud.Managed, exempt), false},
	} {
		if c.node.WasRouted != c.want {
			t.Errorf("%s: got %v", name, c.node.WasRouted)
		}
	}
}

func withAliases(n routeplan.Node, ranges ...string) routeplan.Node {
	for _, alias := range prefixes(ranges...) {
		n.Instance.PodRanges = append(n.Instance.PodRanges, cloud.PodRange{Prefix: alias})
	}
	return n
}

func TestOnlyWhatIsNoAliasIsRouted(t *testing.T) {
	for name, c := range map[string]struct {
		node    routeplan.Node
		routes  []cloud.Route
		state   plan.RouteState
		changes []string
	}{
		"an alias":                        {node: withAliases(node("a", rangeA), rangeB, rangeA), state: present},
		"an alias outside --cluster-cidr": {node: withAliases(node("a", outside), outside), state: present},
		"an alias that has a route too": {
			node: withAliases(node("a", rangeA), rangeA), routes: []cloud.Route{route(rangeA, "a", ours)}, state: present,
		},
		"another range than the alias": {
			node: withAliases(node("a", rangeA), rangeB), state: pending,
			changes: []string{"add a route for " + rangeA + " via a to t"},
		},
		"an alias in one family": {
			node: withAliases(node("a", rangeA, rangeA6), rangeA6), state: pending,
			changes: []string{"add a route for " + rangeA + " via a to t"},
		},
	} {
		planned := routeplan.For(routeplan.View{Tables: table(c.routes...), Nodes: nodes(c.node), ClusterCIDRs: clusterCIDRs})
		if changes := describe(planned.Changes); planned.States["a"] != c.state || !slices.Equal(changes, c.changes) {
			t.Errorf("%s: got %+v and %q", name, planned.States["a"], changes)
		}
	}
}

func TestHopsByTheNodesAddresses(t *testing.T) {
	instance := &cloud.Instance{Routing: cloud.Routing{ByNodeAddress: true}, Silent: &cloud.Problem{}}
	n := routedNode()
	n.Status.Addresses = []v1.NodeAddress{
		{Type: v1.NodeExternalIP, Address: "203.0.113.1"},
		{Type: v1.NodeExternalIP, Address: "2001:DB8:0::1"},
		{Type: v1.NodeInternalIP, Address: "10.0.0.9"},
		{Type: v1.NodeInternalIP, Address: "10.0.0.1"},
	}
	want := cloud.Routing{ByNodeAddress: true, HopIPv4: "10.0.0.9", HopIPv6: "2001:db8::1"}
	if got := routeplan.NodeOf(n, cloud.Managed, instance).Instance.Routing; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if instance.Routing.HopIPv4 != "" {
		t.Error("the adapter's instance was changed")
	}
	n.Spec.Taints = []v1.Taint{{Key: plan.TaintUninitialized}}
	if got := routeplan.NodeOf(n, cloud.Managed, instance).Instance; got != nil {
		t.Errorf("the kubelet's guess gives %+v", got.Routing)
	}
}
