package vsphere_test

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere"
	"berth.internal/berth/internal/lab/conformance"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/nsxsim"
	"berth.internal/berth/internal/lab/sim/vcsim"
	"berth.internal/berth/internal/lab/testbed/bedtest"
	"berth.internal/berth/internal/plan"
	"berth.internal/berth/internal/plan/routeplan"
)

const staticRoutes = nsxsim.GatewayPath + "/static-routes/"

func startWithGateway(o sim.Options) (sim.Cloud, error) {
	o.NSX = true
	return vcsim.Start(o)
}

func TestRouteConformance(t *testing.T) {
	conformance.RunRoutes(t, vsphere.Driver, startWithGateway, conformance.NamesakeRoutes, conformance.UncodedRouteQuota)
}

// gateway is a simulated gateway, and a cluster of one Node that has yet to get its route.
type gateway struct {
	*vcsim.WithNSX
	t       *testing.T
	cluster string
	router  cloud.Router
	node    routeplan.Node
}

func newGateway(t *testing.T, cluster string) *gateway {
	g := &gateway{WithNSX: conformance.Simulate[*vcsim.WithNSX](t, startWithGateway), t: t, cluster: cluster}
	g.node = routeplan.Node{Name: "node", UID: "uid", CIDRs: []netip.Prefix{netip.MustParsePrefix("10.244.1.0/24")}}
	g.readdress("10.0.0.1")
	g.restart()
	return g
}

const nodesRoute = staticRoutes + "uid_10.244.1.0_24"

func (g *gateway) readdress(hop string) {
	g.node.Instance = &cloud.Instance{Routing: cloud.Routing{HopIPv4: hop, HopIPv6: "fd00::1"}}
}

func (g *gateway) restart() {
	config, err := vsphere.Driver.Load(cloud.Source{Name: "config", Data: g.Config()}, cloud.Options{ClusterName: g.cluster, Routes: true})
	bedtest.Check(g.t, err)
	connection, err := config.Connect(cloud.Env{})
	bedtest.Check(g.t, err)
	g.t.Cleanup(connection.Close)
	g.router = connection.Routes
}

func (g *gateway) plan() routeplan.Plan {
	g.t.Helper()
	tables, err := g.router.ListRoutes(g.t.Context())
	bedtest.Check(g.t, err)
	ranges := []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16"), netip.MustParsePrefix("fd00:244::/48")}
	return routeplan.For(routeplan.View{Tables: tables, Nodes: []routeplan.Node{g.node}, ClusterCIDRs: ranges})
}

func (g *gateway) apply(changes []cloud.RouteChange) error {
	errs := make([]error, len(changes))
	g.router.ApplyRoutes(g.t.Context(), changes, func(i int, err error) { errs[i] = err })
	return errors.Join(errs...)
}

func (g *gateway) pass() {
	g.t.Helper()
	bedtest.Check(g.t, g.apply(g.plan().Changes))
}

// wantSettled wants the next pass to change nothing, and the Node's routes to have a status.
func (g *gateway) wantSettled(status plan.RouteStatus, inCause string) {
	g.t.Helper()
	planned := g.plan()
	for _, change := range planned.Changes {
		g.t.Errorf("the pass would %s", routeplan.Describe(change))
	}
	if state := planned.States[g.node.UID]; state.Status != status || !strings.Contains(state.Problem.Cause, inCause) {
		g.t.Errorf("got %+v, want the status %d and %q", state, status, inCause)
	}
}

func (g *gateway) wantPaths(paths ...string) {
	g.t.Helper()
	if got := g.NSX.Paths(staticRoutes); !slices.Equal(got, paths) {
		g.t.Errorf("the gateway has %v, want %v", got, paths)
	}
}

func (g *gateway) edit(path string, change func(route map[string]any)) {
	g.t.Helper()
	route := g.NSX.Get(path)
	change(route)
	bedtest.Check(g.t, g.NSX.Put(path, route))
}

func routeTags(cluster, node string) []any {
	return []any{
		map[string]any{"scope": "vsphere.k8s.io/cluster-name", "tag": cluster},
		map[string]any{"scope": "vsphere.k8s.io/node-name", "tag": node},
	}
}

func hopAt(address string, distance float64) map[string]any {
	return map[string]any{"ip_address": address, "admin_distance": distance}
}

func readsRealization(c sim.Call) bool { return strings.HasPrefix(c.Op, "realized-entities.") }

