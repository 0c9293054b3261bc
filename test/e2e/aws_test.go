package e2e

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/ec2sim"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

// newRealisticEC2Rig has EC2's rate limits, and its delays before instances and routes show.
func newRealisticEC2Rig(t *testing.T) (*rig, *ec2sim.Sim) {
	t.Parallel()
	cloud := bedtest.Cloud(t, func(o sim.Options) (sim.Cloud, error) { return ec2sim.Start(sim.Options{Dir: o.Dir}) })
	r := &rig{T: t, cloud: cloud}
	r.cluster = clusters.Cluster(t)
	r.history = bedtest.History(t, r.cluster)
	r.berth = bedtest.Berth(t, r.cluster, "aws", cloud)
	return r, cloud.(*ec2sim.Sim)
}

func TestFiftyP5InstancesComeUpWithTheirTopology(t *testing.T) {
	r, ec2 := newRealisticEC2Rig(t)
	var ids []sim.Identity
	for range 50 {
		id := r.machine()
		r.check(ec2.Edit(id, func(i *ec2sim.Instance) {
			i.InstanceType = "p5.48xlarge"
			i.NetworkNodes = []string{"nn-1", "nn-2", id.NodeName}
		}))
		ids = append(ids, r.register(id))
	}
	r.start()
	for _, id := range ids {
		node := r.await(id, testbed.Initialized)
		if node.Labels["topology.k8s.aws/network-node-layer-3"] != id.NodeName {
			t.Errorf("%s came up with the labels %v", node.Name, node.Labels)
		}
	}
}

func TestNodesComeUpWithRoutesWhileAnotherZoneIsDisrupted(t *testing.T) {
	r, ec2 := newRealisticEC2Rig(t)
	var healthy, disrupted []sim.Identity
	for n := range 15 {
		id := r.join(withPodCIDRs(fmt.Sprintf("10.244.%d.0/24", n)))
		// The simulator deals its machines over three zones in turn.
		if n%3 == 0 {
			disrupted = append(disrupted, id)
		} else {
			healthy = append(healthy, id)
		}
	}
	isUp := func(n *v1.Node) bool { return testbed.Initialized(n) && networkUp(n) }

	end := ec2.DisruptZone(disrupted[0])
	r.start(clusterCIDR)
	for _, id := range healthy {
		r.await(id, isUp)
	}
	end()
	for _, id := range disrupted {
		r.await(id, isUp)
	}
}
