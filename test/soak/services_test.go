package soak

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"berth.internal/berth/internal/lab/balancing"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/nsxsim"
	"berth.internal/berth/internal/lab/testbed"
)

// servicesOfAKind keeps the rules of all Services within one AWS security group's quota.
const servicesOfAKind = 2

// balancerKind is one kind of load balancer of a cloud.
type balancerKind struct {
	form balancing.Form
	// mistakes are annotations that berth must refuse on a Service that serves.
	mistakes []map[string]string
	// movesNodePorts is true if a port can get another node port with no interruption.
	movesNodePorts bool
}

const (
	awsPrefix   = "service.beta.kubernetes.io/aws-load-balancer-"
	azurePrefix = "service.beta.kubernetes.io/azure-load-balancer-"
	nsxClass    = "loadbalancer.vmware.io/class"
)

// balancerKinds must have each cloud whose simulator has load balancers.
var balancerKinds = map[string][]balancerKind{
	"aws": {
		{
			form:     balancing.AWSClassic,
			mistakes: []map[string]string{{awsPrefix + "type": "nlb"}, {awsPrefix + "connection-idle-timeout": "a minute"}},
		},
		{
			form:           balancing.AWSNetwork,
			mistakes:       []map[string]string{{awsPrefix + "internal": "true"}, {awsPrefix + "healthcheck-interval": "often"}},
			movesNodePorts: true,
		},
	},
	"azure": {
		{
			form:           balancing.AzurePublic,
			mistakes:       []map[string]string{{azurePrefix + "tcp-idle-timeout": "3"}, {azurePrefix + "ipv4": "somewhere"}},
			movesNodePorts: true,
		},
		{
			form:           balancing.AzureInternal,
			mistakes:       []map[string]string{{azurePrefix + "health-probe-interval": "often"}, {azurePrefix + "internal-subnet": "missing"}},
			movesNodePorts: true,
		},
	},
	"gce": {
		{
			form:           balancing.GCEExternal,
			mistakes:       []map[string]string{{"cloud.google.com/network-tier": "Gold"}},
			movesNodePorts: true,
		},
		{
			form:           balancing.GCEInternal,
			mistakes:       []map[string]string{{"networking.gke.io/internal-load-balancer-subnet": "missing"}},
			movesNodePorts: true,
		},
	},
	"vsphere": {
		{
			form:           balancing.NSX,
			mistakes:       []map[string]string{{nsxClass: "missing"}},
			movesNodePorts: true,
		},
		{
			form:           balancing.Form{Annotations: map[string]string{nsxClass: nsxsim.InternalClass}, OnlyPorts: true},
			mistakes:       []map[string]string{{nsxClass: "missing"}},
			movesNodePorts: true,
		},
	},
}

// service is the truth about one Service. No name is used twice, or is part of another.
type service struct {
	name string
	kind balancerKind
	// asked holds every good version, and is never empty. The balancer may be anywhere between
	// those from index since on.
	asked []*corev1.Service
	since int
	// isSettled is true while berth is known to be done with the last good version.
	isSettled bool
	// hasServed is true once the Service has been settled.
	hasServed bool
	// isMistaken is true while the stored version is one that berth must refuse.
	isMistaken bool
	// isLeaving is true once the Service has been deleted, or given another type.
	isLeaving bool

	// The rest follows the stored versions.
	cloudName    string
	address      string
	hadFinalizer bool
	// isReleased is true once any finalizer is off for good, and lingers while another is still on.
	isReleased, lingers bool
}

func (s *service) lastAsked() *corev1.Service { return s.asked[len(s.asked)-1] }

// services holds the Services of a run. One goroutine changes them, and takes the lock for that
// before it writes to the API server. The referee holds the lock for as long as it sends packets.
type services struct {
	cloud sim.Balancing
	// steady holds the providerIDs of the machines that run from start to end, Ready or not.
	steady []string
	// slots holds each Service until it is released.
	slots []*service
	// nodePorts counts those handed out. Were one used twice, an old rule could let a stranger in.
	nodePorts int32

	mu  sync.Mutex
	all []*service
}

func (ss *services) locked(do func()) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	do()
}

// get returns a copy.
func (ss *services) get(s *service) service {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	return *s
}

// populateServices fills the slots, and waits until all serve.
func (r *run) populateServices() error {
	for _, m := range r.fleet.living()[:keptMembers] {
		if m.state == sim.Running {
			r.services.steady = append(r.services.steady, m.ProviderID)
		}
	}
	dice := r.dice("populate Services")
	for _, kind := range slices.Repeat(balancerKinds[r.name], servicesOfAKind) {
		s, err := r.createService(dice, kind)
		if err != nil {
			return err
		}
		r.services.slots = append(r.services.slots, s)
	}
	if err := r.settleServices(); err != nil {
		return fmt.Errorf("before any fault: %w", err)
	}
	return nil
}

// churnServices makes one thing happen to one Service. Most edits wait for the one before,
// since the referee can ask the most of a balancer that is between just two versions.
func (r *run) churnServices(dice *rand.Rand) error {
	slot, roll := dice.IntN(len(r.services.slots)), dice.IntN(12)
	s := r.services.slots[slot]
	// The Service may not be settled yet, and the API server may be down.
	_ = r.noteSettled(s)
	state := r.services.get(s)
	switch {
	case state.isReleased && !state.lingers:
		if err := r.deleteService(s); err != nil {
			return err
		}
		next, err := r.createService(dice, s.kind)
		r.services.slots[slot] = next
		return err
	case state.isLeaving:
		return nil
	case roll == 0:
		r.tally.add("Services deleted", 1)
		return r.deleteService(s)
	case roll == 1 && state.isSettled:
		r.tally.add("Services given another type", 1)
		return r.retypeService(s)
	case roll <= 4 && state.isSettled && !state.isMistaken:
		r.tally.add("bad edits of Services", 1)
		return r.spoilService(dice, s)
	case roll >= 10 || state.isSettled:
		r.tally.add("edits of Services", 1)
		return r.editService(dice, s)
	}
	return nil
}

