package nsxbalancers

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.internal/berth/internal/finding"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/nsxsim"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

// TestNothingLeaks has the faults of upstream's that come from a failed call. A fault hits every
// Service, so the cases run in turn.
func TestNothingLeaks(t *testing.T) {
	r := newRig(t)
	r.cloud.SetPageSize(3)
	r.start()
	faults := r.cloud.Faults()

	r.step("Services that come and go have one allocation each", func(r *rig) {
		defer faults.Inject(sim.Rule{Fault: sim.ServerError, Match: is("realized-entities.list"), Times: 4})()
		var all []*balancer
		for i := range 6 {
			b := r.create(fmt.Sprint("churn", i))
			if i%2 == 0 {
				r.check(r.cluster.DeleteService(r.Context(), b.name))
				defer b.awaitGone()
			} else {
				all = append(all, b)
			}
		}
		for _, b := range all {
			b.awaitServing().only(ipPools)
		}
		for _, b := range all {
			r.check(r.cluster.DeleteService(r.Context(), b.name))
			defer b.awaitGone()
		}
	})

	r.step("the load balancer service goes with the last Service, and comes back", func(r *rig) {
		if left := r.nsx.BalancerResources(); len(left) > 0 {
			r.Fatalf("NSX still has %v", left)
		}
		b := r.serve("again")

		for _, op := range []string{"lb-virtual-servers.delete", "lb-pools.list"} {
			defer faults.Inject(sim.Rule{Fault: sim.ServerError, Match: is(op), Times: 1})()
		}
		// The address must outlast a delete and a list that fail, and all else that the Service has.
		r.nsx.AfterBalancerWrite(func(call sim.Call) {
			if len(b.paths(ipPools)) == 0 && len(b.paths("/")) > 0 {
				r.Errorf("after %s the address is released, and NSX has %q", call.Op, b.paths("/"))
			}
		})
		defer r.nsx.AfterBalancerWrite(nil)
		b.delete()
	})

	r.step("a Service whose virtual server was never made", func(r *rig) {
		defer faults.Inject(sim.Rule{Fault: sim.Forbid, Match: is("lb-virtual-servers.put")})()
		b := r.create("half")
		b.awaitProblem(finding.LoadBalancerFailed, "create the virtual server TCP/80")
		b.only(ipPools)
		b.only(pools)
		b.delete()
		if left := r.nsx.BalancerResources(); len(left) > 0 {
			r.Errorf("NSX still has %v", left)
		}
	})
}

func TestOthersObjectsStay(t *testing.T) {
	r := newRig(t)
	const theirs = services + "theirs"
	r.check(r.nsx.Put(theirs, map[string]any{"connectivity_path": nsxsim.GatewayPath, "size": "SMALL"}))
	manager := r.start("--load-balancer-reconciliation-period=0")
	b := r.serve("web", testbed.WithPorts(80, 81), testbed.WithAnnotation("loadbalancer.vmware.io/class", nsxsim.InternalClass))

	r.step("a joining Node costs a write for each port", func(r *rig) {
		r.cloud.Faults().ResetCalls()
		b.join(2)
		b.awaitServing()
		calls := r.cloud.Faults().Count(func(call sim.Call) bool { return call.Balancer })
		if writes := r.cloud.Faults().Count(is("lb-pools.put")); calls != 2 || writes != 2 {
			r.Errorf("want two writes and nothing else, got %v", r.cloud.Faults().Calls())
		}
	})

	r.step("what an operator has set since the last read outlasts a write", func(r *rig) {
		path := b.paths(pools)[0]
		pool := r.nsx.Get(path)
		pool["algorithm"] = "WEIGHTED_ROUND_ROBIN"
		pool["members"].([]any)[0].(map[string]any)["weight"] = 7
		r.check(r.nsx.Put(path, pool))
		b.join(3)
		b.awaitServing()
		if stored := fmt.Sprint(r.nsx.Get(path)); !strings.Contains(stored, "WEIGHTED_ROUND_ROBIN") || !strings.Contains(stored, "weight:7") {
			r.Errorf("the pool is %s", stored)
		}
	})

	r.step("an allocation is found in a pool that nothing names any more", func(r *rig) {
		manager.Kill()
		for _, path := range b.paths(servers) {
			r.check(r.nsx.Delete(path))
		}
		r.check(r.cluster.DeleteService(r.Context(), b.name))
		config := strings.ReplaceAll(string(r.cloud.Config()), nsxsim.InternalPoolName, nsxsim.DefaultPoolName)
		var err error
		r.berth.CloudConfig, err = r.cluster.WriteFile("one-pool", []byte(config))
		r.check(err)
		r.start()
		b.awaitGone()
	})

	if r.nsx.Get(theirs) == nil {
		t.Error("someone else's load balancer service went with the last virtual server")
	}
}

// TestTwoClustersOfOneName has each manager find balancers for which it knows no Service. Upstream's sweep
// deletes those, whether they are another cluster's or newer than its list of Services.
func TestTwoClustersOfOneName(t *testing.T) {
	first := newRig(t)
	second := newCluster(t, first.cloud, 10)
	manager := first.start()
	web := first.serve("web")
	second.start()
	own := second.serve("own")

	namesake := second.create("web")
	namesake.awaitProblem(finding.LoadBalancerFailed, "not made for this Service")
	if service := namesake.get(); testbed.HasFinalizer(service) || len(namesake.paths("/")) > 0 {
		t.Errorf("berth has begun on %s", testbed.DescribeService(service))
	}
	namesake.delete()

	late := first.serve("late")
	first.awaitCalls("lb-pools.list", 6)
	result := second.run("explain")
	if report := result.Stdout; !strings.Contains(report, "cluster:kubernetes:default/web") || strings.Contains(report, "cluster:kubernetes:default/own") {
		t.Errorf("want the other cluster's balancers as orphans, got:\n%s%s", report, result.Stderr)
	}
	own.delete()
	first.check(web.serves())
	first.check(late.serves())

	// The second cluster replaces the first, and its Service takes the balancer over as the finding says.
	manager.Kill()
	heir := second.create("web")
	heir.awaitProblem(finding.LoadBalancerFailed, `{"ip":"`+web.address+`"}`)
	heir.address = web.address
	heir.setStatus(`[{"ip":"` + web.address + `"}]`)
	heir.awaitServing()
	if made := heir.paths("/"); len(made) > 0 {
		t.Errorf("the takeover has made %q", made)
	}

	// With no Node and no status, only what berth has seen shows whose the objects are.
	for _, name := range []string{"node-10", "node-11"} {
		second.check(second.cluster.Client.CoreV1().Nodes().Delete(t.Context(), name, metav1.DeleteOptions{}))
	}
	heir.edit(testbed.WithType(v1.ServiceTypeClusterIP))
	bedtest.AwaitService(t, second.cluster, heir.name, func(s *v1.Service) bool { return !testbed.HasFinalizer(s) })
	if left := web.paths("/"); len(left) > 0 {
		t.Errorf("a change of type has left %q", left)
	}
}
