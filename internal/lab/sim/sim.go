// Package sim is what the cloud simulators share: a neutral way to add machines, to
// inject faults and to count calls. Tests, the demo and the benchmark drive all four
// clouds through it. Simulators listen on loopback only, and know nothing of the
// adapters' types.
package sim

import "net/netip"

// ClusterName is the cluster that every simulated machine belongs to, and the value
// of --cluster-name that goes with a simulator.
const ClusterName = "kubernetes"

// Options are the settings that every simulator takes.
type Options struct {
	// Listen is a loopback host and port. Empty means any free port on 127.0.0.1.
	Listen string
	// Dir is an existing folder for the files that Config and Env refer to.
	Dir string
	// NoRateLimits lifts the cloud's documented request rates.
	NoRateLimits bool
	// Instant makes operations end, and changes show, at once. Otherwise they take as long
	// as the cloud's own are known to.
	Instant bool
	// NSX adds an NSX-T manager to vSphere's simulator, which then has routes and load balancers.
	NSX bool
}

// Start starts one cloud's simulator.
type Start func(Options) (Cloud, error)

// Cloud is a running simulator. Its methods are safe for concurrent use.
type Cloud interface {
	// URL is where it listens.
	URL() string
	// Config returns a cloud config that points berth at the simulator.
	Config() []byte
	// Env returns KEY=VALUE pairs that go with Config. They supply credentials, and
	// keep the SDK away from metadata services and the user's own files.
	Env() []string

	// Load adds the instances in one file of the cloud's CLI output.
	Load(dump []byte) error
	// Add creates a machine.
	Add(Machine) (Identity, error)
	// AddNamesake creates a second machine that matches the same Node name as an
	// existing one, equally well.
	AddNamesake(of Identity, m Machine) (Identity, error)
	// Readdress replaces a machine's NICs with those of m.
	Readdress(id Identity, m Machine) error
	// SetState changes a machine's state.
	SetState(id Identity, state State) error

	// Restrict leaves the caller no permission beyond those of a policy or role, in the JSON
	// that the cloud's own tools take. It refuses a document that they would.
	Restrict(policy []byte) error

	// Faults controls latency and failures, and counts calls.
	Faults() *Faults
	// SetPageSize lowers the number of items on a page. Zero restores the cloud's.
	SetPageSize(n int)

	Close()
}

// Machine describes an instance in terms that fit every cloud.
type Machine struct {
	// Name is a unique DNS label. A cloud that names machines itself derives its
	// own names; Identity has the result.
	Name string
	// NICs holds at least the primary interface, first.
	NICs []NIC
	// Pool, when set, puts the machine in a scale set of that name, on a cloud that
	// has them.
	Pool string
	// Zoneless leaves the machine outside any zone, on a cloud that allows it.
	Zoneless bool
	// InFirstZone keeps Azure's simulator from spreading the machine over its zones.
	InFirstZone bool
}

// NIC is one interface of a Machine.
type NIC struct {
	// Addrs holds the interface's addresses, the primary one of each family first,
	// each with the length of its subnet. A /32 is a floating address.
	Addrs []netip.Prefix
	// Public is the interface's public IPv4 address, if it has one.
	Public netip.Addr
	// Network is the port group, on a cloud that has them.
	Network string
	// Aliases are alias ranges, on a cloud that has them.
	Aliases []netip.Prefix
}

// Identity is what a machine's kubelet would know about it.
type Identity struct {
	NodeName   string
	ProviderID string
	// SystemUUID is empty on a cloud where berth does not use it.
	SystemUUID string
}

// State is the state of a simulated machine.
type State uint8

// The states.
const (
	Running State = iota
	Stopped
	// Terminated is deleted with proof, on a cloud that gives any. Elsewhere it is
	// the same as Invisible.
	Terminated
	// Invisible is absent from every reply: gone, or not yet shown. It can be undone.
	Invisible
)

// Router is implemented by the simulators of clouds that have routes. Each starts
// with one empty table that Config leads berth to.
type Router interface {
	// Routes returns the routes of that table that lead to machines or that were
	// put there, sorted by range.
	Routes() []Route
	// PutRoute writes a route as someone other than berth would, and is not counted
	// as a call.
	PutRoute(RouteSpec) error
	// DropRoute removes a route in the same way.
	DropRoute(cidr netip.Prefix)
	// SetRouteQuota changes the number of routes that fit. Zero restores the cloud's.
	SetRouteQuota(n int)
	// BeforeNextRouteWrite runs f once, when the next write to routes has arrived
	// and before it is applied. f may call the simulator.
	BeforeNextRouteWrite(f func())
}

// Zonal is implemented by the simulators of clouds whose API can lose a single zone.
type Zonal interface {
	// DisruptZone makes the API fail for the zone of a machine, as the cloud's does during
	// an outage there, until end is called.
	DisruptZone(of Identity) (end func())
}

// Route is a route as a simulator holds it.
type Route struct {
	Name string
	CIDR netip.Prefix
	// ProviderID is that of the machine it leads to, or empty.
	ProviderID string
}

// Author is who wrote a route.
type Author uint8

// The authors.
const (
	// Upstream is the cloud's upstream manager, as it is today.
	Upstream Author = iota
	// OldUpstream uses upstream's earlier names, on a cloud that had any.
	OldUpstream
	// Operator is a person, as for a NAT instance.
	Operator
)

// RouteSpec describes a route for PutRoute.
type RouteSpec struct {
	CIDR    netip.Prefix
	To      Identity
	NodeUID string
	By      Author
}
