package cloud

import (
	"context"
	"errors"
	"net/netip"
)

// ErrNoRouteTable is in the chain of ListRoutes' error when the cloud has answered,
// and has no table for this cluster.
var ErrNoRouteTable = errors.New("no route table")

// ErrRoutesRequired is in the chain of ListRoutes' error where the config has a setting that
// does nothing but ask for routes. No failure then means that the cluster has none.
var ErrRoutesRequired = errors.New("the config asks for routes")

// Router reads and writes pod routes. Which routes to add and remove is the planner's
// decision.
type Router interface {
	// ListRoutes returns every table that holds this cluster's pod routes, whole or
	// not at all. It writes nothing.
	ListRoutes(ctx context.Context) ([]RouteTable, error)

	// ApplyRoutes makes the changes, and calls done exactly once for each, with its
	// index and its final result, before it returns. done may be called from several
	// goroutines. One failed change never stops the others, unless the cloud refuses
	// all calls. Calls of ApplyRoutes may overlap, though never for one range in one
	// table. Adding a route that is there already with the same next hop, or
	// removing one that is gone, succeeds. A route that someone else has pointed
	// elsewhere since it was listed is not removed, where the cloud can tell.
	ApplyRoutes(ctx context.Context, changes []RouteChange, done func(int, error))
}

// Routing is what a route to an instance needs.
type Routing struct {
	// Exempt marks an instance that takes no pod routes, such as a Fargate task.
	Exempt bool
	// Network is compared with RouteTable.Network.
	Network string
	// HopIPv4 and HopIPv6 equal the Hop of a route that leads to this instance.
	// An empty one means that the instance cannot take routes of that family.
	HopIPv4, HopIPv6 string
	// ByNodeAddress is for a cloud that knows no primary address. Routes lead to the addresses
	// that the Node publishes, and the planner fills in the hops.
	ByNodeAddress bool
	// Interface is the ID of the primary interface, where routes can name one.
	Interface string
	// MultiHomed is true when the instance has several interfaces.
	MultiHomed bool
	// Forwards is true when the instance may pass on packets for other addresses.
	Forwards bool
}

// Hop returns the next hop for routes of a family.
func (r Routing) Hop(f Family) string {
	if f == IPv6 {
		return r.HopIPv6
	}
	return r.HopIPv4
}

// RouteTable is one set of routes.
type RouteTable struct {
	ID string
	// Network, when set, limits the table to instances of that network.
	Network string
	Routes  []Route
}

// Owner is what a route itself shows of who made it. Whatever it says, berth never
// touches a route outside --cluster-cidr.
type Owner uint8

// The owners.
const (
	// OwnerOther is a route that is never changed: another cluster's, or one that
	// is not of the kind that a cloud controller manager makes.
	OwnerOther Owner = iota
	// OwnerUnsure is a route to a machine that may or may not be this cluster's. It
	// is changed only if its range is, or was seen to be, a Node's pod CIDR.
	OwnerUnsure
	// OwnerCluster is a route that upstream or berth made for this cluster.
	OwnerCluster
	// OwnerNamesake is a route made for a cluster with this one's name, where that name is
	// every cluster's default. It counts as this cluster's only if it was made for one of the
	// Nodes or leads to one, or if no other machine has its Node's name or its next hop.
	OwnerNamesake
)

// Effect says whether a route that is stored is in force.
type Effect uint8

// The effects, from best to worst.
const (
	// InForce is also that of every route on a cloud that lists no others.
	InForce Effect = iota
	// EffectUnknown is for a route that the cloud has not been asked about, or did not answer for.
	EffectUnknown
	// EffectUntold is for a route about which the cloud answers, but does not say. That is usual
	// just after a write.
	EffectUntold
	// EffectPending is for a route that the cloud says it has yet to put in force.
	EffectPending
	// EffectFailed is for a route that the cloud says it could not put in force.
	EffectFailed
)

// Route is a route as listed.
type Route struct {
	// Name is empty where routes have none.
	Name string
	CIDR netip.Prefix
	// Hop is the next hop in a canonical form that a person can read.
	Hop   string
	Owner Owner
	// NodeName and NodeUID say which Node the route was made for. OwnerNamesake needs them.
	NodeName, NodeUID string
	// Dead marks a route that carries no traffic and that making it again would
	// mend. A route to an instance that is merely stopped is not dead.
	Dead bool
	// Effect is the cloud's to change: making the route again would not hasten it. Problem
	// says why it is not InForce, if that is known.
	Effect  Effect
	Problem Problem
}

// RouteChange adds a route, removes one, or with both replaces it.
type RouteChange struct {
	Table  string
	Remove *Route
	Add    *RouteTarget
}

// RouteTarget is a route to make.
type RouteTarget struct {
	CIDR netip.Prefix
	// Index is the range's place in the Node's podCIDRs.
	Index             int
	NodeName, NodeUID string
	Instance          *Instance
}
