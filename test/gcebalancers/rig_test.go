// Package gcebalancers runs the real binary against what is particular to GCE's load balancers:
// the faults and leaks that upstream's users have reported, bad input, and the address that a
// re-creation must not lose.
package gcebalancers

import (
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/cloud/gce/balancers/model"
	"berth.internal/berth/internal/finding"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/gcesim"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

// Clients, which both schemes take. Only the first is in officeRange.
var (
	office   = netip.MustParseAddr("198.51.100.7")
	stranger = netip.MustParseAddr("203.0.113.9")
)

const officeRange = "198.51.100.0/24"

var (
	with       = testbed.WithAnnotation
	asInternal = with(model.AnnotationType, "Internal")
	asLocal    = testbed.WithTrafficPolicy(v1.ServiceExternalTrafficPolicyLocal)
	asCluster  = testbed.WithTrafficPolicy(v1.ServiceExternalTrafficPolicyCluster)
	asSharing  = with(model.AnnotationShare, "true")
)

func asSticky(s *v1.Service) { s.Spec.SessionAffinity = v1.ServiceAffinityClientIP }

func asUDP(s *v1.Service) { s.Spec.Ports[0].Protocol = v1.ProtocolUDP }

func pinnedTo(ip string) testbed.ServiceOption {
	return func(s *v1.Service) { s.Spec.LoadBalancerIP = ip }
}

type rig struct {
	*testing.T
	cloud   *gcesim.Server
	cluster *testbed.Cluster
	berth   *testbed.Berth
	// machines are the first two, each in a zone of its own. nodes holds their providerIDs, sorted.
	machines []sim.Identity
	nodes    []string
	// config is what start gives berth.
	config    string
	snapshots *snapshots
}

// snapshots lets the cases that poll at the same moment share one reading of the simulator. Each
// reading holds its lock, and dozens of them would starve berth.
type snapshots struct {
	mu        sync.Mutex
	begunAt   time.Time
	took      time.Duration
	resources map[string]string
}

func (s *snapshots) take(cloud *gcesim.Server) map[string]string {
	askedAt := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.begunAt.After(askedAt) {
		time.Sleep(3 * s.took)
		s.begunAt = time.Now()
		s.resources = cloud.BalancerResources()
		s.took = time.Since(s.begunAt)
	}
	return s.resources
}

var clusters = &bedtest.Pool{}

func TestMain(m *testing.M) { bedtest.Main(m, clusters) }

// newRig has a cluster with two Nodes, and no manager yet.
func newRig(t *testing.T, prepare ...func(*gcesim.Server)) *rig {
	t.Parallel()
	r := &rig{T: t, cloud: bedtest.Cloud(t, gcesim.Start).(*gcesim.Server), snapshots: &snapshots{}}
	for _, step := range prepare {
		step(r.cloud)
	}
	r.cluster = clusters.Cluster(t)
	r.berth = bedtest.Berth(t, r.cluster, "gce", r.cloud)
	r.config = string(r.cloud.Config())
	for n := range 2 {
		id := bedtest.Add(t, r.cloud, sim.NumberedMachine(n))
		bedtest.Register(t, r.cluster, id)
		r.machines = append(r.machines, id)
	}
	r.nodes = providerIDs(r.machines...)
	return r
}

func providerIDs(machines ...sim.Identity) []string {
	var ids []string
	for _, id := range machines {
		ids = append(ids, id.ProviderID)
	}
	slices.Sort(ids)
	return ids
}

// machine adds the nth machine in a zone, with no Node yet.
func (r *rig) machine(n int, zone string) sim.Identity {
	id, err := r.cloud.AddIn(gcesim.Project, zone, sim.NumberedMachine(n))
	r.check(err)
	return id
}

func (r *rig) dropKey(key string) {
	r.config = regexp.MustCompile(`(?m)^`+key+` = .*\n`).ReplaceAllString(r.config, "")
}

func (r *rig) start(flags ...string) *testbed.Process {
	r.check(os.WriteFile(r.berth.CloudConfig, []byte(r.config), 0o600))
	usual := []string{"--configure-cloud-routes=false", "--load-balancer-reconciliation-period=2s"}
	return bedtest.Manager(r.T, r.berth, append(usual, flags...)...)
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

// balancer is a Service and its resources.
type balancer struct {
	*rig
	service, address string
	// name is that of most of its resources.
	name string
}

func (r *rig) create(name string, options ...testbed.ServiceOption) *balancer {
	r.Helper()
	service := bedtest.CreateService(r.T, r.cluster, name, options...)
	return &balancer{rig: r, service: name, name: "a" + strings.ReplaceAll(string(service.UID), "-", "")[:31]}
}

// serve creates a Service, and waits until its first port reaches the Nodes.
func (r *rig) serve(name string, options ...testbed.ServiceOption) *balancer {
	r.Helper()
	return r.create(name, options...).awaitServing()
}

func (b *balancer) awaitServing() *balancer {
	b.Helper()
	b.address = bedtest.AwaitAddress(b.T, b.cluster, b.service)
	b.awaitMembers(b.nodes)
	return b
}

func (b *balancer) get() *v1.Service {
	b.Helper()
	service, err := b.cluster.Service(b.Context(), b.service)
	b.check(err)
	return service
}

// description is what upstream writes on the Service's resources.
func (b *balancer) description() string {
	return fmt.Sprintf(`{"kubernetes.io/service-name":"%s/%s"}`, b.get().Namespace, b.service)
}

func (b *balancer) edit(options ...testbed.ServiceOption) {
	b.Helper()
	bedtest.EditService(b.T, b.cluster, b.service, options...)
}

func (b *balancer) send(from netip.Addr, port v1.ServicePort) sim.Delivery {
	return b.cloud.Send(sim.Packet{From: from, To: b.address, Protocol: string(port.Protocol), Port: port.Port})
}

func (b *balancer) delivers(port v1.ServicePort, members []string) error {
	if got := b.send(office, port); !slices.Equal(got.Members, members) {
		return fmt.Errorf("%s %s %s:%d gives %+v, want %v", b.service, port.Protocol, b.address, port.Port, got, members)
	}
	return nil
}

// awaitMembers waits until the Service's first port reaches just some Nodes, at the address that it had.
func (b *balancer) awaitMembers(members []string) {
	b.Helper()
	port := b.get().Spec.Ports[0]
	b.eventually(func() error { return b.delivers(port, members) })
}

// awaitSettled waits until an edit is made on the same address, and nothing holds that any more.
func (b *balancer) awaitSettled(words ...string) {
	b.Helper()
	if len(words) > 0 {
		b.awaitResource(append(words, b.name)...)
	}
	b.awaitMembers(b.nodes)
	b.awaitNo("address " + b.name)
	b.awaitMembers(b.nodes)
	if service := b.get(); testbed.Address(service) != b.address {
		b.Fatalf("the address was %s: %s", b.address, testbed.DescribeService(service))
	}
}

// awaitMove waits until the Service serves on another address.
func (b *balancer) awaitMove() {
	b.Helper()
	bedtest.AwaitService(b.T, b.cluster, b.service, func(service *v1.Service) bool { return testbed.Address(service) != b.address })
	b.awaitServing()
}

// awaitProblem waits for a code on the Service, with a message that has some words.
func (b *balancer) awaitProblem(code finding.Code, words ...string) string {
	b.Helper()
	service := bedtest.AwaitService(b.T, b.cluster, b.service, func(service *v1.Service) bool {
		problem := testbed.ServiceProblem(service)
		return problem.Reason == string(code) && hasAll(problem.Message, words)
	})
	return testbed.ServiceProblem(service).Message
}

// awaitWarning waits for an Event with a code, and a message that has some words.
func (b *balancer) awaitWarning(code finding.Code, words ...string) {
	b.Helper()
	b.eventually(func() error {
		events, err := b.cluster.ServiceEvents(b.Context(), b.service)
		var seen []string
		for _, event := range events {
			if event.Reason == string(code) && hasAll(event.Message, words) {
				return nil
			}
			seen = append(seen, event.Reason+": "+event.Message)
		}
		return fmt.Errorf("no %s with %q among %q (%w)", code, words, seen, err)
	})
}

func hasAll(text string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// resources returns the lines of the simulator's resources that have all of some words.
func (r *rig) resources(words ...string) []string {
	var lines []string
	for key, value := range r.snapshots.take(r.cloud) {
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

func (r *rig) lacks(words ...string) error {
	if left := r.resources(words...); len(left) > 0 {
		return fmt.Errorf("the cloud has:\n%s", strings.Join(left, "\n"))
	}
	return nil
}

func (r *rig) awaitNo(words ...string) {
	r.Helper()
	r.eventually(func() error { return r.lacks(words...) })
}

// delete checks that nothing with the Service's name outlives it.
func (b *balancer) delete() {
	b.Helper()
	bedtest.DeleteService(b.T, b.cluster, b.service)
	b.check(b.lacks(b.name))
}

// deleteAll deletes some Services at the same moment, and waits until they are gone.
func (r *rig) deleteAll(balancers ...*balancer) {
	r.Helper()
	for _, b := range balancers {
		r.check(r.cluster.DeleteService(r.Context(), b.service))
	}
	for _, b := range balancers {
		r.eventually(func() error { return r.cluster.ServiceGone(r.Context(), b.service) })
	}
}

func (r *rig) calls(op string) int {
	return r.cloud.Faults().Count(func(call sim.Call) bool { return call.Op == op })
}

// awaitSweeps waits until berth has read the cloud a few more times.
func (r *rig) awaitSweeps() {
	r.Helper()
	const op = "addresses.list"
	before := r.calls(op)
	r.eventually(func() error {
		if n := r.calls(op) - before; n < 3 {
			return fmt.Errorf("%d surveys since", n)
		}
		return nil
	})
}

func (r *rig) wantNoWrites() {
	r.Helper()
	if writes := r.cloud.TakeWrites(); len(writes) > 0 {
		r.Errorf("berth wrote %q", writes)
	}
}

// afterEveryWrite fails the test if some write leaves the cloud in a state that check refuses.
func (r *rig) afterEveryWrite(check func() error) {
	r.cloud.AfterBalancerWrite(func(call sim.Call) {
		if err := check(); err != nil {
			r.Errorf("after %s: %v", call.Op, err)
		}
	})
	r.Cleanup(func() { r.cloud.AfterBalancerWrite(nil) })
}
