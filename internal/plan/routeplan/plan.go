// Package routeplan decides which pod routes to make and remove, and how each Node's
// routes stand. It does no I/O and reads no clock.
//
// For compares the tables with the Nodes. ForPass adds what the controller has tried and
// seen before. AfterFailedList is for when there is no table to compare.
package routeplan

import (
	"fmt"
	"net/netip"
	"slices"

	"berth.internal/berth/internal/cidr"
	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/plan"
	"berth.internal/berth/internal/plan/phrase"
)

// View is a whole view of the cluster's routes.
type View struct {
	Tables []cloud.RouteTable
	// Nodes holds every Node, and was read after Tables.
	Nodes        []Node
	ClusterCIDRs []netip.Prefix
	// Former holds the ranges of Nodes that were seen to go.
	Former map[netip.Prefix]bool
	// Claims holds those of the last plan, and any that look-ups have added since.
	Claims Claims
}

// Plan is what to do about a View.
type Plan struct {
	// Changes holds removals first: they make room under a quota.
	Changes []cloud.RouteChange
	// States holds, by UID, each Node that has both ranges and an instance.
	States map[string]plan.RouteState
	// Claims is for the next View.
	Claims Claims

	// awaited holds the Nodes' routes that are right, but not known to be in force.
	awaited []awaitedRoute
}

// planner holds the state of one call of For.
type planner struct {
	// View's Claims are replaced by those for the next View.
	View
	changes []cloud.RouteChange
	awaited []awaitedRoute
	// users counts the Nodes that have each range.
	users  map[netip.Prefix]int
	listed map[Slot][]*cloud.Route
}

// For plans the routes of the whole cluster.
func For(view View) Plan {
	view.Claims = claimNamesakes(view)
	p := &planner{View: view, users: map[netip.Prefix]int{}, listed: map[Slot][]*cloud.Route{}}
	for _, n := range view.Nodes {
		for _, podRange := range n.CIDRs {
			p.users[podRange]++
		}
	}
	for _, table := range view.Tables {
		for i := range table.Routes {
			route := &table.Routes[i]
			slot := Slot{Table: table.ID, CIDR: route.CIDR}
			p.listed[slot] = append(p.listed[slot], route)
			if p.isStale(table.ID, route) {
				p.changes = append(p.changes, cloud.RouteChange{Table: table.ID, Remove: route})
			}
		}
	}
	states := map[string]plan.RouteState{}
	for _, n := range view.Nodes {
		if n.Instance != nil && len(n.CIDRs) > 0 {
			states[n.UID] = p.planNode(n)
		}
	}
	return Plan{Changes: p.changes, States: states, Claims: p.Claims, awaited: p.awaited}
}

// isStale reports whether a route is this cluster's and leads to no Node's range.
func (p *planner) isStale(table string, route *cloud.Route) bool {
	owner := p.ownerOf(table, route)
	switch {
	case p.users[route.CIDR] > 0, owner == cloud.OwnerOther, !cidr.Within(route.CIDR, p.ClusterCIDRs):
		return false
	case p.Former[route.CIDR]:
		return true
	case len(p.Nodes) == 0:
		// A cluster with no Node at all is more likely the wrong cluster than an empty one.
		return false
	case slices.Contains(p.ClusterCIDRs, route.CIDR):
		// A route for the whole of --cluster-cidr is an operator's.
		return false
	}
	return owner == cloud.OwnerCluster
}

var (
	present = plan.RouteState{Managed: true, Status: plan.RoutesPresent}
	pending = plan.RouteState{Managed: true, Status: plan.RoutesPending}
)

func failed(problem cloud.Problem) plan.RouteState {
	return plan.RouteState{Managed: true, Status: plan.RoutesFailed, Problem: problem}
}

// planNode plans each of a Node's ranges in each table, and returns the worst state.
func (p *planner) planNode(n Node) plan.RouteState {
	routing := n.Instance.Routing
	if routing.Exempt || plan.AreAliases(n.Instance, n.CIDRs) {
		return present
	}
	worst := present
	hasTable := false
	for _, table := range p.Tables {
		if table.Network != "" && table.Network != routing.Network {
			continue
		}
		hasTable = true
		for index, podRange := range n.CIDRs {
			if plan.IsAlias(n.Instance, podRange) {
				continue
			}
			state := p.planRoute(n, index, table.ID)
			if worst.Status != plan.RoutesFailed && state.Status != plan.RoutesPresent {
				worst = state
			}
		}
	}
	if !hasTable {
		return failed(cloud.Problem{
			Cause: "none of the cluster's route tables is in the instance's network " + routing.Network,
			Fix:   "mark a route table of that network as this cluster's",
		})
	}
	return worst
}

