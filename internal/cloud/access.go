package cloud

import (
	"context"
	"slices"
)

// Feature is a part of berth's work that settings turn on or off.
type Feature uint8

// The features.
const (
	// ForNodes is always on, since all other work rests on finding the Nodes' instances.
	ForNodes Feature = iota
	ForRoutes
	ForBalancers
	// ForMasks is reading the sizes of pod CIDRs from the cloud.
	ForMasks
	// ForCheck is the cloud's permission test, which only `berth check` asks.
	ForCheck
)

// Necessity says how much a manager needs a permission.
type Necessity uint8

// The necessities, the strongest first.
const (
	// Needed permissions are those without which some of the work fails.
	Needed Necessity = iota
	// Advised ones save calls or outages. The least policy has them, and berth works without.
	Advised
	// Optional ones are for what only some clusters or Services ask for.
	Optional
)

// Grant is a set of permissions with one purpose.
type Grant struct {
	// For names the purpose, and Without says what a denial costs, as a sentence.
	For, Without string
	Feature      Feature
	Necessity    Necessity
	// Unused is true if the cloud config rules the purpose out.
	Unused bool
	// On is the kind of place that the permissions are granted on, and Place the very one. Only
	// Place may hold the user's names. Both are empty where a connection has a single place.
	On, Place string
	// Permissions are spelt as the cloud spells them.
	Permissions []string
}

// Permission is one permission in one place.
type Permission struct {
	Name, On, Place string
}

// Each returns the Grant's permissions in its place.
func (g Grant) Each() []Permission {
	var each []Permission
	for _, name := range g.Permissions {
		each = append(each, Permission{Name: name, On: g.On, Place: g.Place})
	}
	return each
}

// PermissionNames returns the names in some grants, sorted and each once.
func PermissionNames(grants []Grant) []string {
	var names []string
	for _, grant := range grants {
		names = append(names, grant.Permissions...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Access is all that a cloud config may call for, in the cloud and in the cluster.
type Access struct {
	Grants []Grant
	// Secrets are those that the Connection reads credentials from.
	Secrets []ObjectName
	// BalancerConfigMaps are those that it reads, and creates, for load balancers.
	BalancerConfigMaps []ObjectName
}

// ObjectName names an object in the cluster.
type ObjectName struct{ Namespace, Name string }

// Policy is a policy or a role, in the form that the cloud's own tools take.
type Policy struct {
	// Apply says where it goes.
	Apply string `json:"apply"`
	// Document encodes as JSON.
	Document any `json:"document"`
}

// Tester finds out what a connection's credentials may do. It changes nothing.
type Tester interface {
	// Test takes permissions of the config's own Grants.
	Test(ctx context.Context, permissions []Permission) *Verdicts
}

// Decision is what is known of a permission.
type Decision uint8

// The decisions. Unchecked is the zero value, so that a forgotten permission never passes.
const (
	Unchecked Decision = iota
	Allowed
	Denied
)

// MarshalText implements encoding.TextMarshaler.
func (d Decision) MarshalText() ([]byte, error) {
	return []byte([...]string{"unchecked", "allowed", "denied"}[d]), nil
}

// Method is how a Decision was found.
type Method string

// The methods.
const (
	ByRead   Method = "read"
	ByDryRun Method = "dry run"
	// ByTest is the cloud's own answer to what the caller may do.
	ByTest Method = "permission test"
)

// Verdict is the result for one permission. Its Problem says why that is not Allowed.
type Verdict struct {
	Result Decision
	Method Method
	Problem
}

// Verdicts are the results of one Test. The zero value is ready.
type Verdicts struct {
	// Caller says whose credentials were tested, if that is known.
	Caller string
	// Err is the first failure that is not about one permission, such as refused credentials.
	// Where a connection has services that fail apart, it joins the first of each.
	Err error

	byPermission map[Permission]Verdict
}

// Of returns a permission's verdict.
func (v *Verdicts) Of(p Permission) Verdict { return v.byPermission[p] }

// Set stores a permission's verdict.
func (v *Verdicts) Set(p Permission, verdict Verdict) {
	if v.byPermission == nil {
		v.byPermission = map[Permission]Verdict{}
	}
	v.byPermission[p] = verdict
}

// Fail keeps the first failure that is not about one permission.
func (v *Verdicts) Fail(err error) {
	if v.Err == nil {
		v.Err = err
	}
}

// Record stores what became of a request that needs a permission. A rejection shows nothing,
// since a cloud may look at a request's content before it looks at the caller. Nor does one
// action's rate limit, and once the cloud has answered others it ends no further test.
func (v *Verdicts) Record(p Permission, method Method, err error) {
	if err == nil {
		v.Set(p, Verdict{Result: Allowed, Method: method})
		return
	}
	failed := AsError(err)
	switch {
	case failed.Failure == Forbidden:
		v.Set(p, Verdict{Result: Denied, Method: method, Problem: failed.Problem})
	case failed.Failure.IsRejection(), failed.Failure == Throttled && v.hasAnswer():
		v.Set(p, Verdict{Problem: failed.Problem})
	default:
		v.Fail(err)
	}
}

func (v *Verdicts) hasAnswer() bool {
	for _, verdict := range v.byPermission {
		if verdict.Result != Unchecked {
			return true
		}
	}
	return false
}

// Call is one request and its result. It holds nothing of the user's.
type Call struct {
	Operation string `json:"operation"`
	// Class is a Failure, or "ok" for any definite answer.
	Class string `json:"class"`
	// Status and Code are those of an error reply.
	Status       int    `json:"status,omitempty"`
	Code         string `json:"code,omitempty"`
	Milliseconds int64  `json:"milliseconds"`
}
