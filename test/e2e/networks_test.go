package e2e

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.internal/berth/internal/finding"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/armsim"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/plan"
)

var routedClouds = []string{"aws", "azure", "gce"}

func (r *rig) router() sim.Router { return r.cloud.(sim.Router) }

func (r *rig) awaitRoutes(want int) {
	r.Helper()
	r.eventually(func() error {
		return unless(len(r.router().Routes()) == want, "want %d routes: %v", want, r.router().Routes())
	})
}

// neverOpenEarly wants one of the two taints on every version until the network is up.
func (r *rig) neverOpenEarly(id sim.Identity) {
	r.Helper()
	for _, n := range r.versions(id) {
		if networkUp(n) {
			return
		}
		if testbed.Initialized(n) && !testbed.HasTaint(n, v1.TaintNodeNetworkUnavailable) {
			r.Errorf("a version has neither taint: %s", testbed.Describe(n))
		}
	}
}

func TestRoutesFollowNodes(t *testing.T) {
	onClouds(t, routedClouds, func(r *rig) {
		// With the full pass an hour away, only Node events can drive these.
		r.awaitLog(r.start(clusterCIDR, "--route-reconciliation-period=1h"), "Controllers are running")
		first, second := r.join(withPodCIDRs("10.244.0.0/24", "fd00:244::/64")), r.join()
		r.await(first, networkUp)
		r.awaitRoutes(2)
		r.await(second, testbed.Initialized)
		r.check(r.cluster.UpdateNode(r.Context(), second.NodeName, withPodCIDRs("10.244.1.0/24")))
		r.await(second, networkUp)
		r.neverOpenEarly(first)
		r.neverOpenEarly(second)
		if writes := r.writes(); writes != 6 {
			r.Errorf("%d writes, want three a Node", writes)
		}
		r.delete(first)
		r.awaitRoutes(1)

		r.router().SetRouteQuota(1)
		full, quiet := r.join(withPodCIDRs("10.244.2.0/24")), r.join(withPodCIDRs("10.244.3.0/24"), calicoIsUp)
		if n := r.await(full, hasProblem(finding.RouteFailed)); networkUp(n) {
			r.Errorf("a Node without its route is up: %s", testbed.Describe(n))
		}
		if n := r.await(quiet, hasProblem(finding.RouteFailed)); testbed.Condition(n, v1.NodeNetworkUnavailable).Reason != "CalicoIsUp" {
			r.Errorf("the CNI's condition was overwritten: %s", testbed.Describe(n))
		}
		r.router().SetRouteQuota(0)
		r.await(full, func(n *v1.Node) bool { return solved(n) && networkUp(n) })
		r.await(quiet, solved)
	})
}

func TestADeniedRouteWriteIsAFinding(t *testing.T) {
	r := newRig(t, "aws")
	end := r.cloud.Faults().Inject(sim.Rule{Fault: sim.Forbid, Match: func(c sim.Call) bool { return c.Op == "CreateRoute" }})
	id := r.join(withPodCIDRs("10.244.0.0/24"))
	r.start(clusterCIDR, "--route-reconciliation-period=1s")
	r.mentions(problem(r.await(id, hasProblem(finding.RouteFailed))).Message, "ec2:CreateRoute")
	r.mentions(r.run(1, "diff", clusterCIDR), "add a route for 10.244.0.0/24")
	end()
	r.await(id, solved)
	r.awaitRoutes(1)
	r.router().DropRoute(netip.MustParsePrefix("10.244.0.0/24"))
	r.awaitRoutes(1)
}

func TestWithoutATableNoNodeIsHeld(t *testing.T) {
	r := newRig(t, "azure")
	r.check(r.cloud.(*armsim.Sim).SetTable(nil))
	end := r.cloud.Faults().Inject(sim.Rule{Fault: sim.ServerError, Match: isRouteRead})
	held := r.join()
	manager := r.start(clusterCIDR)
	r.await(held, testbed.Initialized)
	r.neverOpenEarly(held)
	end()
	r.await(held, networkUp)
	r.awaitLog(manager, "Routes are not managed")
	if n := r.await(r.join(), testbed.Initialized); testbed.Condition(n, v1.NodeNetworkUnavailable).Type != "" {
		t.Errorf("a Node is held for a table that does not exist: %s", testbed.Describe(n))
	}
}

func TestTurningRoutesOffReleasesNodes(t *testing.T) {
	r := newRig(t, "aws")
	id, manager := r.join(), r.start(clusterCIDR)
	r.await(id, testbed.Initialized)
	manager.Stop()
	r.start(clusterCIDR, "--configure-cloud-routes=false")
	r.await(id, networkUp)
}