// occupants are the routes of one slot, as they bear on the Node that has its range.
type occupants struct {
	// right is one that leads to the Node, and is in force if any such is.
	right *cloud.Route
	// wrong are those of the rest that berth may remove, and foreign those that it may not.
	wrong, foreign []*cloud.Route
}

func (p *planner) occupantsOf(slot Slot, hop string) (o occupants) {
	for _, route := range p.listed[slot] {
		switch {
		case hop != "" && route.Hop == hop && !route.Dead:
			if o.right == nil || route.Effect < o.right.Effect {
				o.right = route
			}
		case p.ownerOf(slot.Table, route) == cloud.OwnerOther:
			o.foreign = append(o.foreign, route)
		default:
			o.wrong = append(o.wrong, route)
		}
	}
	return o
}

// planRoute plans one range in one table. It makes at most one change, since changes may
// run at the same time. Any further wrong route is left to the next pass.
func (p *planner) planRoute(n Node, index int, table string) plan.RouteState {
	slot := Slot{Table: table, CIDR: n.CIDRs[index]}
	hop := hopTo(n.Instance, slot.CIDR)
	existing := p.occupantsOf(slot, hop)
	state := pending
	if existing.right != nil {
		state = p.stateWith(n, slot, existing.right)
	}
	if problem, blocked := p.obstacle(n, slot, existing); blocked {
		if existing.right != nil {
			return state
		}
		return failed(problem)
	}

	change := cloud.RouteChange{Table: table}
	if len(existing.wrong) > 0 {
		change.Remove = existing.wrong[0]
	}
	if existing.right == nil {
		change.Add = &cloud.RouteTarget{CIDR: slot.CIDR, Index: index, NodeName: n.Name, NodeUID: n.UID, Instance: n.Instance}
		p.Claims[claim{slot: slot, nodeUID: n.UID}] = true
	}
	if change.Add != nil || change.Remove != nil {
		p.changes = append(p.changes, change)
	}
	return state
}

// obstacle returns what forbids any change to a slot, if anything does.
func (p *planner) obstacle(n Node, slot Slot, existing occupants) (cloud.Problem, bool) {
	family := cloud.FamilyOf(slot.CIDR.Addr())
	hasHop := n.Instance.Routing.Hop(family) != ""
	isTaken := len(existing.foreign) > 0 && existing.right == nil
	var problem cloud.Problem
	switch {
	case !cidr.Within(slot.CIDR, p.ClusterCIDRs):
		problem.Cause = fmt.Sprintf("the Node's pod range %s is outside --cluster-cidr (%s), where berth changes no route",
			slot.CIDR, phrase.List(p.ClusterCIDRs))
		problem.Fix = "give berth the --cluster-cidr that pod ranges are allocated from"
	case p.users[slot.CIDR] > 1:
		problem.Cause = fmt.Sprintf("another Node has the pod range %s too", slot.CIDR)
		problem.Fix = "for one of the two, " + phrase.RegisterAgain
	case !hasHop && n.Instance.Routing.ByNodeAddress:
		problem.Cause = fmt.Sprintf("the Node has no %s address that a route to %s could lead to", family, slot.CIDR)
		problem.Fix = fmt.Sprintf("give the instance an %s address, and name both families in %s", family, plan.FlagFamilies)
	case !hasHop:
		problem.Cause = fmt.Sprintf("the instance has no %s address that a route to %s could lead to", family, slot.CIDR)
		problem.Fix = fmt.Sprintf("give its primary interface an %s address", family)
	case isTaken && existing.foreign[0].Owner == cloud.OwnerNamesake:
		problem.Cause = fmt.Sprintf("%s has the route %s for %s, which leads to %s and may serve another cluster with the default name",
			slot.Table, phrase.Quote(existing.foreign[0].Name), slot.CIDR, existing.foreign[0].Hop)
		problem.Fix = fmt.Sprintf("if no cluster has the Node %s at that address, delete that route. If one has, give this cluster a --cluster-cidr of its own",
			phrase.Quote(existing.foreign[0].NodeName))
	case isTaken:
		problem.Cause = fmt.Sprintf("%s has a route for %s that leads to %s and is not this cluster's",
			slot.Table, slot.CIDR, existing.foreign[0].Hop)
		problem.Fix = "remove that route, or give this cluster a --cluster-cidr of its own"
	default:
		return problem, false
	}
	return problem, true
}