func TestRoutesHaveUpstreamsNames(t *testing.T) {
	g := newGateway(t, "blue")
	g.node.CIDRs = append(g.node.CIDRs, netip.MustParsePrefix("fd00:244:0:1::/64"))
	g.pass()
	for id, name := range map[string]string{
		"uid_10.244.1.0_24": "blue_node_10.244.1.0/24", "uid_fd00:244:0:1::_64": "blue_node_fd00:244:0:1::/64",
	} {
		route := g.NSX.Get(staticRoutes + id)
		if route["display_name"] != name || !reflect.DeepEqual(route["tags"], routeTags("blue", "node")) {
			t.Errorf("%s is %v", id, route)
		}
	}

	g.node.Name, g.node.UID = strings.Repeat("n", 253), "other"
	g.readdress("10.0.0.2")
	g.pass()
	g.wantSettled(plan.RoutesPresent, "")
}

func TestAnUnrealisedRouteIsNotUp(t *testing.T) {
	for state, want := range map[string]struct {
		status plan.RouteStatus
		cause  string
	}{
		nsxsim.Unrealized: {plan.RoutesPending, ""},
		nsxsim.Failed:     {plan.RoutesFailed, "The enforcement point did not accept the configuration"},
	} {
		t.Run(state, func(t *testing.T) {
			g := newGateway(t, sim.ClusterName)
			// The first pass makes the route, and the second repairs one that was realised.
			for _, hop := range []string{"10.0.0.1", "10.0.0.2"} {
				g.NSX.SetRealization(func(string) string { return state })
				g.readdress(hop)
				g.pass()
				g.wantSettled(want.status, want.cause)
				g.wantSettled(want.status, want.cause)
				g.restart()
				g.wantSettled(want.status, want.cause)
				g.NSX.SetRealization(nil)
				g.wantSettled(plan.RoutesPresent, "")
			}
		})
	}
}

func TestAnOperatorsRouteCountsOnceRealised(t *testing.T) {
	g := newGateway(t, "blue")
	bedtest.Check(t, g.NSX.Put(staticRoutes+"by-hand", map[string]any{"network": "10.244.1.0/24", "next_hops": []any{hopAt("10.0.0.1", 1)}}))
	g.wantSettled(plan.RoutesPresent, "")
	g.NSX.SetRealization(func(string) string { return nsxsim.Failed })
	g.restart()
	g.wantSettled(plan.RoutesFailed, "by-hand")
}

func TestAFailedReadOfRealisationDecidesNothing(t *testing.T) {
	g := newGateway(t, sim.ClusterName)
	g.pass()
	for _, fault := range []sim.Fault{sim.Forbid, sim.ServerError, sim.Malformed} {
		g.restart()
		remove := g.Faults().Inject(sim.Rule{Fault: fault, Match: readsRealization})
		g.wantSettled(plan.RoutesUnknown, "cannot tell whether NSX has realised the route for 10.244.1.0/24")
		remove()
		g.wantSettled(plan.RoutesPresent, "")
	}
}

func TestASteadyListCostsItsPages(t *testing.T) {
	g := newGateway(t, "blue")
	for i := range 30 {
		network := fmt.Sprintf("10.1.%d.0/24", i)
		route := map[string]any{"network": network, "next_hops": []any{hopAt("10.0.0.9", 1)}}
		bedtest.Check(t, g.NSX.Put(fmt.Sprint(staticRoutes, "other-", i), route))
	}
	g.NSX.SetRealization(func(path string) string { return map[string]string{staticRoutes + "other-7": nsxsim.Failed}[path] })
	g.NSX.SetPageSize(10)
	g.pass()
	g.wantSettled(plan.RoutesPresent, "")
	g.Faults().ResetCalls()
	g.wantSettled(plan.RoutesPresent, "")
	if calls := g.Faults().Count(nil); calls != 4 {
		t.Errorf("four pages cost %v", g.Faults().Calls())
	}
}

func TestARepairKeepsWhatOthersSet(t *testing.T) {
	g := newGateway(t, sim.ClusterName)
	g.pass()
	tags := append(routeTags(sim.ClusterName, "node"), map[string]any{"scope": "team", "tag": "net"})
	g.edit(nodesRoute, func(route map[string]any) {
		route["description"], route["display_name"], route["tags"] = "ticket 7", "renamed", tags
		route["next_hops"] = []any{hopAt("10.0.0.254", 9), hopAt("10.0.0.1", 3)}
	})
	g.wantSettled(plan.RoutesPresent, "")
	before := g.NSX.Get(nodesRoute)

	wantRepair := func(hop string) {
		t.Helper()
		g.pass()
		g.wantSettled(plan.RoutesPresent, "")
		after := g.NSX.Get(nodesRoute)
		for _, field := range []string{"description", "display_name", "tags", "_create_time"} {
			if !reflect.DeepEqual(after[field], before[field]) {
				t.Errorf("%s was %v, and is %v", field, before[field], after[field])
			}
		}
		if want := []any{hopAt(hop, 3), hopAt("10.0.0.254", 9)}; !reflect.DeepEqual(after["next_hops"], want) {
			t.Errorf("the next hops are %v, want %v", after["next_hops"], want)
		}
	}
	g.readdress("10.0.0.2")
	wantRepair("10.0.0.2")
	// A second hop at the same distance would take half of the traffic.
	g.edit(nodesRoute, func(route map[string]any) {
		route["next_hops"] = append(route["next_hops"].([]any), hopAt("10.0.0.77", 3))
	})
	wantRepair("10.0.0.2")
	g.edit(nodesRoute, func(route map[string]any) { route["network"] = "10.9.0.0/24" })
	wantRepair("10.0.0.2")
}