func TestARoleWithoutRoutePermissionsHoldsNoNode(t *testing.T) {
	r := newRig(t, "aws")
	r.cloud.Faults().Inject(sim.Rule{Fault: sim.Throttle, Match: isRouteRead, Times: 2})
	r.cloud.Faults().Inject(sim.Rule{Fault: sim.Forbid, Match: isRouteRead})
	id := r.join()
	r.start(clusterCIDR)
	r.await(id, func(n *v1.Node) bool {
		return testbed.Initialized(n) && testbed.Condition(n, v1.NodeNetworkUnavailable).Status != v1.ConditionTrue
	})
	r.mentions(r.run(0, "diff", clusterCIDR), "Routes would not be managed", "ec2:DescribeRouteTables")
}

func TestTheWrongAccountReleasesNoNode(t *testing.T) {
	r := newRig(t, "aws")
	r.join(withoutTaints, withPodCIDRs("10.244.1.0/24"), testbed.WithCondition(v1.NodeNetworkUnavailable, v1.ConditionFalse, plan.ReasonRouteCreated))
	r.cloud.Faults().Inject(sim.Rule{Fault: sim.WrongAccount, Match: isRouteRead})
	id := r.join(withPodCIDRs("10.244.0.0/24"))
	r.start(clusterCIDR)
	if n := r.await(id, hasProblem(finding.RouteFailed)); networkUp(n) {
		t.Error(testbed.Describe(n))
	}
	r.neverOpenEarly(id)
}

func TestLateCredentialsOpenNoNodeBeforeItsRoute(t *testing.T) {
	onClouds(t, routedClouds, func(r *rig) {
		for i, fault := range []sim.Fault{sim.Deny, sim.Forbid, sim.WrongAccount} {
			// Logins work throughout, since a refused one starts a long pause.
			endLookups := r.cloud.Faults().Inject(sim.Rule{Fault: fault, Match: isLookup})
			endLists := r.cloud.Faults().Inject(sim.Rule{Fault: fault, Match: isRouteRead})
			id := r.join(withPodCIDRs(fmt.Sprintf("10.244.%d.0/24", i)))
			manager := r.start(clusterCIDR)
			r.await(id, func(n *v1.Node) bool { return problem(n).Status == v1.ConditionTrue })

			// Lists hang for now, so the instance is found before any table, and only what
			// the controller made of the refusal can hold the Node.
			endOutage := r.cloud.Faults().Inject(sim.Rule{Fault: sim.Hang, Match: isRouteRead})
			endLists()
			endLookups()
			r.await(id, testbed.Initialized)
			endOutage()
			r.await(id, func(n *v1.Node) bool { return networkUp(n) && solved(n) })
			r.neverOpenEarly(id)
			if reason := testbed.Condition(r.node(id), v1.NodeNetworkUnavailable).Reason; reason != plan.ReasonRouteCreated {
				r.Errorf("after %s the Node is up with %s", fault, reason)
			}

			// A Node that has its route would show the next manager that there is a table.
			manager.Stop()
			r.delete(id)
		}
	})
}

func TestLateCredentialsWithoutRoutesLeaveNoNodeHeld(t *testing.T) {
	r := newRig(t, "aws")
	end := r.cloud.Faults().Inject(sim.Rule{Fault: sim.Forbid, Match: isLookup})
	r.cloud.Faults().Inject(sim.Rule{Fault: sim.Forbid, Match: isRouteRead})
	id := r.join(withPodCIDRs("10.244.0.0/24"))
	r.start(clusterCIDR)
	r.await(id, hasProblem(finding.CloudDenied))
	end()
	r.await(id, func(n *v1.Node) bool {
		return solved(n) && testbed.Condition(n, v1.NodeNetworkUnavailable).Status != v1.ConditionTrue
	})
	if slices.ContainsFunc(r.versions(id), hasProblem(finding.RouteFailed)) {
		t.Error("a cluster without routes was told that one had failed")
	}
}

func TestTheFirstNodeOfAClusterWithoutRoutesIsNeverHeld(t *testing.T) {
	r := newRig(t, "azure")
	r.check(r.cloud.(*armsim.Sim).SetTable(nil))
	r.awaitLog(r.start(clusterCIDR), "Routes are not managed")
	if n := r.await(r.join(), testbed.Initialized); testbed.Condition(n, v1.NodeNetworkUnavailable).Type != "" {
		t.Errorf("the Node is held for a table that does not exist: %s", testbed.Describe(n))
	}
}

func TestDiffDoesNotReadRefusedCredentialsAsNoRoutes(t *testing.T) {
	r := newRig(t, "aws")
	r.join()
	r.cloud.Faults().Inject(sim.Rule{Fault: sim.Deny})
	out := r.run(1, "diff", clusterCIDR)
	if strings.Contains(out, "Routes would not be managed") || strings.Count(out, string(finding.CloudDenied)) != 1 {
		t.Errorf("want one finding, and no word of routes:\n%s", out)
	}
}

