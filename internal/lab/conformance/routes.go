package conformance

import (
	"slices"
	"sync"
	"testing"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/plan/routeplan"
)

func (s suite) routes(t *testing.T) {
	t.Run("Made", s.routesMade)
	t.Run("Removed", s.routesRemoved)
	t.Run("OthersSurvive", s.othersSurvive)
	t.Run("TakenOver", s.routesTakenOver)
	t.Run("Drift", s.routesDrift)
	t.Run("Repeated", s.routesRepeated)
	t.Run("ConcurrentEdit", s.concurrentEdit)
	t.Run("Repointed", s.repointed)
	t.Run("Overlapping", s.overlappingWrites)
	t.Run("Cost", s.routeCost)
	t.Run("Quota", s.routeQuota)
	t.Run("OneBad", s.oneBadRoute)
	t.Run("ListFails", s.routeListFails)
	t.Run("WritesFail", s.routeWritesFail)
	t.Run("Hung", s.routesHung)
}

func (s suite) routesMade(t *testing.T) {
	s.eachKind(t, zonalKinds, func(t *testing.T, w *world, k kind) {
		r := w.routing(t, 12, k)
		r.nodes[2].NodeName = cloud.ShortName(r.nodes[2].NodeName) + ".corp.example.com"
		r.nodes[3].NodeName = "named-unlike-its-machine"
		slices.Reverse(r.nodes[4].cidrs)
		r.converge(t)
		r.SetPageSize(5)
		r.restart(t)
		r.wantSettled(t)
	})
}

func (s suite) routesRemoved(t *testing.T) {
	// The name of node-1 starts those of node-10 and node-11.
	r := s.newRouting(t, 12, plain)
	r.converge(t)
	t.Run("the Node goes and its machine stays", func(t *testing.T) {
		r.leave(1)
		r.converge(t)
	})
	t.Run("both go", func(t *testing.T) {
		r.set(t, sim.Terminated, r.leave(1).machine)
		r.converge(t)
	})
	t.Run("the Node goes while no manager runs", func(t *testing.T) {
		gone := r.leave(1)
		r.restart(t)
		if s.has(NamesakeRoutes) {
			if changes := r.plan(t).Changes; len(changes) > 0 {
				t.Errorf("the machine may be another cluster's Node, and the pass would %s", routeplan.Describe(changes[0]))
			}
			r.set(t, sim.Terminated, gone.machine)
		}
		r.converge(t)
	})
}

func (s suite) othersSurvive(t *testing.T) {
	r := s.newRouting(t, 3, plain)
	r.putOther(t, "192.168.7.0/24", r.leave(2).machine, sim.Upstream)
	for _, cidr := range []string{"0.0.0.0/0", "::/0", "10.0.0.0/8", "10.244.0.0/14", "10.247.9.0/24"} {
		r.putOther(t, cidr, r.spare, sim.Operator)
	}
	r.converge(t)
	r.leave(0)
	r.converge(t)
}

func (s suite) routesTakenOver(t *testing.T) {
	for name, by := range map[string]sim.Author{"today's names": sim.Upstream, "earlier names": sim.OldUpstream} {
		t.Run(name, func(t *testing.T) {
			r := s.newRouting(t, 12, plain)
			for _, n := range r.nodes {
				for _, cidr := range n.cidrs {
					must(t, r.table.PutRoute(sim.RouteSpec{CIDR: cidr, To: n.Identity, NodeUID: n.uid, By: by}))
				}
			}
			r.wantSettled(t)
			r.leave(1)
			r.converge(t)
		})
	}
	t.Run("upstream would take them back", func(t *testing.T) {
		r := s.newRouting(t, 1, plain)
		r.onlyIPv4()
		r.converge(t)
		ours, n := r.table.Routes(), r.nodes[0]
		must(t, r.table.PutRoute(sim.RouteSpec{CIDR: n.cidrs[0], To: n.Identity, NodeUID: n.uid, By: sim.Upstream}))
		if theirs := r.table.Routes(); !slices.Equal(ours, theirs) {
			t.Errorf("berth wrote %v, and upstream writes %v", ours, theirs)
		}
	})
}

