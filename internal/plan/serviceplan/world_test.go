package serviceplan

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/finding"
	"berth.internal/berth/internal/lab/bubble"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/plan/deletion"
)

var (
	noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

	trusted = deletion.Controls{Asked: 2}
	blind   = deletion.Controls{Asked: 2, Absent: 2}
)

func yes() bool { return true }

// world is one Service on the model cloud, with the facts that a controller would keep.
type world struct {
	*testing.T
	cloud   bubble.Balancers
	service *v1.Service
	Facts
	// fails says how the cloud fails a change, by the start of its words.
	fails map[string]cloud.Failure
	// afterChange, when set, runs after each change that is made.
	afterChange func(cloud.Change)
}

// newWorld has a new Service with the port 80, and the Nodes a1 and a2.
func newWorld(t *testing.T) *world {
	w := &world{T: t, service: testbed.NewService("web", ports(80))}
	w.service.UID = "web"
	w.Sight = Sight{Controls: trusted, IsSettled: yes}
	w.nodes("a1", "a2")
	return w
}

// serving is newWorld once the Service has its address, as a new process finds it.
func serving(t *testing.T) *world {
	w := newWorld(t)
	w.converge()
	w.HasChanged = false
	return w
}

// ports gives each port the node port 30000 above it.
func ports(numbers ...int32) testbed.ServiceOption {
	return func(s *v1.Service) {
		testbed.WithPorts(numbers...)(s)
		for _, port := range numbers {
			testbed.WithNodePort(port, 30000+port)(s)
		}
	}
}

func deleted(s *v1.Service) { s.DeletionTimestamp = &metav1.Time{Time: noon} }

func annotated(key, value string) testbed.ServiceOption { return testbed.WithAnnotation(key, value) }

func (w *world) edit(options ...testbed.ServiceOption) {
	for _, option := range options {
		option(w.service)
	}
}

// nodes replaces the Nodes. A name that ends in ? is on its way up, and one in ! has no known instance.
func (w *world) nodes(names ...string) {
	w.Candidates = nil
	for _, marked := range names {
		name := strings.TrimRight(marked, "?!")
		candidate := Candidate{Backend: cloud.Backend{Node: name, ProviderID: "test://" + name}, Waits: strings.HasSuffix(marked, "?")}
		if strings.HasSuffix(marked, "!") {
			candidate.Unfit = &cloud.Problem{Cause: "its instance is unknown", Fix: "find it"}
		}
		w.Candidates = append(w.Candidates, candidate)
	}
}

// loseAll is what the wrong account shows.
func (w *world) loseAll() { w.cloud = bubble.Balancers{} }

func (w *world) facts() Facts {
	facts := w.Facts
	facts.Rules = bubble.Rules{}
	facts.Site, _ = w.cloud.Survey(w.Context(), nil)
	facts.Own = w.cloud.Parts(string(w.service.UID))
	facts.Shared = facts.Site.Shared(Spec(w.service), facts.Own)
	return facts
}

func (w *world) plan() Plan { return ForService(w.service, w.facts()) }

// converge carries plans out as the controller does. It returns the changes that it made, and the last plan.
func (w *world) converge() (made []string, last Plan) {
	w.Helper()
	w.Attempts.Failed = map[ChangeKey]error{}
	w.Refused = map[string]error{}
	for range 50 {
		last = w.plan()
		if len(last.Changes) == 0 {
			w.service = last.Stored(w.service, noon)
			return made, last
		}
		if !last.Finalizer || last.IsOver {
			w.Errorf("there are changes to make, and no finalizer: %v", say(last.Changes))
		}
		for _, change := range last.Next() {
			if w.make(change) {
				made = append(made, bubble.Say(change))
			}
		}
	}
	w.Fatalf("the plans do not end: %q", made)
	return made, last
}

func (w *world) make(change cloud.Change) (isMade bool) {
	for start, failure := range w.fails {
		if strings.HasPrefix(bubble.Say(change), start) {
			w.Attempts.Failed[KeyOf(change)] = &cloud.Error{Failure: failure, Problem: cloud.Problem{Cause: "it says no", Fix: "ask again"}}
			return false
		}
	}
	result := w.cloud.Make(change)
	if result.Err != nil {
		w.Fatalf("%s: %v", bubble.Say(change), result.Err)
	}
	for id, err := range result.Refused {
		w.Refused[id] = err
	}
	w.HasChanged = w.HasChanged || !IsMembership(change)
	if w.afterChange != nil {
		w.afterChange(change)
	}
	return true
}

// part returns the Service's existing part with a key such as "listener 80".
func (w *world) part(key string) cloud.Part {
	w.Helper()
	parts := slices.Concat(w.cloud.Parts("web"), w.cloud.Parts(""))
	i := slices.IndexFunc(parts, func(p cloud.Part) bool { return p.Key.String() == key })
	if i < 0 {
		w.Fatalf("there is no %s", key)
	}
	return parts[i]
}

// addLeftover makes a shared rule that no balancer uses.
func (w *world) addLeftover() {
	rule := cloud.Part{Key: cloud.PartKey{Kind: "group", Name: "z"}, Role: cloud.RoleRule, Shared: true}
	w.cloud.Make(cloud.Change{Action: cloud.Create, Part: rule})
}

func say(changes []cloud.Change) (words []string) {
	for _, change := range changes {
		words = append(words, bubble.Say(change))
	}
	return words
}

func codes(findings []finding.Finding) (all []finding.Code) {
	for _, f := range findings {
		all = append(all, f.Code)
	}
	return all
}

func expect[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// outcome is a row of a table: what happens to a Service, and what berth then does.
type outcome struct {
	name string
	// isNew starts from newWorld, and not from serving.
	isNew bool
	given func(*world)

	made     []string
	findings []finding.Code
	// A serving Service keeps its address and finalizer, and a new one gets them, unless the row says otherwise.
	noAddress, noFinalizer bool
}

func checkOutcomes(t *testing.T, rows []outcome) {
	for _, row := range rows {
		t.Run(row.name, func(t *testing.T) {
			w := newWorld(t)
			if !row.isNew {
				w = serving(t)
			}
			row.given(w)
			made, last := w.converge()
			expect(t, "changes", made, row.made)
			expect(t, "findings", codes(last.Findings), row.findings)
			expect(t, "has the finalizer", HasFinalizer(w.service), !row.noFinalizer)
			address := []string{"203.0.113.1"}
			if row.noAddress {
				address = nil
			}
			expect(t, "address", Ingress(w.service), address)
		})
	}
}

// creation is how the Service of newWorld gets its balancer.
var creation = []string{
	"create firewall main", "create rule 80 from all", "create group a", "create balancer main",
	"create pool 30080", "add members pool 30080: a1 a2", "create listener 80",
}

// cleanup is how it loses it.
var cleanup = []string{"delete balancer main", "delete group a", "delete pool 30080", "delete firewall main"}
