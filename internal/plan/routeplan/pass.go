package routeplan

import (
	"net/netip"
	"slices"
	"time"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/plan"
	"berth.internal/berth/internal/plan/attempt"
)

// maxRetries bounds the calls that a full table or a denied write costs in a round,
// whatever the number of Nodes. One success starts the next round at once.
const maxRetries = 25

// Attempts is the latest change to each slot.
type Attempts = attempt.History[Slot, ChangeKey]

// Past is what one pass hands to the next.
type Past struct {
	Attempts Attempts
	// Former holds the ranges of deleted Nodes, each with the time of the deletion.
	Former map[netip.Prefix]time.Time
	Recent Recent
	Claims Claims

	// awaitedSince says when each route was first seen that is not known to be in force.
	awaitedSince map[awaitedKey]time.Time
}

// Facts are the inputs of a pass whose list has succeeded.
type Facts struct {
	Tables []cloud.RouteTable
	// Nodes holds every Node, and was read after Tables.
	Nodes        []Node
	ClusterCIDRs []netip.Prefix
	Past         Past

	// Period is the time between passes when nothing happens.
	Period time.Duration
	DryRun bool
	// ListBegan is when Tables were asked for. They may show nothing that happened since.
	ListBegan, Now time.Time
}

// Pass is what the controller does now.
type Pass struct {
	// Start holds the changes to begin.
	Start []cloud.RouteChange
	// States holds, by UID, each Node that has both ranges and an instance.
	States map[string]plan.RouteState
	// Next is the time of the next pass, unless something happens sooner.
	Next time.Time
	// Past counts Start as running, and replaces the one given.
	Past Past
}

// ForPass plans one pass of the controller. It changes none of its inputs.
func ForPass(f Facts) Pass {
	former := formerRanges(f)
	view := View{Tables: f.Tables, Nodes: f.Nodes, ClusterCIDRs: f.ClusterCIDRs, Former: map[netip.Prefix]bool{}}
	for podRange := range former {
		view.Former[podRange] = true
	}
	view.Claims = f.Past.Claims
	planned := For(view)
	recent := f.Past.Recent.with(f.Past.Attempts, f.ListBegan)

	wanted := make([]attempt.Want[Slot, ChangeKey], len(planned.Changes))
	for i, change := range planned.Changes {
		wanted[i] = attempt.Want[Slot, ChangeKey]{Slot: SlotOf(change), Change: keyOf(change)}
	}
	relist := recent.holdRepeats(wanted, f.ListBegan, f.Now)
	rules := attempt.Rules{MaxRetries: maxRetries, DryRun: f.DryRun}
	decision := attempt.Schedule(f.Past.Attempts, wanted, rules, f.ListBegan, f.Now)

	pass := Pass{
		States: planned.States,
		Next:   f.ListBegan.Add(f.Period),
		Past:   Past{Attempts: decision.History, Former: former, Recent: recent, Claims: planned.Claims},
	}
	for _, i := range decision.Start {
		pass.Start = append(pass.Start, planned.Changes[i])
	}
	recheck := pass.await(planned.awaited, f.Past.awaitedSince, f.Now)
	for _, due := range []time.Time{decision.Next, relist, recheck} {
		if !due.IsZero() && due.Before(pass.Next) {
			pass.Next = due
		}
	}
	pass.markUndone(wanted)
	pass.markFailed(wanted)
	pass.markUnfinished(f.Nodes)
	return pass
}

// formerRanges returns the ranges of deleted Nodes that may still have a route of ours.
// One is forgotten only when a list that began after the deletion shows no such route, and
// no attempt could still bring one about.
func formerRanges(f Facts) map[netip.Prefix]time.Time {
	mayBeRouted := map[netip.Prefix]bool{}
	for _, table := range f.Tables {
		for _, route := range table.Routes {
			if route.Owner != cloud.OwnerOther {
				mayBeRouted[route.CIDR] = true
			}
		}
	}
	for slot := range f.Past.Attempts.All() {
		mayBeRouted[slot.CIDR] = true
	}
	former := map[netip.Prefix]time.Time{}
	for podRange, deleted := range f.Past.Former {
		if mayBeRouted[podRange] || !deleted.Before(f.ListBegan) {
			former[podRange] = deleted
		}
	}
	return former
}

// undoLimit allows for a list that lags behind a write, and for a route removed by mistake.
const undoLimit = 3

// markUndone says why a Node still waits for a route that has been made again and again. The
// route does not count as failed, so a Node that runs pods is not taken out of service.
func (p *Pass) markUndone(wanted []attempt.Want[Slot, ChangeKey]) {
	for _, want := range wanted {
		state := p.States[want.Change.nodeUID]
		if want.Change.adds && state == pending && p.Past.Attempts.Of(want).Successes >= undoLimit {
			state.Problem = cloud.Problem{
				Cause: "the route for " + want.Slot.CIDR.String() + " is gone again each time that berth has made it",
				Fix:   "stop whatever else manages the routes, such as another cloud controller manager or Terraform",
			}
			p.States[want.Change.nodeUID] = state
		}
	}
}

// markFailed gives a Node the error of its missing route's last try. That stays while a
// retry runs, or the Node's finding would come and go.
func (p *Pass) markFailed(wanted []attempt.Want[Slot, ChangeKey]) {
	for _, want := range wanted {
		err := p.Past.Attempts.Of(want).Err
		if want.Change.adds && err != nil && !p.Past.Recent.explains(want.Slot, want.Change, err) {
			p.States[want.Change.nodeUID] = failed(cloud.AsError(err).Problem)
		}
	}
}

// markUnfinished keeps a Node waiting while a route for its range is being added. A cloud
// may list a route whose operation can still fail.
func (p *Pass) markUnfinished(nodes []Node) {
	adding := map[netip.Prefix]bool{}
	for slot, a := range p.Past.Attempts.All() {
		if a.Running && a.Change.adds {
			adding[slot.CIDR] = true
		}
	}
	for _, n := range nodes {
		unfinished := slices.ContainsFunc(n.CIDRs, func(podRange netip.Prefix) bool { return adding[podRange] })
		if unfinished && p.States[n.UID] == present {
			p.States[n.UID] = pending
		}
	}
}