func (s suite) routesDrift(t *testing.T) {
	r := s.newRouting(t, 6, plain)
	r.converge(t)
	t.Run("a route is dropped", func(t *testing.T) {
		r.table.DropRoute(r.nodes[0].cidrs[0])
		r.table.DropRoute(r.nodes[1].cidrs[1])
		r.converge(t)
	})
	t.Run("a range passes to a new Node", func(t *testing.T) {
		old := r.leave(0)
		r.set(t, sim.Terminated, old.machine)
		r.nodes = append(r.nodes, routedNode{r.spare, "5e1f0000-0000-4000-8000-ffffffffffff", old.cidrs})
		r.converge(t)
	})
	t.Run("a Node registers again with other ranges", func(t *testing.T) {
		n := r.leave(0)
		r.nodes = append(r.nodes, routedNode{n.machine, "5e1f0000-0000-4000-8000-eeeeeeeeeeee", podRanges(100)})
		r.converge(t)
	})
	t.Run("a machine changes its address", func(t *testing.T) {
		n := &r.nodes[0]
		n.spec.NICs = sim.NumberedMachine(9001).NICs
		must(t, r.Readdress(n.Identity, n.spec))
		r.converge(t)
	})
	t.Run("a machine is stopped", func(t *testing.T) {
		r.set(t, sim.Stopped, r.nodes[1].machine)
		r.wantSettled(t)
	})
}

// routesRepeated makes each change twice, as after a reply that was lost.
func (s suite) routesRepeated(t *testing.T) {
	r := s.newRouting(t, 3, plain)
	for range 2 {
		changes := r.plan(t).Changes
		r.mustApply(t, changes)
		r.mustApply(t, changes)
		r.wantSettled(t)
		r.leave(0)
	}
}

func (s suite) concurrentEdit(t *testing.T) {
	r := s.newRouting(t, 3, plain)
	for _, cidr := range []string{"192.168.1.0/24", "192.168.2.0/24"} {
		edited := make(chan struct{})
		r.table.BeforeNextRouteWrite(func() {
			r.putOther(t, cidr, r.spare, sim.Operator)
			close(edited)
		})
		r.mustApply(t, r.plan(t).Changes)
		select {
		case <-edited:
		default:
			t.Fatal("no write arrived")
		}
		r.wantSettled(t)
		r.leave(0)
	}
}

// repointed has an operator take over a stale route between the list and the removal.
func (s suite) repointed(t *testing.T) {
	r := s.newRouting(t, 2, plain)
	r.onlyIPv4()
	r.converge(t)
	gone := r.leave(1)
	changes := r.plan(t).Changes
	if len(changes) != 1 || changes[0].Remove == nil {
		t.Fatalf("got the changes %+v, want one removal", changes)
	}
	r.putOther(t, gone.cidrs[0].String(), r.spare, sim.Operator)
	r.apply(t.Context(), t, changes)
	if changes[0].Remove.Name == "" && r.leadsTo(gone.cidrs[0]) == "" {
		// A route with no name is removed by its range, so the cloud cannot tell.
		clear(r.others)
	}
	r.wantTable(t, r.nodes)
}

func (s suite) overlappingWrites(t *testing.T) {
	r := s.newRouting(t, 12, plain)
	var wg sync.WaitGroup
	for changes := range slices.Chunk(r.plan(t).Changes, 3) {
		wg.Go(func() { t.Run("", func(t *testing.T) { r.mustApply(t, changes) }) })
	}
	wg.Wait()
	r.wantSettled(t)
}

func (s suite) routeCost(t *testing.T) {
	// A route may need a write to its machine too.
	nodes, budget := 50, 2*50
	if s.has(TableWrites) {
		nodes, budget = 500, 5
	}
	r := s.newRouting(t, nodes, plain)
	r.onlyIPv4()
	r.table.SetRouteQuota(nodes)
	if writes := r.count(isWrite, func() { r.converge(t) }); writes > budget {
		t.Errorf("%d new Nodes cost %d writes, want at most %d", nodes, writes, budget)
	}
	r.within(t, 2*(5+nodes/50), func() { r.plan(t) })
}
