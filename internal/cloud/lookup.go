package cloud

import "context"

// Instances finds instances. Its methods are safe for concurrent use.
type Instances interface {
	// Claim says whether a Node is this cloud's business. It makes no call.
	Claim(Query) Claim

	// Scope names the place that holds a Node's instance: an account and region, a
	// project, a resource group or a vCenter. One wrong credential or permission
	// hides a whole scope, so deletions are held by scope. It makes no call.
	Scope(Query) string

	// Lookup calls answer exactly once for each query, with the query's index, as
	// soon as that answer is known and before Lookup returns. answer may be called
	// from several goroutines, and does not block.
	//
	// Answers come from calls made during this Lookup, never from a cache of
	// instances. The number of calls follows pages, not queries; a lone query takes
	// the shortest path; and once the cloud refuses or fails, the number of further
	// calls does not depend on the number of queries. Lookup returns promptly when
	// ctx ends.
	Lookup(ctx context.Context, queries []Query, answer func(int, Answer))
}

// Witness looks for any instance that the cloud marks as this cluster's.
type Witness interface {
	// HasClusterInstance reports whether a scope shows any instance of this cluster,
	// which proves that the credentials can see the cluster.
	HasClusterInstance(ctx context.Context, scope string) (bool, error)
}

// Claim is a cloud's interest in a Node.
type Claim uint8

// The claims.
const (
	// Managed is a Node whose instance is looked up. That includes one whose
	// providerID has this cloud's scheme but is malformed.
	Managed Claim = iota
	// Foreign is a Node with another scheme's providerID, or with the cloud's own
	// opt-out label. It is never written to and never deleted.
	Foreign
	// Unmanaged is a Node that has no instance by design. Its taint is lifted, its
	// routes count as present, and it is never looked up or deleted.
	Unmanaged
)

// Need says which parts of an Instance the caller will read. An adapter may fill in
// more where that costs no call.
type Need uint8

// The needs. With none, only existence is asked about.
const (
	// NeedAddresses asks for IPs, Names, PodRanges and Routing.
	NeedAddresses Need = 1 << iota
	// NeedLabels asks for Zone, Region, Type and Labels.
	NeedLabels
	// NeedPower asks for Power, and for proof of deletion where the cloud has it.
	NeedPower
	// NeedPodMasks asks for PodMasks.
	NeedPodMasks
	// NeedDirect makes Absent come from asking for this very instance, and never
	// from a gap in a list. A Node's deletion rests on it.
	NeedDirect
)

// Has reports whether n includes any of other.
func (n Need) Has(other Need) bool { return n&other != 0 }

// Query is what a Node says about its instance. All of its text is the kubelet's,
// and so untrusted.
type Query struct {
	Name       string
	ProviderID string
	SystemUUID string
	// Labels are the Node's own, and must not be changed.
	Labels map[string]string
	Need   Need
	// SeeksSuccessor asks WithSuccessors for Answer.Successor.
	SeeksSuccessor bool
	// SeeksAnyTrace is for a caller that wants to rule a machine out, and not to identify one. Where
	// Name is sought as what a guest reports, a machine's display name counts too, and a stopped
	// machine counts beside one that runs.
	SeeksAnyTrace bool
}

// Outcome is the kind of an Answer.
type Outcome uint8

// The outcomes.
const (
	// Unknown is any failure, partial view or place that was not searched. It is the
	// zero value, so that a forgotten case changes nothing.
	Unknown Outcome = iota
	// Found comes with an Instance.
	Found
	// Absent means that every call succeeded and the instance is not there.
	Absent
	// Ambiguous means that several instances match equally well.
	Ambiguous
	// Invalid means that the providerID cannot be read, or may not be used.
	Invalid
)

func (o Outcome) String() string {
	return [...]string{"unknown", "found", "absent", "ambiguous", "invalid"}[o]
}

// Answer is a cloud's reply to a Query.
type Answer struct {
	Outcome  Outcome
	Instance *Instance
	// Err says why the outcome is Unknown. It is an *Error.
	Err error
	// Problem says what was sought and where (Absent) or what is wrong with the
	// providerID (Invalid), and what the operator can do.
	Problem Problem
	// Proof, with Absent, is the cloud's own statement that the instance is gone,
	// such as "EC2 reports the state terminated". It is empty for plain absence.
	Proof string
	// Candidates are the equal matches of an Ambiguous outcome.
	Candidates []Candidate
	// Successor, with Absent, is another instance that has the Node's name or system UUID.
	// It only words a finding: no decision rests on it.
	Successor *Candidate
}

// ThenRegisterAgain ends a fix that changes the kubelet's --provider-id. A kubelet sends it
// only when it creates its Node, so a restart alone changes nothing.
const ThenRegisterAgain = ", then delete the Node and restart the kubelet"

// Candidate is one of several instances that match a Node.
type Candidate struct {
	Name, ProviderID string
}

// LookupAll waits for all the answers of a Lookup, and returns them in order.
func LookupAll(ctx context.Context, instances Instances, queries []Query) []Answer {
	answers := make([]Answer, len(queries))
	if len(queries) > 0 {
		instances.Lookup(ctx, queries, func(i int, a Answer) { answers[i] = a })
	}
	return answers
}
