package conformance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/plan"
	"berth.internal/berth/internal/plan/routeplan"
)

var clusterCIDRs = []netip.Prefix{netip.MustParsePrefix("10.244.0.0/14"), netip.MustParsePrefix("fd00:244::/48")}

// podRanges returns the nth pod range of each family.
func podRanges(n int) []netip.Prefix {
	return []netip.Prefix{
		netip.MustParsePrefix(fmt.Sprintf("10.%d.%d.0/24", 244+n/256, n%256)),
		netip.MustParsePrefix(fmt.Sprintf("fd00:244:0:%x::/64", n)),
	}
}

// routedNode is a Node with pod ranges, and its machine.
type routedNode struct {
	machine
	uid   string
	cidrs []netip.Prefix
}

// initialised returns the Node with the addresses of its machine's first interface.
func (n routedNode) initialised() *v1.Node {
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.NodeName, UID: types.UID(n.uid)}}
	node.Spec.ProviderID = n.ProviderID
	for _, cidr := range n.cidrs {
		node.Spec.PodCIDRs = append(node.Spec.PodCIDRs, cidr.String())
	}
	for _, address := range n.spec.NICs[0].Addrs {
		node.Status.Addresses = append(node.Status.Addresses, v1.NodeAddress{Type: v1.NodeInternalIP, Address: address.Addr().String()})
	}
	return node
}

// routing does what the route controller does, one pass at a time.
type routing struct {
	*world
	table  sim.Router
	client *client
	nodes  []routedNode
	former map[netip.Prefix]bool
	claims routeplan.Claims
	// others holds the routes that are not the Nodes', which must survive.
	others map[netip.Prefix]string
	// spare is a machine that is no Node.
	spare machine
}

// newRouting returns n dual-stack Nodes that have no routes yet.
func (s suite) newRouting(t *testing.T, n int, k kind) *routing {
	t.Helper()
	return s.newWorld(t).routing(t, n, k)
}

func (w *world) routing(t *testing.T, n int, k kind) *routing {
	t.Helper()
	machines := w.add(t, n+1, k)
	r := &routing{world: w, table: w.Cloud.(sim.Router), others: map[netip.Prefix]string{}, spare: machines[n]}
	for i, m := range machines[:n] {
		r.nodes = append(r.nodes, routedNode{m, fmt.Sprintf("5e1f0000-0000-4000-8000-%012d", i), podRanges(i)})
	}
	r.restart(t)
	return r
}

// restart forgets all that a manager holds in memory.
func (r *routing) restart(t *testing.T) {
	t.Helper()
	r.client, r.former = r.connect(t), map[netip.Prefix]bool{}
	r.claims = nil
	if r.client.Routes == nil || !r.config.Traits().Routes {
		t.Fatal("the simulator has routes, so the Connection must be a Router and Traits must say so")
	}
}

func (r *routing) router() cloud.Router { return r.client.Routes }

func (r *routing) onlyIPv4() {
	for i := range r.nodes {
		r.nodes[i].cidrs = r.nodes[i].cidrs[:1]
	}
}

// leave deletes the ith Node while the manager watches.
func (r *routing) leave(i int) routedNode {
	n := r.nodes[i]
	r.nodes = slices.Delete(r.nodes, i, i+1)
	for _, cidr := range n.cidrs {
		r.former[cidr] = true
	}
	return n
}

// putOther writes a route that berth must leave alone. It may be called from any
// goroutine while no other uses r.others.
func (r *routing) putOther(t *testing.T, cidr string, to machine, by sim.Author) {
	t.Helper()
	spec := sim.RouteSpec{CIDR: netip.MustParsePrefix(cidr), To: to.Identity, NodeUID: "07e40000-0000-4000-8000-000000000000", By: by}
	if err := r.table.PutRoute(spec); err != nil {
		t.Error(err)
	}
	r.others[spec.CIDR] = to.ProviderID
}

func (r *routing) plan(t *testing.T) routeplan.Plan {
	t.Helper()
	view := routeplan.View{ClusterCIDRs: clusterCIDRs, Former: r.former, Claims: r.claims}
	var queries []cloud.Query
	for _, n := range r.nodes {
		queries = append(queries, byID.needing("", needRefresh).query(n.machine))
	}
	writes := r.count(isWrite, func() {
		var err error
		view.Tables, err = r.router().ListRoutes(t.Context())
		must(t, err)
		for i, a := range r.client.lookup(t, queries...) {
			n := r.nodes[i]
			wantOutcome(t, queries[i], a, cloud.Found)
			view.Nodes = append(view.Nodes, routeplan.NodeOf(n.initialised(), cloud.Managed, a.Instance))
		}
		if inquiry := routeplan.InquiryFor(view); len(inquiry.Queries) > 0 {
			view.Claims = inquiry.Claims(r.client.lookup(t, inquiry.Queries...))
		}
	})
	if writes != 0 {
		t.Errorf("reading made %d writes", writes)
	}
	planned := routeplan.For(view)
	r.claims = planned.Claims
	return planned
}

// apply returns the result of each change. It may be called from any goroutine.
func (r *routing) apply(ctx context.Context, t *testing.T, changes []cloud.RouteChange) []error {
	t.Helper()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	errs := collect(t, "ApplyRoutes", len(changes), func(done func(int, error)) { r.router().ApplyRoutes(ctx, changes, done) })
	for i, err := range errs {
		if flaw := r.client.flawInError(err); err != nil && flaw != "" {
			t.Errorf("%s: %s: %v", routeplan.Describe(changes[i]), flaw, err)
			break
		}
	}
	return errs
}

func (r *routing) mustApply(t *testing.T, changes []cloud.RouteChange) {
	t.Helper()
	must(t, errors.Join(r.apply(t.Context(), t, changes)...))
}

// converge wants one pass to make everything right.
func (r *routing) converge(t *testing.T) {
	t.Helper()
	r.mustApply(t, r.plan(t).Changes)
	r.wantSettled(t)
}

// wantSettled wants the table to be right, and the next pass to see that.
func (r *routing) wantSettled(t *testing.T) {
	t.Helper()
	r.wantTable(t, r.nodes)
	next := r.plan(t)
	for _, change := range next.Changes {
		t.Errorf("the next pass would %s", routeplan.Describe(change))
	}
	for _, n := range r.nodes {
		if state := next.States[n.uid]; state.Status != plan.RoutesPresent {
			t.Fatalf("the routes of %s count as %+v, want present", n.NodeName, state)
		}
	}
}

// wantTable wants the routes of some Nodes and those of other authors, and no more.
func (r *routing) wantTable(t *testing.T, nodes []routedNode) {
	t.Helper()
	want := maps.Clone(r.others)
	for _, n := range nodes {
		for _, cidr := range n.cidrs {
			want[cidr] = n.ProviderID
		}
	}
	for _, route := range r.table.Routes() {
		if to, wanted := want[route.CIDR]; !wanted || to != route.ProviderID {
			t.Errorf("the table has the route %+v; wanted: %v, to %q", route, wanted, to)
		}
		delete(want, route.CIDR)
	}
	if len(want) > 0 {
		t.Errorf("the table lacks %v", want)
	}
}

// leadsTo returns the providerID of the machine that a range is routed to, if any.
func (r *routing) leadsTo(cidr netip.Prefix) string {
	for _, route := range r.table.Routes() {
		if route.CIDR == cidr {
			return route.ProviderID
		}
	}
	return ""
}
