package balancing

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/lab/testbed"
)

// Form is what sets one kind of load balancer apart, for whoever judges it.
type Form struct {
	// Annotations make a Service of this kind.
	Annotations map[string]string
	// KeepsPort is true where a packet reaches a Node on the Service's port, and not on the node port.
	KeepsPort bool
	// OnlyPorts is true for a balancer that refuses source ranges, and is the same under either traffic policy.
	OnlyPorts bool
	// Finalizer, when set, is the cloud's own, which must be on whenever the common one must.
	Finalizer string
	// Interrupts, when set, picks the edits that the cloud can carry out only by making the
	// balancer again. Those may stop its traffic, but never give up its address.
	Interrupts func(before, after *corev1.Service) bool
	// Holders are the kinds of resource, one of which must have the address meanwhile.
	Holders []string
}

// The forms.
var (
	AWSClassic = Form{}
	AWSNetwork = Form{Annotations: map[string]string{"service.beta.kubernetes.io/aws-load-balancer-type": "nlb"}}

	// Azure's rules have floating IP, unless an annotation turns it off.
	AzurePublic   = Form{KeepsPort: true}
	AzureInternal = Form{
		Annotations: map[string]string{
			"service.beta.kubernetes.io/azure-load-balancer-internal": "true",
			// Without this, Azure's default rule lets in the whole virtual network, whatever the source ranges.
			"service.beta.kubernetes.io/azure-deny-all-except-load-balancer-source-ranges": "true",
		},
		KeepsPort: true,
	}

	GCEExternal = Form{
		KeepsPort:  true,
		Finalizer:  "gke.networking.io/l4-netlb-v1",
		Interrupts: changesRangeOrAffinity,
		Holders:    []string{"forwarding rule", "address"},
	}
	GCEInternal = Form{
		Annotations: map[string]string{"networking.gke.io/load-balancer-type": "Internal"},
		KeepsPort:   true,
		Finalizer:   "gke.networking.io/l4-ilb-v1",
		Interrupts:  changesPorts,
		Holders:     []string{"forwarding rule", "address"},
	}

	NSX = Form{OnlyPorts: true}
)

// changesRangeOrAffinity is for an external forwarding rule, whose one range of ports is fixed,
// as its target pool's affinity is.
func changesRangeOrAffinity(before, after *corev1.Service) bool {
	old, next := portNumbers(before), portNumbers(after)
	return slices.Min(old) != slices.Min(next) || slices.Max(old) != slices.Max(next) ||
		before.Spec.SessionAffinity != after.Spec.SessionAffinity
}

// changesPorts is for an internal forwarding rule, whose list of ports is fixed.
func changesPorts(before, after *corev1.Service) bool {
	return !slices.Equal(portNumbers(before), portNumbers(after))
}

func portNumbers(s *corev1.Service) []int32 {
	var numbers []int32
	for _, port := range s.Spec.Ports {
		numbers = append(numbers, port.Port)
	}
	slices.Sort(numbers)
	return numbers
}

// MayInterrupt reports whether the way through some versions of a Service may stop its traffic.
func (f Form) MayInterrupt(versions ...*corev1.Service) bool {
	return f.Interrupts != nil && slices.ContainsFunc(versions, func(s *corev1.Service) bool { return f.Interrupts(versions[0], s) })
}

// IsGuarded reports whether a Service has every finalizer that its balancer needs.
func (f Form) IsGuarded(s *corev1.Service) bool {
	return testbed.HasFinalizer(s) && (f.Finalizer == "" || slices.Contains(s.Finalizers, f.Finalizer))
}

// PortOnNode returns the port on which a packet to a port of a Service reaches a Node. It is zero
// for a port that the Service does not have.
func (f Form) PortOnNode(s *corev1.Service, port int32) int32 {
	i := slices.IndexFunc(s.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port })
	switch {
	case i < 0:
		return 0
	case f.KeepsPort:
		return port
	}
	return s.Spec.Ports[i].NodePort
}
