package vsphere_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/finding"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/nsxsim"
	"berth.internal/berth/internal/lab/sim/vcsim"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

func withPodRange(podRange string) testbed.NodeOption {
	return func(n *corev1.Node) { n.Spec.PodCIDR, n.Spec.PodCIDRs = podRange, []string{podRange} }
}

func isRouted(n *corev1.Node) bool {
	return testbed.Condition(n, corev1.NodeNetworkUnavailable).Status == corev1.ConditionFalse
}

func routeFails(inMessage string) func(*corev1.Node) bool {
	return func(n *corev1.Node) bool {
		problem := testbed.Condition(n, finding.ConditionType)
		return problem.Reason == string(finding.RouteFailed) && strings.Contains(problem.Message, inMessage)
	}
}

func TestRoutesThroughTheBinary(t *testing.T) {
	cluster := bedtest.Cluster(t, testbed.Options{})
	history := bedtest.History(t, cluster)
	vc := bedtest.Cloud(t, startWithGateway).(*vcsim.WithNSX)
	berth := bedtest.Berth(t, cluster, "vsphere", vc)
	const clusterCIDR = "--cluster-cidr=10.244.0.0/16"
	routeOf := func(n *corev1.Node) string {
		return staticRoutes + string(n.UID) + "_" + strings.ReplaceAll(n.Spec.PodCIDR, "/", "_")
	}
	awaitHop := func(n *corev1.Node, want string) {
		t.Helper()
		bedtest.Eventually(t, func() error {
			if route := vc.NSX.Get(routeOf(n)); !strings.Contains(fmt.Sprint(route["next_hops"]), "ip_address:"+want+"]") {
				return fmt.Errorf("the route is %v, want one via %s", route, want)
			}
			return nil
		})
	}

	// The kubelet asks for the VM's second address, and NSX cannot realise the route.
	spec := sim.NumberedMachine(0)
	firstAddress := spec.NICs[0].Addrs[0]
	spec.NICs = append(spec.NICs, sim.NIC{Addrs: []netip.Prefix{netip.MustParsePrefix("192.168.5.5/24")}})
	first := bedtest.Register(t, cluster, bedtest.Add(t, vc, spec), withPodRange("10.244.0.0/24"), testbed.WithNodeIP("192.168.5.5"))
	vc.NSX.SetRealization(func(string) string { return nsxsim.Failed })
	manager := bedtest.Manager(t, berth, clusterCIDR)
	bedtest.AwaitNode(t, cluster, first.Name, routeFails("The enforcement point did not accept the configuration"))
	awaitHop(first, "192.168.5.5")
	bedtest.Check(t, history.Sync(t.Context()))
	if slices.ContainsFunc(history.Of(first.Name), func(v testbed.Version) bool { return isRouted(v.Node) }) {
		t.Error("the Node was up before its route was realised")
	}
	vc.NSX.SetRealization(nil)
	bedtest.AwaitNode(t, cluster, first.Name, isRouted)
	if writes := vc.Faults().Count(func(c sim.Call) bool { return c.Write && !c.Auth }); writes != 1 {
		t.Errorf("one route cost %d writes", writes)
	}

	// While no manager runs, two Nodes get ranges that have routes under the same cluster name.
	// One of those leads to a machine that is gone.
	manager.Stop()
	joinAfter := func(i int, earlier sim.State) *corev1.Node {
		podRange := fmt.Sprintf("10.244.%d.0/24", i)
		owner := bedtest.Add(t, vc, sim.NumberedMachine(10+i))
		bedtest.Check(t, vc.PutRoute(sim.RouteSpec{CIDR: netip.MustParsePrefix(podRange), To: owner, NodeUID: "stranger"}))
		bedtest.Check(t, vc.SetState(owner, earlier))
		return bedtest.Register(t, cluster, bedtest.Add(t, vc, sim.NumberedMachine(i)), withPodRange(podRange))
	}
	blocked := joinAfter(1, sim.Running)
	heir := joinAfter(2, sim.Terminated)
	bedtest.Check(t, history.Sync(t.Context()))
	versions := len(history.Of(first.Name))
	removeFault := vc.Faults().Inject(sim.Rule{Fault: sim.ServerError, Match: readsRealization})
	bedtest.Manager(t, berth, clusterCIDR, "--node-status-update-frequency=1s")
	bedtest.AwaitNode(t, cluster, blocked.Name, routeFails("may serve another cluster"))
	bedtest.AwaitNode(t, cluster, heir.Name, routeFails("cannot tell whether NSX has realised"))
	removeFault()
	bedtest.AwaitNode(t, cluster, heir.Name, isRouted)
	want := []string{routeOf(first), routeOf(heir), staticRoutes + "stranger_10.244.1.0_24"}
	if got := vc.NSX.Paths(staticRoutes); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("the gateway has %v, want %v", got, want)
	}

	// The route follows the Node's address.
	bedtest.Check(t, cluster.UpdateNode(t.Context(), first.Name, testbed.WithNodeIP(firstAddress.Addr().String())))
	awaitHop(first, firstAddress.Addr().String())
	bedtest.Check(t, history.Sync(t.Context()))
	for _, v := range history.Of(first.Name)[versions:] {
		if !isRouted(v.Node) {
			t.Errorf("a running Node's network was taken down: %s", testbed.Describe(v.Node))
		}
	}
}
