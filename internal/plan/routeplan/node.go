package routeplan

import (
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/plan"
)

// Node is a Node as the route planner sees it.
type Node struct {
	Name, UID string
	CIDRs     []netip.Prefix
	// Instance is nil for a Node that is not berth's, or whose instance is not known
	// to exist. Routes to such a Node's ranges are neither made nor removed.
	Instance *cloud.Instance
	// WasRouted is true when a manager has said on the Node that its route exists.
	WasRouted bool
}

// NodeOf describes a Node and, if it is known, its instance.
func NodeOf(node *v1.Node, claim cloud.Claim, instance *cloud.Instance) Node {
	n := Node{Name: node.Name, UID: plan.LedgerKey(node), CIDRs: plan.PodCIDRs(node)}
	if instance != nil && plan.LeftAlone(node, claim) == "" {
		n.Instance = withHops(instance, node)
	}

	// A Node that takes no route gets RouteCreated too, with or without a table.
	exempt := claim == cloud.Unmanaged || instance != nil && instance.Routing.Exempt || plan.AreAliases(instance, n.CIDRs)
	condition := plan.Condition(node, v1.NodeNetworkUnavailable)
	n.WasRouted = !exempt && len(n.CIDRs) > 0 && condition != nil && condition.Reason == plan.ReasonRouteCreated
	return n
}

// withHops returns an instance with its next hops, or nil while those are not known.
func withHops(instance *cloud.Instance, node *v1.Node) *cloud.Instance {
	if !instance.Routing.ByNodeAddress {
		// A silent instance reports no next hop, which is no reason to doubt its route.
		if instance.Silent != nil {
			return nil
		}
		return instance
	}
	// Until a Node is initialised, its addresses are only the kubelet's guess.
	if plan.IsUninitialized(node) {
		return nil
	}
	addrs := slices.Concat(plan.IPs(node, v1.NodeInternalIP), plan.IPs(node, v1.NodeExternalIP))
	routed := *instance
	routed.Routing.HopIPv4 = firstOf(addrs, cloud.IPv4)
	routed.Routing.HopIPv6 = firstOf(addrs, cloud.IPv6)
	return &routed
}

func firstOf(addrs []netip.Addr, family cloud.Family) string {
	for _, addr := range addrs {
		if cloud.FamilyOf(addr) == family {
			return addr.String()
		}
	}
	return ""
}
