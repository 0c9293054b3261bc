package gcebalancers

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	compute "google.golang.org/api/compute/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.internal/berth/internal/cloud/gce/balancers/model"
	"berth.internal/berth/internal/finding"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/gcesim"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

func (r *rig) clusterID() string {
	r.Helper()
	stored, err := r.cluster.Client.CoreV1().ConfigMaps(model.IDNamespace).Get(r.Context(), model.IDName, metav1.GetOptions{})
	r.check(err)
	return stored.Data["uid"]
}

func (r *rig) groupPath(zone string) string {
	return r.cloud.Path(gcesim.InstanceGroups, zone+"/k8s-ig--"+r.clusterID())
}

func instances(ids ...sim.Identity) compute.InstanceGroupsAddInstancesRequest {
	var request compute.InstanceGroupsAddInstancesRequest
	for _, id := range ids {
		request.Instances = append(request.Instances, &compute.InstanceReference{Instance: gcesim.InstanceLink(id)})
	}
	return request
}

// balanceElsewhere puts a machine in a group that someone else's load balancer uses.
func (r *rig) balanceElsewhere(id sim.Identity, zone string) {
	name := "theirs-" + id.NodeName
	r.check(r.cloud.Put(r.cloud.Path(gcesim.InstanceGroups, zone+"/"+name), compute.InstanceGroup{}))
	r.check(r.cloud.Do(r.cloud.Path(gcesim.InstanceGroups, zone+"/"+name), "addInstances", instances(id)))
	r.balanceOver(name, zone+"/"+name)
}

// balanceOver makes someone else's backend service for a group.
func (r *rig) balanceOver(name, group string) {
	r.check(r.cloud.Put(r.cloud.Path(gcesim.HealthChecks, name), compute.HealthCheck{Type: "TCP", TcpHealthCheck: &compute.TCPHealthCheck{Port: 6443}}))
	r.check(r.cloud.Put(r.cloud.Path(gcesim.BackendServices, name), compute.BackendService{
		LoadBalancingScheme: "INTERNAL", Protocol: "TCP",
		HealthChecks: []string{r.cloud.Link(gcesim.HealthChecks, name)},
		Backends:     []*compute.Backend{{Group: r.cloud.Link(gcesim.InstanceGroups, group)}},
	}))
}

func TestMembers(t *testing.T) {
	r := newRig(t)
	const zone, newZone = gcesim.Zone, "us-east1-d"
	r.check(r.cloud.AddSubnet(gcesim.Region, "other", netip.MustParsePrefix("10.9.0.0/24")))

	// cloud-provider-gcp#313. The machine in the other subnet sorts first among its zone's.
	stray, err := r.cloud.AddIn(gcesim.Project, zone, sim.Machine{Name: "a-stray", NICs: sim.NumberedMachine(2).NICs})
	r.check(err)
	r.check(r.cloud.SetSubnet(stray, "other"))
	taken := r.machine(3, newZone)
	r.balanceElsewhere(taken, newZone)
	// kubernetes#84324
	long := r.machine(4, zone)
	long.NodeName += ".c.demo.internal"
	for _, id := range []sim.Identity{stray, taken, long} {
		bedtest.Register(t, r.cluster, id)
	}
	r.start()

	r.nodes = providerIDs(r.machines[0], r.machines[1], long)
	internal := []*balancer{r.serve("internal", asInternal), r.serve("sharing", asInternal, asSharing)}
	internal[0].awaitWarning(finding.BackendSkipped, "a-stray", "subnet")
	internal[0].awaitWarning(finding.BackendSkipped, taken.NodeName, "load-balanced")
	r.nodes = providerIDs(r.machines[0], r.machines[1], long, stray, taken)
	external := []*balancer{r.serve("external"), r.serve("local", asLocal)}
	r.cloud.TakeWrites()
	r.awaitSweeps()
	r.wantNoWrites()

	// kubernetes#69362
	r.check(r.cloud.Recreate(r.machines[0]))
	internal[0].awaitMembers(providerIDs(r.machines[0], r.machines[1], long))

	r.cloud.SetAnswering(func(providerID string, _ int32) bool { return providerID != long.ProviderID })
	for _, name := range []string{"internal", "external"} {
		report := bedtest.Run(t, r.berth, append([]string{"explain", "service/" + name}, r.berth.CloudFlags()...)...)
		isSick := func(line string) bool { return hasAll(line, []string{long.NodeName, "UNHEALTHY"}) }
		if !slices.ContainsFunc(strings.Split(report.Stdout, "\n"), isSick) {
			t.Errorf("explain does not name the unhealthy member:\n%s%s", report.Stdout, report.Stderr)
		}
	}
	r.cloud.SetAnswering(nil)

	// kubernetes#39423: all Nodes give way to others, in another zone.
	r.check(r.cloud.Do(r.groupPath(zone), "setNamedPorts", map[string]any{"namedPorts": []compute.NamedPort{{Name: "port30080", Port: 30080}}}))
	r.balanceOver("ingress", zone+"/k8s-ig--"+r.clusterID())
	fresh := []sim.Identity{r.machine(5, newZone), r.machine(6, newZone)}
	for _, id := range fresh {
		bedtest.Register(t, r.cluster, id)
	}
	for _, id := range append([]sim.Identity{stray, taken, long}, r.machines...) {
		r.check(r.cluster.Client.CoreV1().Nodes().Delete(t.Context(), id.NodeName, metav1.DeleteOptions{}))
	}
	for _, b := range slices.Concat(internal, external) {
		b.awaitMembers(providerIDs(fresh...))
	}

	// The group that ingress-gce uses stays, with its ports, though the role cannot see who uses it.
	r.cloud.Deny(gcesim.Project, "compute.regionBackendServices.list")
	r.deleteAll(slices.Concat(internal, external)...)
	for _, line := range r.resources("k8s-") {
		if !strings.Contains(line, "ingress") && !strings.HasPrefix(line, "instance group "+zone) {
			t.Errorf("the cloud still has %s", line)
		}
	}
	r.awaitResource("instance group "+zone, "port30080")
}

