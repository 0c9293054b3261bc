package cloud

import (
	"cmp"
	"net/netip"
	"slices"

	"berth.internal/berth/internal/finding"
)

// Service is what a Service of type LoadBalancer asks for. Its text is a user's, and so
// untrusted. Nothing in it may be changed.
type Service struct {
	Namespace, Name, UID string
	Annotations          map[string]string
	Finalizers           []string
	Ports                []Port
	// Sources are the ranges that may connect. With none, all may. SourcesInSpec is true if they
	// come from spec.loadBalancerSourceRanges, and not from the annotation of the same meaning.
	Sources       []netip.Prefix
	SourcesInSpec bool
	// Families are spec.ipFamilies. RequiresBoth is true under RequireDualStack.
	Families     []Family
	RequiresBoth bool
	// HealthPort is healthCheckNodePort, which a Service has exactly under the policy Local.
	HealthPort int32
	// Sticky is true under sessionAffinity: ClientIP.
	Sticky bool
	// PinnedIP is spec.loadBalancerIP.
	PinnedIP string
	// Ingress holds the addresses and host names that the Service has today.
	Ingress []string
	// HasFinalizer is true if Finalizers has the one that all clouds share.
	HasFinalizer bool
	// IsNew is true for a Service that asks for a balancer, and has neither the finalizer nor an address.
	IsNew bool
	// IsOver is true for one that is being deleted, or asks for no balancer any more.
	IsOver bool
}

// Port is one port of a Service. NodePort is zero if none was allocated.
type Port struct {
	Name string
	// Protocol is TCP, UDP or SCTP.
	Protocol       string
	Port, NodePort int32
	AppProtocol    string
}

// ServiceRules judges a Service by its spec and the cloud config alone. It makes no call.
type ServiceRules interface {
	Review(Service) Review
	Traits() ServiceTraits
}

// ServiceTraits are the facts about a cloud's balancers that hold for every Service.
type ServiceTraits struct {
	// Finalizers are all that Review.Finalizer can be. Each comes off with the last part.
	Finalizers []string
	// JoinsEarly is true where a pool may be a Node's only way out. A Node is then added as soon
	// as its instance is known, though it is uninitialised or waits for its network.
	JoinsEarly bool
	// HasNoListeners is true where the part with the address has the ports too.
	HasNoListeners bool
	// PoolsShareTraffic is true where a packet may go to any of a Service's pools, as to one for
	// each zone. One healthy member among them all then keeps it flowing.
	PoolsShareTraffic bool
}

// Review is what a cloud makes of a Service's spec.
type Review struct {
	// Elsewhere, when set, names the controller that the Service asks to be served by.
	Elsewhere  string
	Objections []Objection
	// BeyondUpstream names the features in use that upstream's manager could not maintain.
	BeyondUpstream []string
	// MixesProtocols is true if an objection is that the ports have more than one protocol.
	MixesProtocols bool
	// Finalizer, when set, goes on beside the one that all clouds share, and replaces the cloud's others.
	Finalizer string
}

// Objection is a reason not to do what a Service asks. One whose code is an error leaves
// the balancer as it is, but for its members.
type Objection struct {
	Code finding.Code
	Problem
	// Exposes marks a Service whose balancer would be more open than it asks, though all else
	// can be done. A new one is refused with Code. One that serves gets LoadBalancerExposed.
	Exposes bool
}

// Backend is a Node that a balancer could send to.
type Backend struct {
	Node, ProviderID string
	// Labels are the Node's own, and must not be changed.
	Labels map[string]string
	// InternalIPs are the Node's own, in the order of its status.
	InternalIPs []netip.Addr
	// Instance is nil unless the cloud has found it.
	Instance *Instance
}

// Placement is what a cloud makes of one Backend for one Service. Services that share a pool
// must get the same.
type Placement struct {
	// ID is the backend's name among a pool's Members. It follows from the providerID, so
	// it is known while the instance is not. It is empty for a Node that can never be a member.
	ID string
	// Scopes are those of the pools that it can join, beside the pools that have none.
	Scopes []string
	// IDs holds its ID in the pools of each Scope in which that differs.
	IDs map[string]string
	// Unselected is true for a Node that the Service's own settings leave out.
	Unselected bool
	// Unfit, when set, says why the Node cannot be added. It keeps a place that it has.
	Unfit *Problem
}

// IDIn returns the backend's ID in the pools of a Scope, and whether it can join them.
func (p Placement) IDIn(scope string) (id string, fits bool) {
	return cmp.Or(p.IDs[scope], p.ID), scope == "" || slices.Contains(p.Scopes, scope)
}

// AllIDs returns every ID that the backend has in some pool.
func (p Placement) AllIDs() []string {
	ids := []string{p.ID}
	for _, id := range p.IDs {
		ids = append(ids, id)
	}
	return ids
}
