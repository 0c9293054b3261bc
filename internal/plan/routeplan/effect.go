package routeplan

import (
	"maps"
	"time"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/plan"
)

// EffectPatience is how long a cloud may take to put a route in force before the route counts as
// failed. Without a limit, a Node that another manager has reported up would stay so in silence.
const EffectPatience = 30 * time.Second

// awaitedKey changes when a route is made anew or repaired, which starts the wait again.
type awaitedKey struct {
	slot      Slot
	name, hop string
	// isUntold keeps the time for which the cloud would not say from counting against a route.
	isUntold bool
}

// awaitedRoute is a route that leads to its Node, and is not known to be in force.
type awaitedRoute struct {
	key     awaitedKey
	nodeUID string
	route   *cloud.Route
}

// stateWith returns the state of a Node's range that has the right route. Only the cloud can put
// that in force, so nothing is changed for it.
func (p *planner) stateWith(n Node, slot Slot, route *cloud.Route) plan.RouteState {
	if route.Effect == cloud.InForce {
		return present
	}
	key := awaitedKey{slot: slot, name: route.Name, hop: route.Hop, isUntold: route.Effect == cloud.EffectUntold}
	p.awaited = append(p.awaited, awaitedRoute{key: key, nodeUID: n.UID, route: route})
	switch route.Effect {
	case cloud.EffectFailed:
		return failed(route.Problem)
	case cloud.EffectPending:
		return pending
	case cloud.EffectUntold:
		return plan.RouteState{Managed: true}
	default:
		// As after a failed list, a new Node is held and a running one is left as it is.
		return plan.RouteState{Managed: true, Problem: route.Problem}
	}
}

// await marks the Nodes whose routes have been awaited for too long. If any route is awaited, it
// returns when to list again.
func (p *Pass) await(awaited []awaitedRoute, firstSeen map[awaitedKey]time.Time, now time.Time) (relist time.Time) {
	p.Past.awaitedSince = map[awaitedKey]time.Time{}
	for _, a := range awaited {
		since, seen := firstSeen[a.key]
		if !seen {
			since = now
		}
		p.Past.awaitedSince[a.key] = since
		relist = soonerRelist(relist, since, now)
		if now.Sub(since) >= EffectPatience {
			a.markOverdue(p.States)
		}
	}
	return relist
}

// markOverdue fails the Node of a pending route. Where the cloud does not say, the Node only
// gets the reason, so a running one stays up.
func (a awaitedRoute) markOverdue(states map[string]plan.RouteState) {
	state := states[a.nodeUID]
	switch {
	case state.Status == plan.RoutesFailed:
	case a.route.Effect == cloud.EffectPending:
		states[a.nodeUID] = failed(a.route.Problem)
	case a.route.Effect == cloud.EffectUntold:
		state.Problem = a.route.Problem
		states[a.nodeUID] = state
	}
}

// OverdueStates returns States as they will be after EffectPatience, if the cloud says no more.
func (p Plan) OverdueStates() map[string]plan.RouteState {
	states := maps.Clone(p.States)
	for _, a := range p.awaited {
		a.markOverdue(states)
	}
	return states
}
