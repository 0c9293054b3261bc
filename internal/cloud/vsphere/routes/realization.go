package routes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
)

// Realisation is read one route at a time. These limits keep a list near the cost of its pages.
const (
	// readsPerList and readPatience keep a new Node from waiting while a new leader reads about
	// thousands of old routes. Later lists read the rest.
	readsPerList = 100
	readPatience = 10 * time.Second
	// A realised route can fail later, with its edge node. So each list asks again about
	// rereadsPerList routes whose answer is older than answerLife.
	rereadsPerList = 2
	answerLife     = 5 * time.Minute
	// confirmAfter is the life of the first answer about an edited route. NSX does not say which
	// revision it has realised, so that answer may be about the one before.
	confirmAfter = 2 * time.Second
	// othersPause is the time between reads about someone else's route that has failed.
	othersPause = time.Minute
)

// version is one state of a route. One that is deleted and made again starts at the same revision.
type version struct {
	id                string
	revision, created int64
}

func (s staticRoute) version() version {
	return version{id: s.ID, revision: s.Revision, created: s.CreateTime}
}

// realization is what is known about one version of a route.
type realization struct {
	effect  cloud.Effect
	problem cloud.Problem
	// asked is the time of the last read, and life the least time until the next.
	asked time.Time
	life  time.Duration
}

type realizations map[version]*realization

// readRealizations returns what is known about each route. A read that fails fails no list.
func (r *router) readRealizations(ctx context.Context, routes []staticRoute) realizations {
	ctx, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	now := time.Now()
	known := r.known.Load().keptFor(routes)
	doubt := func(s staticRoute, err error) { known[s.version()].recordFailure(s, err) }
	read := func(s staticRoute) error {
		entry := known[s.version()]
		entry.asked = now
		answer, err := r.client.Realization(ctx, r.pathOf(s.ID))
		if err != nil {
			doubt(s, err)
			return call.Outage(err)
		}
		entry.record(s, answer, s.isTaggedFor(r.cluster))
		return nil
	}
	call.Each(known.toRead(routes, now), parallelRequests, read, doubt)
	r.known.Store(&known)
	return known
}

// keptFor returns a copy with an entry for each of the routes, and no other.
func (known realizations) keptFor(routes []staticRoute) realizations {
	kept := make(realizations, len(routes))
	for _, s := range routes {
		entry := realization{effect: cloud.EffectUnknown}
		if old := known[s.version()]; old != nil {
			entry = *old
		}
		// A pending route may have been realised since, so only a new answer can make it overdue.
		if entry.effect == cloud.EffectPending {
			entry.effect, entry.problem = cloud.EffectUnknown, cloud.Problem{}
		}
		kept[s.version()] = &entry
	}
	return kept
}

// toRead returns the routes to ask about now.
func (known realizations) toRead(routes []staticRoute, now time.Time) []staticRoute {
	var open, realized []staticRoute
	for _, s := range routes {
		entry := known[s.version()]
		switch {
		case now.Sub(entry.asked) < entry.life:
		case entry.effect == cloud.InForce:
			realized = append(realized, s)
		default:
			open = append(open, s)
		}
	}

	// Half of the reads go to the newest routes, for which Nodes wait. The rest take turns.
	slices.SortFunc(open, func(a, b staticRoute) int { return cmp.Compare(b.ModifiedTime, a.ModifiedTime) })
	if len(open) > readsPerList {
		slices.SortStableFunc(open[readsPerList/2:], func(a, b staticRoute) int {
			return known[a.version()].asked.Compare(known[b.version()].asked)
		})
		open = open[:readsPerList]
	}
	// Answers that await confirming go first, and then the oldest.
	slices.SortFunc(realized, func(a, b staticRoute) int {
		first, second := known[a.version()], known[b.version()]
		return cmp.Or(cmp.Compare(first.life, second.life), first.asked.Compare(second.asked))
	})
	return slices.Concat(open, realized[:min(len(realized), rereadsPerList)])
}

func (e *realization) record(s staticRoute, answer nsx.Realization, isOwn bool) {
	if answer.Doubt != "" {
		e.recordDoubt(s, cloud.EffectUntold, cloud.Problem{
			Cause: answer.Doubt,
			Fix:   "Check the gateway's edge nodes and the NSX manager's services; berth keeps asking",
		})
		return
	}
	isFirst := !e.hasVerdict()
	e.effect, e.problem = effectOf(s, answer)
	switch {
	case e.effect == cloud.InForce && isFirst && s.Revision > 0:
		e.life = confirmAfter
	case e.effect == cloud.InForce:
		e.life = answerLife
	case e.effect == cloud.EffectFailed && !isOwn:
		e.life = othersPause
	default:
		e.life = 0
	}
}

func (e *realization) hasVerdict() bool {
	return e.effect != cloud.EffectUnknown && e.effect != cloud.EffectUntold
}

func (e *realization) recordFailure(s staticRoute, err error) {
	e.recordDoubt(s, cloud.EffectUnknown, cloud.AsError(err).Problem)
}

// recordDoubt lets an earlier verdict stand.
func (e *realization) recordDoubt(s staticRoute, effect cloud.Effect, why cloud.Problem) {
	if e.hasVerdict() {
		return
	}
	why.Cause = fmt.Sprintf("berth cannot tell whether NSX has realised the route for %s: %s", s.destination(), why.Cause)
	e.effect, e.problem = effect, why
}

func effectOf(s staticRoute, answer nsx.Realization) (cloud.Effect, cloud.Problem) {
	if answer.State == nsx.Realized {
		return cloud.InForce, cloud.Problem{}
	}
	effect, verb := cloud.EffectPending, "has not realised"
	if answer.State == nsx.Failed {
		effect, verb = cloud.EffectFailed, "failed to realise"
	}
	problem := cloud.Problem{
		Cause: fmt.Sprintf("NSX %s the route %s for %s via %s", verb, call.Quote(s.ID), s.destination(), s.hop()),
		Fix:   "Check the gateway's alarms and its edge nodes in NSX; berth keeps asking. To have the route made again, delete it",
	}
	if answer.Detail != "" {
		problem.Cause += ": " + answer.Detail
	}
	return effect, problem
}
