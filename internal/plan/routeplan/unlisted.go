package routeplan

import (
	"errors"
	"maps"
	"slices"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/plan"
)

// Knowledge is what the lists so far have established.
type Knowledge uint8

// The kinds of knowledge.
const (
	// NothingKnown is how a process starts.
	NothingKnown Knowledge = iota
	// HasTable means that a list has succeeded. No failure changes that.
	HasTable
	// HasNoRoutes means that credentials that work saw no table, or might not look.
	HasNoRoutes
)

// FailedList is a list of routes that gave no table, and all that bears on it.
type FailedList struct {
	Err   error
	Known Knowledge
	Nodes []Node
	// States are those of the last list that succeeded.
	States map[string]plan.RouteState
	// SawInstanceBefore and SawInstanceAfter say whether look-ups just before and just after
	// the list showed an instance of this cluster. They matter only if NeedsLookUps.
	SawInstanceBefore, SawInstanceAfter bool
}

// Standing is what a failed list means for the cluster.
type Standing uint8

// The standings. With all but Unmanaged, a new Node waits or is held.
const (
	// Failing means that the cluster has routes, or may have, and cannot list them.
	Failing Standing = iota
	// AwaitingCredentials means that the cloud has not accepted the credentials for
	// anything yet. The look-ups say so on the Nodes.
	AwaitingCredentials
	// Unconfirmed becomes Unmanaged if the credentials turn out to work as they are.
	Unconfirmed
	// Unmanaged is a cluster without routes.
	Unmanaged
)

// AwaitsInstance reports whether finding any instance is a reason to list again at once.
func (s Standing) AwaitsInstance() bool { return s == AwaitingCredentials || s == Unconfirmed }

// Unlisted is the state of a cluster after a failed list. It changes no route, and takes
// no Node's network down.
type Unlisted struct {
	Standing Standing
	// Known replaces the knowledge given.
	Known Knowledge
	// States holds some Nodes by UID, and Fallback stands for all others.
	States   map[string]plan.RouteState
	Fallback plan.RouteState
}

// NeedsLookUps reports whether the meaning of the failure depends on whether the
// credentials work. "No table" and "may not list" are what a cluster without routes hears,
// but also what the wrong account hears, and a role that has yet to be granted.
func (f FailedList) NeedsLookUps() bool {
	return f.Known == NothingKnown && !f.mayPass() && !f.tableExists()
}

// mayPass reports whether the failure says nothing of the table or the role.
func (f FailedList) mayPass() bool {
	failure := cloud.AsError(f.Err).Failure
	return failure == cloud.Unreachable || failure == cloud.Throttled
}

// tableExists reports whether there is a table, or has to be, whatever these credentials see.
func (f FailedList) tableExists() bool {
	if f.Known == HasTable || errors.Is(f.Err, cloud.ErrRoutesRequired) {
		return true
	}
	return slices.ContainsFunc(f.Nodes, func(n Node) bool { return n.WasRouted })
}

// AfterFailedList says what a failed list means.
func AfterFailedList(f FailedList) Unlisted {
	u := Unlisted{Standing: f.standing(), Known: f.Known}
	switch u.Standing {
	case Failing:
		u.Fallback = plan.RouteState{Managed: true, Problem: cloud.AsError(f.Err).Problem}
	case AwaitingCredentials, Unconfirmed:
		// By the time that a Node's instance is found, this error may be out of date. So it is
		// not put on the Node.
		u.Fallback = plan.RouteState{Managed: true, Undecided: true}
	case Unmanaged:
		u.Known = HasNoRoutes
	}
	// A route that was about to be made no longer is. The fallback tells its Node why.
	u.States = maps.Clone(f.States)
	maps.DeleteFunc(u.States, func(_ string, state plan.RouteState) bool { return state.Status == plan.RoutesPending })
	return u
}

func (f FailedList) standing() Standing {
	if f.mayPass() || f.tableExists() {
		return Failing
	}
	if f.Known == HasNoRoutes {
		return Unmanaged
	}
	accepted := cloud.AsError(f.Err).Failure != cloud.Unauthenticated
	// Credentials can start or stop working at any moment. Only if they worked on both sides
	// of the list is its answer theirs.
	worked := f.SawInstanceBefore && f.SawInstanceAfter
	// A Node that has its instance is held for its route alone, and has to say why.
	holdsANode := f.SawInstanceBefore || slices.ContainsFunc(f.Nodes, func(n Node) bool { return n.Instance != nil })
	switch {
	case accepted && worked:
		return Unmanaged
	case holdsANode:
		return Failing
	case accepted:
		return Unconfirmed
	}
	return AwaitingCredentials
}

// ShowsInstance reports whether an answer about a Node proves that the credentials can see
// the cluster. A proof of deletion does too, since only the right account has it.
func ShowsInstance(answer cloud.Answer) bool {
	return answer.Outcome == cloud.Found || answer.Outcome == cloud.Absent && answer.Proof != ""
}