func TestTagsAndCosts(t *testing.T) {
	r := newRig(t)
	r.dropKey("node-tags")
	r.check(r.cloud.SetTags(r.machines[0], "n", "node", "web"))
	r.check(r.cloud.SetTags(r.machines[1]))
	manager := r.start()
	// A Service that comes between the two Nodes gets its firewall for the first alone.
	for _, id := range r.machines {
		bedtest.AwaitNode(t, r.cluster, id.NodeName, testbed.Initialized)
	}

	// cluster-api-provider-gcp#304
	first := r.create("first")
	first.awaitProblem(finding.LoadBalancerFailed, r.machines[1].NodeName, "node-tags")
	r.wantNoWrites()
	manager.Kill()
	r.check(r.cloud.SetTags(r.machines[1], "node"))
	manager = r.start()

	const services = 20
	balancers := []*balancer{first}
	for n := 1; n < services; n++ {
		balancers = append(balancers, r.create(fmt.Sprint("s", n), with(model.AnnotationType, []string{"External", "Internal"}[n%2])))
	}
	for _, b := range balancers {
		b.awaitServing()
	}
	r.awaitResource("k8s-fw-"+first.name, "targetTags = node")
	manager.Kill()

	// kubernetes#96513. Upstream makes more than 15 calls a Service.
	r.cloud.TakeWrites()
	r.cloud.Faults().ResetCalls()
	r.start("--load-balancer-reconciliation-period=1h")
	last := r.serve("last")
	balancers = append(balancers, last)
	for _, write := range r.cloud.TakeWrites() {
		if !strings.Contains(write, last.name) {
			t.Errorf("the restart wrote %s", write)
		}
	}
	if gets := r.cloud.Faults().Count(func(call sim.Call) bool { return call.Balancer && strings.HasSuffix(call.Op, ".get") }); gets > 1 {
		t.Errorf("the restart made %d gets beside its lists: %v", gets, r.cloud.Faults().Calls())
	}

	join := func(m sim.Machine, tag string) {
		id, err := r.cloud.AddIn(gcesim.Project, gcesim.Zone, m)
		r.check(err)
		r.check(r.cloud.SetTags(id, tag))
		bedtest.Register(t, r.cluster, id)
		r.machines = append(r.machines, id)
		for _, b := range balancers {
			b.awaitMembers(providerIDs(r.machines...))
		}
	}
	// The first to join waits out the restart's own reads.
	join(sim.NumberedMachine(2), "node")
	r.cloud.TakeWrites()
	r.cloud.Faults().ResetCalls()
	join(sim.NumberedMachine(3), "node")
	const pools, groups = services/2 + 1, 1
	writes := r.cloud.TakeWrites()
	others := r.cloud.Faults().Count(func(call sim.Call) bool { return !call.Write && !strings.HasSuffix(call.Op, "Operations.wait") })
	if len(writes) != pools+groups || others > 10 {
		t.Errorf("a joining Node cost %d writes and %d other calls: %v", len(writes), others, r.cloud.Faults().Calls())
	}

	// Upstream would leave this one behind the firewalls.
	join(sim.Machine{Name: "gpu-1", NICs: sim.NumberedMachine(4).NICs}, "gpu")
}

func TestAZonesOutageCostsOnlyThatZone(t *testing.T) {
	r := newRig(t, func(s *gcesim.Server) { s.SetNetworkMode(gcesim.AutoMode) })
	r.start()
	b := r.serve("internal", asInternal)
	r.cloud.TakeWrites()
	end := r.cloud.DisruptZone(r.machines[1])
	r.awaitSweeps()
	r.wantNoWrites()

	id := r.machine(2, gcesim.Zone)
	bedtest.Register(t, r.cluster, id)
	r.awaitResource("instance group", "members", id.NodeName)
	bedtest.AwaitAddress(t, r.cluster, r.create("external").service)
	end()
	b.awaitMembers(providerIDs(r.machines[0], r.machines[1], id))
}
