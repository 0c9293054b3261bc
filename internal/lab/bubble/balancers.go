package bubble

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"berth.internal/berth/internal/cloud"
)

// Balancers is a small model cloud, for tests of what is the same on all clouds. The zero value is empty.
type Balancers struct {
	// Lag is how long a write takes to show in a survey.
	Lag time.Duration
	// Before, when set, is called before each request, in the words of Say, or with "survey" or
	// "read UID". It may sleep. Its error is the request's.
	Before func(ctx context.Context, request string) error
	// Refuses, when set, picks the members that cannot be added.
	Refuses func(member string) bool
	// IsWrongAccount, when set, says that a survey shows nothing.
	IsWrongAccount func() bool
	// Misses, when set, picks the changes that succeed and have no effect.
	Misses func(cloud.Change) bool

	mu        sync.Mutex
	history   []moment
	addresses int
	requests  []string
}

type moment struct {
	at       time.Time
	contents site
}

// Say words a change, as in "create listener 80" or "add members pool 30080: a1 a2".
func Say(change cloud.Change) string {
	words := fmt.Sprintf("%s %s", change.Action, change.Part.Key)
	if len(change.Members) > 0 {
		words += ": " + strings.Join(change.Members, " ")
	}
	return words
}

// Requests returns the requests since it was last called, those that failed too.
func (b *Balancers) Requests() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	requests := b.requests
	b.requests = nil
	return requests
}

func (b *Balancers) enter(ctx context.Context, request string) error {
	b.mu.Lock()
	b.requests = append(b.requests, request)
	b.mu.Unlock()
	if b.Before == nil {
		return nil
	}
	return b.Before(ctx, request)
}

// Survey implements cloud.Balancers.
func (b *Balancers) Survey(ctx context.Context, _ []cloud.Backend) (cloud.Site, error) {
	if err := b.enter(ctx, "survey"); err != nil {
		return nil, err
	}
	if b.IsWrongAccount != nil && b.IsWrongAccount() {
		return site{}, nil
	}
	return b.contents(b.Lag), nil
}

// contents returns the cloud as it was some time ago.
func (b *Balancers) contents(ago time.Duration) site {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, m := range slices.Backward(b.history) {
		if ago == 0 || time.Since(m.at) >= ago {
			return m.contents
		}
	}
	return site{}
}

// Read implements cloud.Balancers.
func (b *Balancers) Read(ctx context.Context, surveyed cloud.Site, service cloud.Service) ([]cloud.Part, error) {
	if err := b.enter(ctx, "read "+service.UID); err != nil {
		return nil, err
	}
	return surveyed.(site).partsOf(service.UID), nil
}

// Health implements cloud.Balancers.
func (*Balancers) Health(context.Context, cloud.Part) ([]cloud.MemberHealth, error) { return nil, nil }

// Apply implements cloud.Balancers.
func (b *Balancers) Apply(ctx context.Context, changes []cloud.Change) []cloud.Result {
	results := make([]cloud.Result, len(changes))
	for i, change := range changes {
		results[i].Err = b.enter(ctx, Say(change))
		if results[i].Err == nil && (b.Misses == nil || !b.Misses(change)) {
			results[i] = b.Make(change)
		}
	}
	return results
}

// Make makes a change as someone other than berth would.
func (b *Balancers) Make(change cloud.Change) cloud.Result {
	b.mu.Lock()
	defer b.mu.Unlock()
	next := site{}
	if len(b.history) > 0 {
		next = b.history[len(b.history)-1].contents.clone()
	}
	owner := change.Part.Args["owner"]
	if next[owner] == nil {
		next[owner] = map[cloud.PartKey]cloud.Part{}
	}
	b.history = append(b.history, moment{at: time.Now(), contents: next})
	return b.change(next[owner], change)
}

func (b *Balancers) change(parts map[cloud.PartKey]cloud.Part, change cloud.Change) cloud.Result {
	key := change.Part.Key
	part, exists := parts[key]
	var result cloud.Result
	switch {
	case change.Action == cloud.Delete:
		maps.DeleteFunc(parts, func(_ cloud.PartKey, p cloud.Part) bool { return p.Key == key || p.In == key })
		return result
	case change.Action == cloud.Create && !exists:
		part = change.Part
		if key == balancerKey {
			b.addresses++
			part.Ingress = []string{fmt.Sprintf("203.0.113.%d", b.addresses)}
		}
	case !exists:
		return cloud.Result{Err: &cloud.Error{Failure: cloud.Rejected, Problem: cloud.Problem{Cause: "there is no " + key.String()}}}
	case change.Action == cloud.Update:
		part.Fields = change.Part.Fields
	case change.Action == cloud.AddMembers:
		part.Members, result.Refused = b.join(part.Members, change.Members)
	case change.Action == cloud.RemoveMembers:
		part.Members = slices.DeleteFunc(slices.Clone(part.Members), func(id string) bool { return slices.Contains(change.Members, id) })
	}
	parts[key] = part
	result.Parts = []cloud.Part{part}
	return result
}

func (b *Balancers) join(present, joining []string) (members []string, refused map[string]error) {
	members = slices.Clone(present)
	refused = map[string]error{}
	for _, id := range joining {
		if b.Refuses != nil && b.Refuses(id) {
			refused[id] = &cloud.Error{Failure: cloud.Rejected, Problem: cloud.Problem{Cause: "it is not running", Fix: "start it"}}
		} else {
			members = append(members, id)
		}
	}
	slices.Sort(members)
	return slices.Compact(members), refused
}

// Parts returns the parts that a Service has now. With "", it returns the shared ones.
func (b *Balancers) Parts(uid string) []cloud.Part { return b.contents(0).partsOf(uid) }

// Reached returns the members that a Service's port leads to, from any source that has a rule.
func (b *Balancers) Reached(uid string, port int32) []string {
	now := b.contents(0)
	listener := now[uid][cloud.PartKey{Kind: "listener", Name: fmt.Sprint(port)}]
	isOpen := slices.ContainsFunc(now.partsOf(uid), func(p cloud.Part) bool {
		return p.Role == cloud.RoleRule && strings.HasPrefix(p.Key.Name, fmt.Sprint(port, " from"))
	})
	var reached []string
	for _, member := range now[uid][cloud.PartKey{Kind: "pool", Name: listener.Fields["pool"]}].Members {
		if _, isLetIn := now[sharedOwner][groupRule(member).Key]; isOpen && isLetIn {
			reached = append(reached, member)
		}
	}
	return reached
}