func (r *run) createService(dice *rand.Rand, kind balancerKind) (*service, error) {
	s := &service{name: fmt.Sprintf("s%05dx", len(r.services.all)), kind: kind}
	first := testbed.NewService(s.name, testbed.WithAnnotations(kind.form.Annotations))
	r.chooseSpec(dice, kind.form, first)
	s.asked = []*corev1.Service{first}
	r.services.locked(func() { r.services.all = append(r.services.all, s) })
	r.tally.add("Services created", 1)
	return s, r.write(func() error {
		// Created twice, a Service is refused for its node ports before its name is looked at.
		if _, err := r.cluster.Service(r.ctx, s.name); !apierrors.IsNotFound(err) {
			return err
		}
		_, err := r.cluster.CreateService(r.ctx, s.name, asIn(s.lastAsked()))
		r.avoidTakenNodePorts(s, &corev1.Service{}, err)
		return err
	})
}

// chooseSpec picks ports, sources and a policy. Port 80 is always among them.
func (r *run) chooseSpec(dice *rand.Rand, form balancing.Form, s *corev1.Service) {
	nodePorts := map[int32]int32{}
	for _, port := range s.Spec.Ports {
		nodePorts[port.Port] = port.NodePort
	}
	ports := []int32{80, balancing.Ports[dice.IntN(len(balancing.Ports))]}
	testbed.WithPorts(slices.Compact(ports)...)(s)
	for i, port := range s.Spec.Ports {
		if nodePorts[port.Port] == 0 {
			nodePorts[port.Port] = r.services.newNodePort()
		}
		s.Spec.Ports[i].NodePort = nodePorts[port.Port]
	}
	// Either of the first two ranges lets one client in, who therefore must never be cut off.
	if !form.OnlyPorts {
		testbed.WithSources(balancing.Ranges[dice.IntN(2)], balancing.Ranges[2+dice.IntN(2)])(s)
	}

	if dice.IntN(2) == 0 {
		s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyCluster
		s.Spec.HealthCheckNodePort = 0
	} else if s.Spec.HealthCheckNodePort == 0 {
		s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
		s.Spec.HealthCheckNodePort = r.services.newNodePort()
	}
}

// asIn copies all that the soak chooses of a Service.
func asIn(wanted *corev1.Service) testbed.ServiceOption {
	return func(s *corev1.Service) {
		s.Annotations = maps.Clone(wanted.Annotations)
		s.Spec.Ports = slices.Clone(wanted.Spec.Ports)
		s.Spec.LoadBalancerSourceRanges = wanted.Spec.LoadBalancerSourceRanges
		s.Spec.ExternalTrafficPolicy = wanted.Spec.ExternalTrafficPolicy
		s.Spec.HealthCheckNodePort = wanted.Spec.HealthCheckNodePort
	}
}

// editService also undoes a mistake.
func (r *run) editService(dice *rand.Rand, s *service) error {
	stored := s.lastAsked()
	next := stored.DeepCopy()
	if s.kind.movesNodePorts && dice.IntN(3) == 0 {
		next.Spec.Ports[0].NodePort = r.services.newNodePort()
	}
	r.chooseSpec(dice, s.kind.form, next)
	r.services.locked(func() {
		s.asked = append(s.asked, next)
		s.isSettled = false
		s.isMistaken = false
	})
	err := r.write(func() error {
		_, err := r.cluster.EditService(r.ctx, s.name, asIn(s.lastAsked()))
		r.avoidTakenNodePorts(s, stored, err)
		return err
	})
	if err != nil {
		return err
	}
	return r.write(func() error {
		_, err := r.cluster.AskForReceipt(r.ctx, s.name)
		return err
	})
}

// spoilService makes a mistake, in one edit with a change of ports and sources that must not
// take effect either.
func (r *run) spoilService(dice *rand.Rand, s *service) error {
	bad := s.lastAsked().DeepCopy()
	testbed.WithAnnotations(s.kind.mistakes[dice.IntN(len(s.kind.mistakes))])(bad)
	testbed.WithSources()(bad)
	bad.Spec.Ports[0].Port = 8080
	r.services.locked(func() { s.isMistaken = true })
	return r.storeService(s, asIn(bad))
}

// retypeService drops the annotations too, which alone say where to look for the balancer.
func (r *run) retypeService(s *service) error {
	r.services.locked(func() { s.isLeaving = true })
	return r.storeService(s, testbed.WithType(corev1.ServiceTypeClusterIP), testbed.WithSources(), func(s *corev1.Service) {
		s.Annotations = nil
	})
}

func (r *run) storeService(s *service, options ...testbed.ServiceOption) error {
	return r.write(func() error {
		_, err := r.cluster.EditService(r.ctx, s.name, options...)
		return err
	})
}

func (r *run) deleteService(s *service) error {
	r.services.locked(func() { s.isLeaving = true })
	return r.write(func() error { return r.cluster.DeleteService(r.ctx, s.name) })
}

// killAfterCloudWrite kills the leader when one of its next few writes to a balancer has taken
// effect, and before it hears so.
func (r *run) killAfterCloudWrite(dice *rand.Rand) error {
	return r.managers.replaceLeader(r.ctx, func(*replica) error {
		t := r.cloudTraps.set(killWriter, dice.IntN(4))
		return r.await("berth writes to a load balancer", t.sprung.Load)
	})
}
