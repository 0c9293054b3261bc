package routes

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
)

// lists stands for one list after another, on a clock of its own.
type lists struct {
	routes []staticRoute
	known  realizations
	now    time.Time
}

func newLists(n int) *lists {
	l := &lists{now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	for i := range n {
		l.routes = append(l.routes, staticRoute{Object: nsx.Object{ID: strconv.Itoa(i)}, ModifiedTime: int64(i)})
	}
	return l
}

// after returns the IDs that the next list asks about, all of which have one state.
func (l *lists) after(d time.Duration, state string) (asked []string) {
	l.now = l.now.Add(d)
	l.known = l.known.keptFor(l.routes)
	for _, s := range l.known.toRead(l.routes, l.now) {
		l.known[s.version()].asked = l.now
		l.known[s.version()].record(s, nsx.Realization{State: state}, true)
		asked = append(asked, s.ID)
	}
	return asked
}

func TestWhichRoutesAreReadAgain(t *testing.T) {
	l := newLists(3)
	want := func(d time.Duration, ids ...string) {
		t.Helper()
		if got := slices.Sorted(slices.Values(l.after(d, nsx.Realized))); !slices.Equal(got, ids) {
			t.Errorf("asked about %v, want %v", got, ids)
		}
	}
	want(0, "0", "1", "2")
	want(time.Minute)

	l.routes[0].CreateTime++
	want(time.Second, "0")
	l.routes[1].Revision++
	want(time.Second, "1")
	want(confirmAfter, "1")
	want(confirmAfter)

	want(time.Hour, "0", "2")
	want(time.Second, "1")
	want(time.Second)
}

func TestManyOpenRoutesTakeTurns(t *testing.T) {
	l := newLists(2 * readsPerList)
	newest := l.routes[len(l.routes)-1].ID
	asked := map[string]bool{}
	for range 3 {
		ids := l.after(time.Second, nsx.Unrealized)
		if len(ids) != readsPerList || !slices.Contains(ids, newest) {
			t.Fatalf("asked about %v, want %d with %s", ids, readsPerList, newest)
		}
		for v, entry := range l.known {
			if isPending := entry.effect == cloud.EffectPending; isPending != slices.Contains(ids, v.id) {
				t.Fatalf("pending is %v for %s, after asking about %v", isPending, v.id, ids)
			}
		}
		for _, id := range ids {
			asked[id] = true
		}
	}
	if len(asked) != len(l.routes) {
		t.Errorf("asked about %d of %d routes", len(asked), len(l.routes))
	}
}

func TestAFailedReadKeepsOnlyAVerdict(t *testing.T) {
	for before, want := range map[cloud.Effect]cloud.Effect{
		cloud.InForce: cloud.InForce, cloud.EffectFailed: cloud.EffectFailed, cloud.EffectPending: cloud.EffectUnknown,
	} {
		entry := realizations{{}: {effect: before}}.keptFor([]staticRoute{{}})[version{}]
		entry.recordFailure(staticRoute{}, errors.New("no answer"))
		if entry.effect != want {
			t.Errorf("the effect %d became %d, want %d", before, entry.effect, want)
		}
	}
}

func TestDoubtKeepsOnlyAVerdict(t *testing.T) {
	for before, want := range map[cloud.Effect]cloud.Effect{
		cloud.InForce: cloud.InForce, cloud.EffectFailed: cloud.EffectFailed,
		cloud.EffectPending: cloud.EffectUntold, cloud.EffectUnknown: cloud.EffectUntold,
	} {
		entry := realizations{{}: {effect: before}}.keptFor([]staticRoute{{}})[version{}]
		entry.record(staticRoute{}, nsx.Realization{State: nsx.Unrealized, Doubt: "no entity"}, true)
		if entry.effect != want {
			t.Errorf("the effect %d became %d, want %d", before, entry.effect, want)
		}
	}
}
