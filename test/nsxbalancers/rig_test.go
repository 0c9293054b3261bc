// Package nsxbalancers runs the real binary against what is particular to NSX's load balancers:
// the faults of upstream's manager, late and failed realisation, and clusters that share a name.
package nsxbalancers

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.internal/berth/internal/finding"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/nsxsim"
	"berth.internal/berth/internal/lab/sim/vcsim"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

// The collections, as prefixes of paths.
const (
	ipPools  = "/infra/ip-pools/"
	services = "/infra/lb-services/"
	servers  = "/infra/lb-virtual-servers/"
	pools    = "/infra/lb-pools/"
)

func TestMain(m *testing.M) { bedtest.Main(m) }

// rig is a cluster of two Nodes.
type rig struct {
	*testing.T
	cloud   *vcsim.WithNSX
	nsx     *nsxsim.Manager
	cluster *testbed.Cluster
	berth   *testbed.Berth
	// nodes holds the providerIDs, sorted.
	nodes []string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	cloud := bedtest.Cloud(t, func(o sim.Options) (sim.Cloud, error) {
		o.NSX = true
		return vcsim.Start(o)
	})
	return newCluster(t, cloud.(*vcsim.WithNSX), 0)
}

func newCluster(t *testing.T, cloud *vcsim.WithNSX, firstMachine int) *rig {
	r := &rig{T: t, cloud: cloud, nsx: cloud.NSX, cluster: bedtest.Cluster(t, testbed.Options{})}
	r.berth = bedtest.Berth(t, r.cluster, "vsphere", cloud)
	r.join(firstMachine)
	r.join(firstMachine + 1)
	return r
}

func (r *rig) join(machine int) sim.Identity {
	id := bedtest.Add(r.T, r.cloud, sim.NumberedMachine(machine))
	bedtest.Register(r.T, r.cluster, id)
	r.nodes = append(r.nodes, id.ProviderID)
	slices.Sort(r.nodes)
	return id
}

func (r *rig) start(flags ...string) *testbed.Process {
	usual := []string{"--configure-cloud-routes=false", "--load-balancer-reconciliation-period=2s"}
	return bedtest.Manager(r.T, r.berth, append(usual, flags...)...)
}

// run runs a command with the cloud's flags.
func (r *rig) run(args ...string) testbed.Result {
	return bedtest.Run(r.T, r.berth, slices.Concat(args, r.berth.CloudFlags(), []string{"--configure-cloud-routes=false"})...)
}

func (r *rig) step(name string, test func(*rig)) bool {
	return r.Run(name, func(t *testing.T) {
		own := *r
		own.T = t
		test(&own)
	})
}

// together runs cases side by side, each with Services of its own.
func (r *rig) together(cases map[string]func(*rig)) {
	var running sync.WaitGroup
	for name, test := range cases {
		running.Go(func() { r.step(name, test) })
	}
	running.Wait()
}

func (r *rig) check(err error) {
	r.Helper()
	bedtest.Check(r.T, err)
}

func (r *rig) eventually(check func() error) {
	r.Helper()
	bedtest.Eventually(r.T, check)
}

func is(op string) func(sim.Call) bool { return func(call sim.Call) bool { return call.Op == op } }

// awaitCalls waits until berth has made some more calls of one kind.
func (r *rig) awaitCalls(op string, more int) {
	r.Helper()
	before := r.cloud.Faults().Count(is(op))
	r.eventually(func() error {
		if n := r.cloud.Faults().Count(is(op)) - before; n < more {
			return fmt.Errorf("%d of %s since", n, op)
		}
		return nil
	})
}

// balancer is a Service and its objects.
type balancer struct {
	*rig
	name, uid, address string
}

func (r *rig) create(name string, options ...testbed.ServiceOption) *balancer {
	r.Helper()
	return &balancer{rig: r, name: name, uid: string(bedtest.CreateService(r.T, r.cluster, name, options...).UID)}
}

func (r *rig) serve(name string, options ...testbed.ServiceOption) *balancer {
	r.Helper()
	return r.create(name, options...).awaitServing()
}

// awaitServing waits until every port reaches just the cluster's Nodes, at the first address that was seen.
func (b *balancer) awaitServing() *balancer {
	b.Helper()
	service := bedtest.AwaitService(b.T, b.cluster, b.name, testbed.HasReceipt)
	if b.address == "" {
		b.address = testbed.Address(service)
	}
	b.eventually(b.serves)
	return b
}

func (b *balancer) serves() error {
	service := b.get()
	if address := testbed.Address(service); address != b.address {
		return fmt.Errorf("the address of %s is %q, and was %s", b.name, address, b.address)
	}
	for _, port := range service.Spec.Ports {
		packet := sim.Packet{From: netip.MustParseAddr("203.0.113.9"), To: b.address, Protocol: string(port.Protocol), Port: port.Port}
		if got := b.nsx.Send(packet); !slices.Equal(got.Members, b.nodes) || got.NodePort != port.NodePort {
			return fmt.Errorf("%+v gives %+v, want port %d of %v", packet, got, port.NodePort, b.nodes)
		}
	}
	return nil
}

func (b *balancer) get() *v1.Service {
	b.Helper()
	service, err := b.cluster.Service(b.Context(), b.name)
	b.check(err)
	return service
}

func (b *balancer) edit(options ...testbed.ServiceOption) {
	b.Helper()
	bedtest.EditService(b.T, b.cluster, b.name, options...)
}

// setStatus replaces the Service's addresses, as berth's findings advise.
func (b *balancer) setStatus(ingress string) {
	b.Helper()
	patch := []byte(`{"status":{"loadBalancer":{"ingress":` + ingress + `}}}`)
	_, err := b.cluster.Client.CoreV1().Services(metav1.NamespaceDefault).Patch(b.Context(), b.name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	b.check(err)
}

// paths returns those of the Service's objects under a prefix.
func (b *balancer) paths(prefix string) []string {
	return slices.DeleteFunc(b.nsx.Paths(prefix), func(path string) bool { return !strings.Contains(path, b.uid) })
}

// only returns the Service's one object under a prefix.
func (b *balancer) only(prefix string) string {
	b.Helper()
	paths := b.paths(prefix)
	if len(paths) != 1 {
		b.Fatalf("want one object under %s, got %q", prefix, paths)
	}
	return paths[0]
}

func (b *balancer) awaitProblem(code finding.Code, words string) {
	b.Helper()
	bedtest.AwaitService(b.T, b.cluster, b.name, func(service *v1.Service) bool {
		problem := testbed.ServiceProblem(service)
		return problem.Reason == string(code) && strings.Contains(problem.Message, words)
	})
}

// delete checks that no object outlives the Service.
func (b *balancer) delete() {
	b.Helper()
	b.check(b.cluster.DeleteService(b.Context(), b.name))
	b.awaitGone()
}

func (b *balancer) awaitGone() {
	b.Helper()
	b.eventually(func() error { return b.cluster.ServiceGone(b.Context(), b.name) })
	if left := b.paths("/"); len(left) > 0 {
		b.Errorf("%s has left %q", b.name, left)
	}
}

func exists(paths []string) error {
	if len(paths) == 0 {
		return errors.New("there is no such object")
	}
	return nil
}