func TestManyNodesCostAzureFewTableWrites(t *testing.T) {
	const nodes = 500
	// The slower the Nodes get their ranges, the more batches they fall into.
	r := newLoneRig(t, "azure")
	r.router().SetRouteQuota(nodes)
	var ids []sim.Identity
	for range nodes {
		ids = append(ids, r.join())
	}
	// The table's own write takes most of the time on Azure, and gathers the next batch.
	r.cloud.Faults().SetLatency(time.Second)
	r.start("--cluster-cidr=10.244.0.0/14", "--allocate-node-cidrs")
	r.awaitRoutes(nodes)
	r.await(ids[nodes-1], networkUp)
	writes := r.cloud.Faults().Count(isCloudWrite)
	if t.Logf("%d table writes", writes); writes > 8 {
		t.Errorf("%d new Nodes cost %d table writes", nodes, writes)
	}
}

func TestAnExhaustedRangeRecovers(t *testing.T) {
	r := newRig(t, "gce")
	r.start("--cluster-cidr=10.244.0.0/23", "--allocate-node-cidrs", "--configure-cloud-routes=false")
	hasRange := func(n *v1.Node) bool { return len(n.Spec.PodCIDRs) == 1 }
	lingering := r.join(func(n *v1.Node) { n.Finalizers = []string{"example.com/drain"} })
	freed := r.await(lingering, hasRange).Spec.PodCIDR
	r.await(r.join(), hasRange)
	if writes := r.writes(); writes != 4 {
		t.Errorf("%d writes: the range did not go into the write that lifts the taint", writes)
	}
	r.delete(lingering)
	third := r.join()
	r.mentions(problem(r.await(third, hasProblem(finding.PodCIDRExhausted))).Message, "10.244.0.0/23", "holds 2")
	r.check(r.cluster.UpdateNode(t.Context(), lingering.NodeName, func(n *v1.Node) { n.Finalizers = nil }))
	if n := r.await(third, solved); n.Spec.PodCIDR != freed || n.Annotations[plan.AnnotationPodCIDRs] != "" {
		t.Errorf("want %s: %s", freed, testbed.Describe(n))
	}
}

func TestAzureMasksComeFromTags(t *testing.T) {
	r := newRig(t, "azure")
	id := r.register(r.machine(func(m *sim.Machine) { m.Pool = "big" }))
	r.check(r.cloud.(*armsim.Sim).SetTags("big", map[string]string{"kubernetesNodeCIDRMaskIPV4": "22", "kubernetesNodeCIDRMaskIPV6": "60"}))
	end := r.cloud.Faults().Inject(sim.Rule{Fault: sim.ServerError, Match: func(c sim.Call) bool { return c.Op == "VirtualMachineScaleSets.Get" }})
	r.start(clusterCIDR, "--allocate-node-cidrs", "--cidr-allocator-type=CloudAllocator")
	r.await(id, hasProblem(finding.PodCIDRMissing))
	end()
	if n := r.await(id, networkUp); !slices.Equal(n.Spec.PodCIDRs, []string{"10.244.0.0/22", "fd00:244::/60"}) {
		t.Error(testbed.Describe(n))
	}
}

func TestThePodGate(t *testing.T) {
	r := newRig(t, "aws")
	flags := []string{"--network-gate=pods", "--network-gate-pods=kube-system/app=cni"}
	r.runAs("gated", rule("", "nodes nodes/status", "list watch patch"))
	refused := r.start(flags...)
	if refused.Wait() != 2 {
		t.Error("a gate that may not read its pods was not refused")
	}
	r.mentions(refused.Log(), "may not list pods", "kube-system")
	r.grant("gated", rule("", "pods", "list watch"))

	worker, plane := r.join(), r.join(testbed.WithLabel("node-role.kubernetes.io/control-plane", ""))
	manager := r.start(flags...)
	r.await(worker, func(n *v1.Node) bool { return testbed.Initialized(n) && plan.IsGated(n) })
	if n := r.await(plane, testbed.Initialized); plan.IsGated(n) {
		t.Errorf("the control plane is gated: %s", testbed.Describe(n))
	}
	manager.Stop()
	r.setStatus(worker, func(n *v1.Node) {
		plan.Condition(n, v1.NodeNetworkUnavailable).LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Hour))
	})
	r.start(flags...)
	r.mentions(problem(r.await(worker, hasProblem(finding.NetworkNotReady))).Message, "app=cni", "toleration")

	pods := r.cluster.Client.CoreV1().Pods("kube-system")
	pod, err := pods.Create(t.Context(), newPod("cni", worker.NodeName), metav1.CreateOptions{})
	r.check(err)
	pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue, LastTransitionTime: metav1.Now()}}
	_, err = pods.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
	r.check(err)
	r.await(worker, func(n *v1.Node) bool { return networkUp(n) && solved(n) })
	r.neverOpenEarly(worker)
}

func newPod(app, node string) *v1.Pod {
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: fmt.Sprint(app, "-"), Labels: map[string]string{"app": app}},
		Spec:       v1.PodSpec{NodeName: node, Containers: []v1.Container{{Name: app, Image: "example.com/" + app}}},
	}
}
