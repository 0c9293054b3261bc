// Package awsbalancers runs the real binary against what is particular to AWS's load balancers:
// the faults that upstream's users have reported, bad input, and the features that are opt-in.
// Every test runs under upstream's IAM policy.
package awsbalancers

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	v1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/finding"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/ec2sim"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

const prefix = "service.beta.kubernetes.io/aws-load-balancer-"

// Clients on the internet. Only the first is in officeRange.
var (
	office   = netip.MustParseAddr("198.51.100.7")
	stranger = netip.MustParseAddr("203.0.113.9")
)

const officeRange = "198.51.100.0/24"

var unknownCertificate = ec2sim.Certificate[:len(ec2sim.Certificate)-1] + "9"

type rig struct {
	*testing.T
	cloud   *ec2sim.Sim
	cluster *testbed.Cluster
	berth   *testbed.Berth
	// nodes holds the providerIDs of the first two Nodes, sorted.
	nodes []string
}

var clusters = &bedtest.Pool{ServiceCIDRs: testbed.ServicesDualStack}

func TestMain(m *testing.M) { bedtest.Main(m, clusters) }

// newRig has a cluster with two Nodes, and no manager yet.
func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, cloud: bedtest.Cloud(t, ec2sim.Start).(*ec2sim.Sim)}
	r.cloud.AllowOnly(ec2sim.UpstreamPolicy())
	r.cluster = clusters.Cluster(t)
	r.berth = bedtest.Berth(t, r.cluster, "aws", r.cloud)
	for n := range 2 {
		r.nodes = append(r.nodes, r.join(n, nil).ProviderID)
	}
	slices.Sort(r.nodes)
	return r
}

// join adds the nth machine, lets prepare change it, and registers its Node.
func (r *rig) join(n int, prepare func(sim.Identity)) sim.Identity {
	id := bedtest.Add(r.T, r.cloud, sim.NumberedMachine(n))
	if prepare != nil {
		prepare(id)
	}
	bedtest.Register(r.T, r.cluster, id)
	return id
}

// start runs berth with further keys in [Global], and waits for the first Nodes to be initialised.
func (r *rig) start(keys ...string) *testbed.Process {
	config := string(r.cloud.Config()) + strings.Join(keys, "\n") + "\n"
	r.check(os.WriteFile(r.berth.CloudConfig, []byte(config), 0o600))
	return bedtest.Manager(r.T, r.berth, "--configure-cloud-routes=false", "--load-balancer-reconciliation-period=2s")
}

// together runs cases side by side, each with Services of its own, and returns when all have ended.
func (r *rig) together(cases map[string]func(*rig)) {
	var running sync.WaitGroup
	for name, test := range cases {
		running.Go(func() {
			r.Run(name, func(t *testing.T) {
				own := *r
				own.T = t
				test(&own)
			})
		})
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

func with(key, value string) testbed.ServiceOption { return testbed.WithAnnotation(prefix+key, value) }

var asNLB = with("type", "nlb")

// balancer is a Service that has its address.
type balancer struct {
	*rig
	service, address string
	// name is that of its load balancer.
	name string
}

func (r *rig) create(name string, options ...testbed.ServiceOption) *balancer {
	r.Helper()
	service := bedtest.CreateService(r.T, r.cluster, name, options...)
	return &balancer{rig: r, service: name, name: "a" + strings.ReplaceAll(string(service.UID), "-", "")[:31]}
}

// serve creates a Service, and waits until its first port reaches both Nodes.
func (r *rig) serve(name string, options ...testbed.ServiceOption) *balancer {
	r.Helper()
	return r.create(name, options...).awaitServing()
}

func (b *balancer) awaitServing() *balancer {
	b.Helper()
	b.address = bedtest.AwaitAddress(b.T, b.cluster, b.service)
	b.awaitDelivery(b.get().Spec.Ports[0], b.nodes)
	return b
}

func (b *balancer) get() *v1.Service {
	b.Helper()
	service, err := b.cluster.Service(b.Context(), b.service)
	b.check(err)
	return service
}

func (b *balancer) edit(options ...testbed.ServiceOption) *v1.Service {
	b.Helper()
	return bedtest.EditService(b.T, b.cluster, b.service, options...)
}

func (b *balancer) send(from netip.Addr, port v1.ServicePort) sim.Delivery {
	return b.cloud.Send(sim.Packet{From: from, To: b.address, Protocol: string(port.Protocol), Port: port.Port})
}

func (b *balancer) delivers(port v1.ServicePort, members []string) error {
	got := b.send(office, port)
	if !slices.Equal(got.Members, members) || got.NodePort != port.NodePort {
		return fmt.Errorf("%s %s %d gives %+v, want %v on %d", b.service, port.Protocol, port.Port, got, members, port.NodePort)
	}
	return nil
}

func (b *balancer) awaitDelivery(port v1.ServicePort, members []string) {
	b.Helper()
	b.eventually(func() error { return b.delivers(port, members) })
}

// stillServes fails unless the Service has its address, and its first port works at this moment.
func (b *balancer) stillServes() {
	b.Helper()
	service := b.get()
	if testbed.Address(service) != b.address {
		b.Fatalf("the address was %s: %s", b.address, testbed.DescribeService(service))
	}
	b.check(b.delivers(service.Spec.Ports[0], b.nodes))
}

// awaitProblem waits for a code on the Service, with a message that has some words.
func (b *balancer) awaitProblem(code finding.Code, words ...string) {
	b.Helper()
	bedtest.AwaitService(b.T, b.cluster, b.service, func(service *v1.Service) bool {
		problem := testbed.ServiceProblem(service)
		return problem.Reason == string(code) && hasAll(problem.Message, words)
	})
}

func hasAll(text string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// resources returns the lines of the simulator's resources that have all of some words.
func (r *rig) resources(words ...string) []string {
	var lines []string
	for key, value := range r.cloud.BalancerResources() {
		if line := key + " = " + value; hasAll(line, words) {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return lines
}

func (r *rig) awaitResource(words ...string) {
	r.Helper()
	r.eventually(func() error {
		if len(r.resources(words...)) == 0 {
			return fmt.Errorf("nothing has %q among:\n%s", words, strings.Join(r.resources(words[0]), "\n"))
		}
		return nil
	})
}

func (r *rig) hasNo(words ...string) {
	r.Helper()
	if left := r.resources(words...); len(left) > 0 {
		r.Errorf("the cloud has:\n%s", strings.Join(left, "\n"))
	}
}

func (b *balancer) delete() {
	b.Helper()
	bedtest.DeleteService(b.T, b.cluster, b.service)
	b.hasNo(b.name, "load balancer")
}

func (r *rig) calls(op string) int {
	return r.cloud.Faults().Count(func(call sim.Call) bool { return call.Op == op })
}
