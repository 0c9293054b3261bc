package soak

import (
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/armsim"
	"berth.internal/berth/internal/lab/sim/ec2sim"
	"berth.internal/berth/internal/lab/sim/gcesim"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

// clusterCIDR holds 128 ranges of each family, so that a long run reuses them.
const clusterCIDR = "10.244.0.0/17,fd00:244::/57"

// platform is a cloud, and how a cluster on it gets its pod network.
type platform struct {
	name  string
	start sim.Start
	// allocates is true where berth hands out pod CIDRs.
	allocates bool
	flags     []string
}

var platforms = []platform{
	{"aws", ec2sim.Start, false, []string{"--cluster-cidr=" + clusterCIDR}},
	{"azure", armsim.Start, true, []string{"--cluster-cidr=" + clusterCIDR, "--allocate-node-cidrs", "--cidr-allocator-type=CloudAllocator"}},
	{"gce", gcesim.Start, true, []string{"--cluster-cidr=" + clusterCIDR, "--allocate-node-cidrs"}},
	{"vsphere", startWithNSX, false, []string{"--cluster-cidr=" + clusterCIDR}},
}

// onEveryCloud runs the clouds at once, however few processors there are: a run
// spends most of its time waiting.
func onEveryCloud(t *testing.T, test func(t *testing.T, index int, p platform)) {
	var wg sync.WaitGroup
	for i, p := range platforms {
		wg.Go(func() { t.Run(p.name, func(t *testing.T) { test(t, i, p) }) })
	}
	wg.Wait()
}

func setting(t *testing.T, name string, fallback uint64) uint64 {
	text := strings.TrimSpace(os.Getenv(name))
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		t.Fatalf("%s=%q: use a whole number, such as 1000", name, text)
	}
	return n
}

func TestSoak(t *testing.T) {
	t.Parallel()
	seed, faults := setting(t, "BERTH_SOAK_SEED", 1), int(setting(t, "BERTH_SOAK_FAULTS", 0))
	t.Logf("BERTH_SOAK_SEED=%d", seed)
	only, err := regexp.Compile(os.Getenv("BERTH_SOAK_ONLY"))
	bedtest.Check(t, err)
	isChosen := func(k faultKind) bool { return only.MatchString(k.name) }
	if !slices.ContainsFunc(slices.Concat(stormKinds, zonalKinds, balancingKinds, trials), isChosen) {
		t.Fatalf("BERTH_SOAK_ONLY=%q matches no fault: use a pattern such as frozen|rival", only)
	}
	bedtest.Binary(t)
	began := time.Now()
	tallies := make([]tally, len(platforms))
	onEveryCloud(t, func(t *testing.T, i int, p platform) {
		r := newRun(t, p, seed, &tallies[i])
		inStorms, asTrials := r.kinds(only)
		share := (faults + len(platforms) - 1) / len(platforms)
		bedtest.Check(t, r.soak(schedule(r.dice("schedule"), share, inStorms, asTrials)))
	})
	fmt.Printf("Soak with seed %d took %v:\n", seed, time.Since(began).Round(time.Second))
	printSummary(tallies)
}

// run is the soak of one cloud. It ends at the first error, which is ctx's cause.
type run struct {
	platform
	ctx  context.Context
	fail context.CancelCauseFunc
	seed uint64

	cluster *testbed.Cluster
	history *testbed.History
	webhook *testbed.Webhook
	cloud   sim.Cloud
	// router is nil on a cloud without routes.
	router   sim.Router
	managers *managers
	fleet    fleet
	referee  referee
	tally    *tally
	// services is nil on a cloud without load balancers.
	services   *services
	cloudTraps traps
}

func newRun(t *testing.T, p platform, seed uint64, tally *tally) *run {
	r := &run{platform: p, seed: seed, tally: tally}
	r.ctx, r.fail = context.WithCancelCause(t.Context())
	r.cluster = bedtest.Cluster(t, testbed.Options{
		ServiceCIDRs: testbed.ServicesDualStack, APIServerFlags: []string{testbed.ReplayableNodes, replayableServices},
	})
	r.history = bedtest.History(t, r.cluster)
	r.webhook = bedtest.Webhook(t, r.cluster, testbed.BerthUser)
	r.cloud = bedtest.Cloud(t, p.start)
	// Latency and small pages let a fault begin or end in the middle of a pass.
	r.cloud.Faults().SetLatency(10 * time.Millisecond)
	r.cloud.SetPageSize(20)
	if r.router, _ = r.cloud.(sim.Router); r.router != nil {
		r.router.SetRouteQuota(1000)
	}
	r.managers = newManagers(t, bedtest.Berth(t, r.cluster, p.name, r.cloud), append([]string{
		"--node-monitor-period=1s", "--node-status-update-frequency=3s", "--route-reconciliation-period=5s",
		"--load-balancer-reconciliation-period=20s",
	}, p.flags...))
	if cloud, hasBalancers := r.cloud.(sim.Balancing); hasBalancers {
		r.refereeServices(t, cloud)
	}
	return r
}

func (r *run) soak(rounds []round) error {
	stopWatching := r.every(100*time.Millisecond, func() error {
		if err := r.managers.revive(); err != nil {
			return err
		}
		return r.judge()
	})
	r.check(r.populate())
	stopServiceChurn := r.startServices()
	dice := r.dice("churn")
	stopChurn := r.every(500*time.Millisecond, func() error { return r.churn(dice) })
	for _, round := range rounds {
		r.check(r.play(round))
	}
	stopChurn()
	stopServiceChurn()
	r.check(r.converge())
	stopWatching()
	r.check(r.history.Sync(r.ctx))
	r.check(r.judge())
	r.tally.add("cloud calls", r.cloud.Faults().Count(nil))
	return context.Cause(r.ctx)
}

// startServices has Services come, change and go, on a cloud that has load balancers.
func (r *run) startServices() (stop func()) {
	if r.services == nil || r.ctx.Err() != nil {
		return func() {}
	}
	r.check(r.populateServices())
	dice := r.dice("Services")
	return r.every(500*time.Millisecond, func() error { return r.churnServices(dice) })
}

func (r *run) check(err error) {
	if err != nil {
		r.fail(err)
	}
}

// every repeats step in the background. stop lets the current step finish.
func (r *run) every(pause time.Duration, step func() error) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		for ctx.Err() == nil {
			r.check(step())
			sleep(ctx, pause)
		}
	})
	return func() {
		cancel()
		wg.Wait()
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func (r *run) await(what string, holds func() bool) error {
	// Other faults go on meanwhile, and a refused login alone keeps berth from vCenter for minutes.
	return testbed.PollFor(r.ctx, 3*testbed.Patience, func() error {
		if !holds() {
			return fmt.Errorf("gave up waiting until %s", what)
		}
		return nil
	})
}

// tally counts what a run did, for the summary.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[what] += n
}

func printSummary(tallies []tally) {
	totals := map[string]int{}
	for i := range tallies {
		for what, n := range tallies[i].counts {
			totals[what] += n
		}
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, p := range platforms {
		fmt.Fprint(w, "\t", p.name)
	}
	fmt.Fprintln(w, "\tall")
	for _, what := range slices.Sorted(maps.Keys(totals)) {
		fmt.Fprint(w, what)
		for i := range tallies {
			fmt.Fprint(w, "\t", tallies[i].counts[what])
		}
		fmt.Fprintf(w, "\t%d\n", totals[what])
	}
	_ = w.Flush()
}
