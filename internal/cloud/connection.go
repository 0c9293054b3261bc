package cloud

// Connection is one live cloud. Each field is a capability, and is nil where the
// cloud or its config lacks it.
type Connection struct {
	// Instances is never nil.
	Instances Instances
	Witness   Witness
	// Routes is set when Traits.Routes is true, though with Options.LacksClusterCIDR it need not be.
	Routes Router
	// Balancers is set exactly when Traits.Services is.
	Balancers Balancers
	// Tester is never nil for a live cloud.
	Tester Tester

	// Close ends the sessions, and is never nil. Every call through the other fields
	// must have returned by then, since a late one would log in again.
	Close func()
}
