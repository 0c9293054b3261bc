package conformance

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/plan/routeplan"
)

func (s suite) routeQuota(t *testing.T) {
	const nodes, quota = 6, 4
	r := s.newRouting(t, nodes, plain)
	r.onlyIPv4()
	r.table.SetRouteQuota(quota)
	want := cloud.Quota
	if s.has(UncodedRouteQuota) {
		want = cloud.Rejected
	}
	changes := r.plan(t).Changes
	for i, err := range r.apply(t.Context(), t, changes) {
		if made := r.leadsTo(changes[i].Add.CIDR) != ""; made != (err == nil) {
			t.Errorf("%s: the result is %v, but made is %v", routeplan.Describe(changes[i]), err, made)
		}
		if e := cloud.AsError(err); err != nil && (e.Failure != want || e.Fix == "") {
			t.Errorf("a full table gives %s %+v, want %s with a fix", e.Failure, e.Problem, want)
		}
	}
	if made := len(r.table.Routes()); made != quota {
		t.Fatalf("%d routes were made, and %d fit", made, quota)
	}

	t.Run("a full table can shrink", func(t *testing.T) {
		gone := r.leave(slices.IndexFunc(r.nodes, func(n routedNode) bool { return r.leadsTo(n.cidrs[0]) != "" }))
		// An addition may have overtaken the removal in the first pass.
		for range 2 {
			r.apply(t.Context(), t, r.plan(t).Changes)
		}
		if routes := r.table.Routes(); len(routes) != quota || r.leadsTo(gone.cidrs[0]) != "" {
			t.Errorf("the room of %s was not reused: %v", gone.cidrs[0], routes)
		}
	})
	t.Run("a higher quota needs no restart", func(t *testing.T) {
		r.table.SetRouteQuota(0)
		r.converge(t)
	})
}

// oneBadRoute removes the first Node's machine after it was looked up.
func (s suite) oneBadRoute(t *testing.T) {
	r := s.newRouting(t, 6, plain)
	changes := r.plan(t).Changes
	bad := r.leave(0)
	r.set(t, sim.Terminated, bad.machine)
	for i, err := range r.apply(t.Context(), t, changes) {
		if target := changes[i].Add; target.NodeUID != bad.uid && (err != nil || r.leadsTo(target.CIDR) == "") {
			t.Errorf("%s: not made: %v", routeplan.Describe(changes[i]), err)
		}
	}
	r.converge(t)
}

// routeListFails fails each of a list's calls in turn. The list is whole, or an error.
func (s suite) routeListFails(t *testing.T) {
	r := s.newRouting(t, 6, plain)
	r.converge(t)
	r.SetPageSize(5)
	r.restart(t)
	r.Faults().ResetCalls()
	truth, err := r.router().ListRoutes(t.Context())
	must(t, err)
	for call := range r.Faults().Calls() {
		if call.Auth {
			continue
		}
		for _, fault := range []sim.Fault{sim.Forbid, sim.Malformed, sim.ServerError} {
			t.Run(callName(call)+" "+string(fault), func(t *testing.T) {
				r.restart(t)
				r.inject(t, sim.Rule{Fault: fault, Match: func(c sim.Call) bool { return c == call }})
				tables, err := r.router().ListRoutes(t.Context())
				switch {
				case err == nil && !isTrueOrDisowned(tables, truth):
					t.Errorf("got %+v\nwant %+v, or an error", tables, truth)
				case err == nil:
				case len(tables) > 0 || errors.Is(err, cloud.ErrNoRouteTable):
					t.Errorf("%v comes with %d tables, or passes for having none", err, len(tables))
				case r.client.flawInError(err) != "":
					t.Errorf("%s: %v", r.client.flawInError(err), err)
				}
			})
		}
	}
}

// isTrueOrDisowned lets an adapter that cannot tell whose a route is call it another's, since
// such a route is never changed. It may also say that it cannot tell whether one is in force.
func isTrueOrDisowned(tables, truth []cloud.RouteTable) bool {
	sameRoute := func(got, want cloud.Route) bool {
		if got.Owner == cloud.OwnerOther {
			want.Owner = cloud.OwnerOther
		}
		if got.Effect == cloud.EffectUnknown {
			want.Effect, want.Problem = got.Effect, got.Problem
		}
		return got == want
	}
	return slices.EqualFunc(tables, truth, func(got, want cloud.RouteTable) bool {
		return got.ID == want.ID && got.Network == want.Network && slices.EqualFunc(got.Routes, want.Routes, sameRoute)
	})
}

// routeWritesFail wants no failed write to be reported as made, and no fan-out.
func (s suite) routeWritesFail(t *testing.T) {
	const nodes = 150
	for fault, want := range map[sim.Fault]cloud.Failure{
		sim.Forbid: cloud.Forbidden, sim.Throttle: cloud.Throttled, sim.ServerError: cloud.Unreachable,
	} {
		t.Run(string(fault), func(t *testing.T) {
			r := s.newRouting(t, nodes, plain)
			r.table.SetRouteQuota(2 * nodes)
			changes := r.plan(t).Changes
			remove := r.inject(t, sim.Rule{Fault: fault, Match: isWrite})
			for i, err := range r.apply(t.Context(), t, changes) {
				if e := cloud.AsError(err); err == nil || e.Failure != want || want == cloud.Forbidden && e.Fix == "" {
					t.Fatalf("%s: got %v (%s, fix %q), want %s", routeplan.Describe(changes[i]), err, e.Failure, e.Fix, want)
				}
			}
			if writes := r.Faults().Count(isWrite); writes >= len(changes) {
				t.Errorf("%d changes that all fail made %d writes", len(changes), writes)
			}
			remove()
			r.nodes = r.nodes[:3]
			changes = slices.DeleteFunc(changes, func(c cloud.RouteChange) bool {
				return !slices.ContainsFunc(r.nodes, func(n routedNode) bool { return n.uid == c.Add.NodeUID })
			})
			eventually(t, "writes work again", func() bool { return errors.Join(r.apply(t.Context(), t, changes)...) == nil })
			r.wantSettled(t)
		})
	}
}

func (s suite) routesHung(t *testing.T) {
	r := s.newRouting(t, 3, plain)
	// With more than one, a cancelled write could reach the simulator after the rule has gone.
	changes := r.plan(t).Changes[:1]
	remove := r.inject(t, sim.Rule{Fault: sim.Hang, Match: isWrite})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan []error, 1)
	go func() { done <- r.apply(ctx, t, changes) }()
	eventually(t, "a write hangs", func() bool { return r.Faults().Count(isWrite) > 0 })
	cancel()
	select {
	case errs := <-done:
		if slices.Contains(errs, nil) {
			t.Errorf("a write that hung is reported as made: %v", errs)
		}
	case <-time.After(promptly):
		t.Fatal("ApplyRoutes did not return when its context ended")
	}
	remove()
	r.converge(t)
}
