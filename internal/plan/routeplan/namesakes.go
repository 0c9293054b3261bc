package routeplan

import (
	"berth.internal/berth/internal/cidr"
	"berth.internal/berth/internal/cloud"
)

// claim names a route from one list to the next, and before any has shown it.
type claim struct {
	slot    Slot
	nodeUID string
}

func claimOf(table string, route *cloud.Route) claim {
	return claim{slot: Slot{Table: table, CIDR: route.CIDR}, nodeUID: route.NodeUID}
}

// Claims holds the routes of cloud.OwnerNamesake that are known to be this cluster's. That a
// route is for a Node's range proves nothing: the other cluster may have that range too.
type Claims map[claim]bool

// namesakesIn returns the routes whose owner is in doubt, where berth may change routes at all.
func namesakesIn(view View) map[claim]*cloud.Route {
	namesakes := map[claim]*cloud.Route{}
	for _, table := range view.Tables {
		for i, route := range table.Routes {
			if route.Owner == cloud.OwnerNamesake && cidr.Within(route.CIDR, view.ClusterCIDRs) {
				namesakes[claimOf(table.ID, &route)] = &table.Routes[i]
			}
		}
	}
	return namesakes
}

// claimNamesakes claims the routes that were made for one of the Nodes, or lead to one. A claim
// lasts as long as its route, so it outlives the Node and its address.
func claimNamesakes(view View) Claims {
	claims := Claims{}
	for id := range view.Claims {
		// The route of a Node that has just gone may still be on its way.
		if view.Former[id.slot.CIDR] {
			claims[id] = true
		}
	}
	namesakes := namesakesIn(view)
	if len(namesakes) == 0 {
		return claims
	}
	uids, hops := map[string]bool{}, map[string]bool{}
	for _, n := range view.Nodes {
		uids[n.UID] = true
		// A machine that is off may have lost its address to another cluster's.
		if n.Instance != nil && n.Instance.Silent == nil {
			hops[n.Instance.Routing.HopIPv4] = true
			hops[n.Instance.Routing.HopIPv6] = true
		}
	}
	for id, route := range namesakes {
		if view.Claims[id] || uids[route.NodeUID] || hops[route.Hop] {
			claims[id] = true
		}
	}
	return claims
}

// ownerOf returns whose a route is, and never OwnerNamesake.
func (p *planner) ownerOf(table string, route *cloud.Route) cloud.Owner {
	switch {
	case route.Owner != cloud.OwnerNamesake:
		return route.Owner
	case p.Claims[claimOf(table, route)]:
		return cloud.OwnerCluster
	}
	return cloud.OwnerOther
}
