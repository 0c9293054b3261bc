package routeplan

import (
	"berth.internal/berth/internal/cidr"
	"berth.internal/berth/internal/cloud"
)

// RouteID names a route from one list to the next.
type RouteID struct {
	Table, Name string
}

// Claims holds the routes of cloud.OwnerNamesake that are known to be this cluster's. That a
// route is for a Node's range proves nothing: the other cluster may have that range too.
type Claims map[RouteID]bool

// namesakesIn returns the routes whose owner is in doubt, where berth may change routes at all.
func namesakesIn(view View) map[RouteID]*cloud.Route {
	namesakes := map[RouteID]*cloud.Route{}
	for _, table := range view.Tables {
		for i, route := range table.Routes {
			if route.Owner == cloud.OwnerNamesake && cidr.Within(route.CIDR, view.ClusterCIDRs) {
				namesakes[RouteID{Table: table.ID, Name: route.Name}] = &table.Routes[i]
			}
		}
	}
	return namesakes
}

// claimNamesakes claims the routes that were made for one of the Nodes, or lead to one. A claim
// lasts as long as its route, so it outlives the Node and its address.
func claimNamesakes(view View) Claims {
	namesakes := namesakesIn(view)
	if len(namesakes) == 0 {
		return nil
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
	claims := Claims{}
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
	case p.Plan.Claims[RouteID{Table: table, Name: route.Name}]:
		return cloud.OwnerCluster
	}
	return cloud.OwnerOther
}
