package cloud

import "context"

// Balancers reads and changes load balancers. What to change, and in which order, is the
// planner's decision. Its methods are safe for concurrent use, and its errors are *Error.
type Balancers interface {
	// Survey reads what all Services share, whole or not at all, in a number of calls that
	// follows pages. It writes nothing. nodes are those that pools may have. By them a cloud can
	// keep its pages small, and tell this cluster's pools from another's.
	Survey(ctx context.Context, nodes []Backend) (Site, error)

	// Read returns the parts that are a Service's alone, under every name that it could have
	// had, whatever its annotations say today. It makes no call for a Service that has none.
	Read(ctx context.Context, site Site, service Service) ([]Part, error)

	// Apply makes changes that have one Action and one PartRole, and returns their results
	// in order. Making what is there already, or removing what is gone, succeeds.
	Apply(ctx context.Context, changes []Change) []Result

	// Health returns the cloud's own view of the members of an existing pool.
	Health(ctx context.Context, pool Part) ([]MemberHealth, error)
}

// Site is one survey of the cloud, and the cloud's model of a balancer there. It is never
// changed, and its methods make no call.
type Site interface {
	// Has reports whether a Service's balancer exists.
	Has(Service) bool
	// Shared returns the existing shared parts that a Service has or may need, given its own.
	Shared(service Service, own []Part) []Part
	// Place says whether a Node can be a member of a Service's pools.
	Place(Service, Backend) Placement
	// Want returns the parts that a Service needs, given its members and the parts that exist.
	// Review has raised no error. It is asked again after each stage of changes, so a part
	// may lack Args that only an earlier role's parts can give. A member with no Instance keeps
	// its place, and with no member at all the pools keep their last ones, so the ways that lead
	// to those stay wanted.
	Want(service Service, members []Backend, have []Part) Wanted
	// Follow returns the shared parts, pools among them, with which the balancer reaches some members as it is
	// today, whatever the Service now asks for.
	Follow(service Service, members []Backend, have []Part) []Part
	// Orphans names the balancers that look like this cluster's and belong to none of the Services.
	Orphans([]Service) []string
}

// Wanted is what a Service needs.
type Wanted struct {
	Parts []Part
	// Objections are those that only a Site shows, such as a subnet that does not exist.
	// With an error among them that is no exposure, Parts is not used.
	Objections []Objection
	// Elsewhere is as in Review, for what only a Site shows. The rest is then not used.
	Elsewhere string
	// MoreIngress goes in the status after the balancers' own addresses.
	MoreIngress []string
	// Annotations are written on the Service with its address. An empty value removes one.
	Annotations map[string]string
}

// MemberHealth is what a balancer thinks of one member.
type MemberHealth struct {
	ID      string
	Healthy bool
	// State and Detail are the cloud's own words.
	State, Detail string
}
