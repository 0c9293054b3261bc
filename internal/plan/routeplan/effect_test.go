package routeplan_test

import (
	"testing"
	"time"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/plan"
)

func TestARouteThatIsNotInForce(t *testing.T) {
	why := cloud.Problem{Cause: "the edge is down"}
	failed := plan.RouteState{Managed: true, Status: plan.RoutesFailed, Problem: why}
	unknown := plan.RouteState{Managed: true, Problem: why}
	with := func(effect cloud.Effect, hop string) cloud.Route {
		r := route(rangeA, hop, ours)
		r.Effect, r.Problem = effect, why
		return r
	}

	p := newPasses()
	for i, step := range []struct {
		after  time.Duration
		hop    string
		effect cloud.Effect
		state  plan.RouteState
		next   time.Duration
	}{
		{0, "a", cloud.EffectPending, pending, time.Second},
		{4 * time.Second, "a", cloud.EffectPending, pending, 4 * time.Second},
		{time.Minute, "a", cloud.EffectUnknown, unknown, 16 * time.Second},
		{time.Second, "a", cloud.EffectPending, failed, 16 * time.Second},
		// A repair starts the wait again.
		{time.Second, "b", cloud.EffectPending, pending, time.Second},
		{time.Second, "b", cloud.EffectFailed, failed, time.Second},
		{time.Second, "b", cloud.InForce, present, time.Minute},
		// Doubt never fails a route, and its time does not count against one.
		{time.Second, "b", cloud.EffectUntold, plan.RouteState{Managed: true}, time.Second},
		{time.Hour, "b", cloud.EffectUntold, unknown, 16 * time.Second},
		{time.Second, "b", cloud.EffectPending, pending, time.Second},
	} {
		p.Nodes[0] = withRouting(p.Nodes[0], cloud.Routing{HopIPv4: step.hop})
		p.Tables = table(with(step.effect, step.hop))
		p.runAfter(step.after)
		state := p.last.States["a"]
		if next := p.last.Next.Sub(p.Now); state != step.state || next != step.next || len(p.last.Start) > 0 {
			t.Errorf("step %d: got %+v, %q and a pass in %v; want %+v, no change and %v",
				i, state, describe(p.last.Start), next, step.state, step.next)
		}
	}

	p.Tables = table(with(cloud.EffectFailed, "b"), with(cloud.InForce, "b"), with(cloud.EffectPending, "b"))
	p.runAfter(0)
	if state := p.last.States["a"]; state != present {
		t.Errorf("with one of three in force: got %+v", state)
	}
}
