package vsphere_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/vmware/govmomi/vim25/mo"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/nsxsim"
	"berth.internal/berth/internal/lab/sim/vcsim"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

func TestRoutesInDiffAndExplain(t *testing.T) {
	cluster := bedtest.Cluster(t, testbed.Options{})
	vc := bedtest.Cloud(t, startWithGateway).(*vcsim.WithNSX)
	berth := bedtest.Berth(t, cluster, "vsphere", vc)
	const clusterCIDR = "--cluster-cidr=10.244.0.0/16"
	want := func(command, has, lacks string) (exitCode int) {
		t.Helper()
		r := bedtest.Run(t, berth, append(strings.Fields(command+" "+clusterCIDR), berth.CloudFlags()...)...)
		if text := strings.Join(strings.Fields(r.Stdout+r.Stderr), " "); !strings.Contains(text, has) || strings.Contains(text, lacks) {
			t.Errorf("%s: want %q and no %q in\n%s%s", command, has, lacks, r.Stdout, r.Stderr)
		}
		return r.ExitCode
	}

	first := bedtest.Register(t, cluster, bedtest.Add(t, vc, sim.NumberedMachine(0)), withPodRange("10.244.0.0/24"))
	want("diff", "add a route for 10.244.0.0/24 via "+sim.NumberedMachine(0).NICs[0].Addrs[0].Addr().String(), "RouteFailed")
	manager := bedtest.Manager(t, berth, clusterCIDR)
	bedtest.AwaitNode(t, cluster, first.Name, isRouted)
	manager.Stop()

	// Another cluster has the default name too. Its first VM has no VMware Tools, and its second
	// shows nothing of its Node but the address.
	othersRoute := func(i int) sim.Identity {
		owner := bedtest.Add(t, vc, sim.NumberedMachine(10+i))
		podRange := netip.MustParsePrefix(fmt.Sprintf("10.244.%d.0/24", i))
		bedtest.Check(t, vc.PutRoute(sim.RouteSpec{CIDR: podRange, To: owner, NodeUID: "stranger"}))
		return owner
	}
	bedtest.Check(t, vc.Edit(othersRoute(1), func(vm *mo.VirtualMachine) {
		vm.Name, vm.Guest.HostName, vm.Guest.Net = vm.Guest.HostName, "", nil
	}))
	bedtest.Check(t, vc.Edit(othersRoute(2), func(vm *mo.VirtualMachine) { vm.Name, vm.Guest.HostName = "renamed", "renamed" }))
	if code := want("diff", "", "remove the route"); code != 0 {
		t.Errorf("diff exits with %d", code)
	}

	// More routes are newer than the Node's than one list asks about.
	for i := range 110 {
		route := map[string]any{"network": fmt.Sprintf("10.1.%d.0/24", i), "next_hops": []any{hopAt("10.0.0.9", 1)}}
		bedtest.Check(t, vc.NSX.Put(fmt.Sprint(staticRoutes, "other-", i), route))
	}
	vc.NSX.SetRealization(func(string) string { return nsxsim.Unrealized })
	if code := want("diff", "NSX has not realised the route", "does not say"); code == 0 {
		t.Error("diff finds no difference")
	}
	for i := range 110 {
		bedtest.Check(t, vc.NSX.Delete(fmt.Sprint(staticRoutes, "other-", i)))
	}
	vc.NSX.SetRealization(func(string) string { return "UNAVAILABLE" })
	want("explain "+first.Name, "the cloud does not say", "RouteFailed")
	vc.NSX.SetRealization(nil)

	bedtest.Check(t, vc.SetState(othersRoute(3), sim.Terminated))
	heir := bedtest.Register(t, cluster, bedtest.Add(t, vc, sim.NumberedMachine(3)), withPodRange("10.244.3.0/24"))
	bedtest.Register(t, cluster, bedtest.Add(t, vc, sim.NumberedMachine(4)), withPodRange("10.244.4.0/24"))
	want("explain -o json "+heir.Name, "move the route for 10.244.3.0/24", "10.244.4.0/24")
}