func TestARouteThatSomeoneTakesOverIsLeft(t *testing.T) {
	g := newGateway(t, "blue")
	g.pass()
	g.readdress("10.0.0.2")
	repair := g.plan().Changes
	g.node.CIDRs = nil
	removal := g.plan().Changes
	g.edit(nodesRoute, func(route map[string]any) { delete(route, "tags") })
	before := g.NSX.Get(nodesRoute)
	for _, changes := range [][]cloud.RouteChange{repair, removal} {
		if err := g.apply(changes); err == nil || cloud.AsError(err).Failure != cloud.Conflict {
			t.Errorf("got %v, want a conflict", err)
		}
	}
	if after := g.NSX.Get(nodesRoute); !reflect.DeepEqual(before, after) {
		t.Errorf("the route was %v, and is %v", before, after)
	}
}

func TestANodeThatRegistersAgain(t *testing.T) {
	g := newGateway(t, "blue")
	g.pass()
	g.node.UID = "again"
	g.wantSettled(plan.RoutesPresent, "")
	g.readdress("10.0.0.2")
	g.pass()
	g.wantPaths(staticRoutes + "again_10.244.1.0_24")
}

func TestWhichRoutesAreSwept(t *testing.T) {
	for cluster, left := range map[string][]string{
		"blue":          {"cluster-tag-alone", "default", "green", "outside"},
		sim.ClusterName: {"blue", "cluster-tag-alone", "default", "green", "outside"},
	} {
		t.Run(cluster, func(t *testing.T) {
			g := newGateway(t, cluster)
			g.node.CIDRs = nil
			for id, route := range map[string]map[string]any{
				"blue":              {"network": "10.244.2.0/24", "tags": routeTags("blue", "gone")},
				"green":             {"network": "10.244.3.0/24", "tags": routeTags("green", "blue")},
				"default":           {"network": "10.244.4.0/24", "tags": routeTags(sim.ClusterName, "theirs")},
				"cluster-tag-alone": {"network": "10.244.5.0/24", "tags": routeTags(cluster, "")[:1]},
				"outside":           {"network": "10.245.0.0/24", "tags": routeTags(cluster, "theirs")},
			} {
				route["next_hops"] = []any{hopAt("10.0.0.9", 1)}
				bedtest.Check(t, g.NSX.Put(staticRoutes+id, route))
			}
			g.pass()
			for i := range left {
				left[i] = staticRoutes + left[i]
			}
			g.wantPaths(left...)
		})
	}
}

// Without routes elsewhere, either failure would mean a cluster that needs none.
func TestAGatewayThatCannotBeListedHoldsNodes(t *testing.T) {
	g := newGateway(t, sim.ClusterName)
	if tables, err := g.router.ListRoutes(t.Context()); err != nil || len(tables) != 1 || len(tables[0].Routes) > 0 {
		t.Fatalf("an empty gateway gives %v, %v", tables, err)
	}
	wantHeld := func(isMissing bool, inCause string) {
		t.Helper()
		_, err := g.router.ListRoutes(t.Context())
		if err == nil || errors.Is(err, cloud.ErrNoRouteTable) != isMissing {
			t.Fatalf("got %v, want an error with missing=%v", err, isMissing)
		}
		unlisted := routeplan.AfterFailedList(routeplan.FailedList{Err: err, SawInstanceBefore: true, SawInstanceAfter: true})
		if problem := unlisted.Fallback.Problem; unlisted.Standing != routeplan.Failing || !strings.Contains(problem.Cause, inCause) {
			t.Errorf("got %+v, want Nodes held for %q", unlisted, inCause)
		}
	}
	remove := g.Faults().Inject(sim.Rule{Fault: sim.Forbid})
	wantHeld(false, "denied")
	remove()
	bedtest.Check(t, g.NSX.Delete(nsxsim.GatewayPath))
	wantHeld(true, "no tier-1 gateway \""+nsxsim.GatewayPath)
}
