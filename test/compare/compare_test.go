// Package compare holds berth to what upstream's managers left on the simulators. Each file
// of testdata was written by `berth-sim compare --record`, and names the peer's commit.
package compare

import (
	"slices"
	"testing"

	"berth.internal/berth/internal/lab/compare"
	"berth.internal/berth/internal/lab/sim/sims"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

func TestMain(m *testing.M) { bedtest.Main(m) }

func forEachScenario(t *testing.T, test func(*testing.T, string, compare.Scenario, compare.Record)) {
	for _, cloud := range sims.Names() {
		for _, scenario := range compare.Scenarios(cloud) {
			t.Run(cloud+"/"+scenario.Name, func(t *testing.T) {
				t.Parallel()
				record, err := compare.ReadRecord("testdata", cloud, scenario)
				bedtest.Check(t, err)
				test(t, cloud, scenario, record)
			})
		}
	}
}

func newWorld(t *testing.T, cloud string, scenario compare.Scenario) *compare.World {
	world, err := compare.NewWorld(t.Context(), cloud, scenario, testbed.Patience)
	bedtest.Check(t, err)
	t.Cleanup(world.Close)
	return world
}

func berth(t *testing.T) compare.Manager {
	return compare.Manager{Name: "berth", Binary: bedtest.Binary(t)}
}

func TestBerthAdoptsWhatUpstreamLeft(t *testing.T) {
	forEachScenario(t, func(t *testing.T, cloud string, scenario compare.Scenario, record compare.Record) {
		world := newWorld(t, cloud, scenario)
		bedtest.Check(t, world.Restore(t.Context(), record))
		takeover, err := world.TakeOver(t.Context(), berth(t))
		bedtest.Check(t, err)
		for _, change := range takeover.Changes {
			if compare.Reason(cloud, scenario.Name, compare.BerthTakesOver, change) == "" {
				t.Errorf("%s went from %q to %q", change.Key, change.Left, change.Right)
			}
		}
	})
}

func TestBerthMakesWhatUpstreamMade(t *testing.T) {
	forEachScenario(t, func(t *testing.T, cloud string, scenario compare.Scenario, record compare.Record) {
		made, err := newWorld(t, cloud, scenario).Play(t.Context(), berth(t))
		bedtest.Check(t, err)
		differences := compare.Differences(record.Facts, made.Facts)
		for _, difference := range differences {
			if compare.Reason(cloud, scenario.Name, compare.SideBySide, difference) == "" {
				t.Errorf("%s is %q; upstream made it %q", difference.Key, difference.Right, difference.Left)
			}
		}
		for _, listed := range compare.AllListed {
			isPromised := listed.Cloud == cloud && listed.Scenario == scenario.Name && listed.Only == compare.SideBySide
			isShown := func(d compare.Difference) bool { return listed.Covers(compare.SideBySide, d) }
			if isPromised && !slices.ContainsFunc(differences, isShown) {
				t.Errorf("berth does as upstream did in %s, but the docs say: %s", listed.Key, listed.Reason)
			}
		}
	})
}
