// Package bench measures how fast a manager brings Nodes up, beside the fastest that
// the same API server allows. docs/performance.md has the method.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/sims"
	"berth.internal/berth/internal/lab/testbed"
)

// maxNodes leaves sim.NumberedMachine room for the Nodes that join later.
const maxNodes = 40_000

// Options are the benchmark's settings.
type Options struct {
	Cloud, Pool   string
	Nodes, Runs   int
	ByName, Lone  bool
	Latency       time.Duration
	Binary, Flags string
	Peer          string
	// PeerFlags has a line for each way in which the peer is to run. With none it runs with its defaults.
	PeerFlags []string
}

// Check reports every mistake in the options.
func (o *Options) Check() error {
	var mistakes []error
	if o.Nodes < 1 || o.Nodes > maxNodes {
		mistakes = append(mistakes, fmt.Errorf("--nodes: %d is out of range; use 1 to %d", o.Nodes, maxNodes))
	}
	if o.Runs < 1 {
		mistakes = append(mistakes, fmt.Errorf("--runs: %d would measure nothing; use 1 or more", o.Runs))
	}
	if o.Latency <= 0 {
		mistakes = append(mistakes, fmt.Errorf("--latency: %v is no time; use one such as 100ms", o.Latency))
	}
	if o.Peer != "" {
		path, err := exec.LookPath(o.Peer)
		if err == nil {
			o.Peer, err = filepath.Abs(path)
		}
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("--peer: %w", err))
		}
	}
	return errors.Join(mistakes...)
}

// contender is the floor, which has no binary, or a manager.
type contender struct {
	name, binary string
	flags        []string
	samples      []sample
}

type bench struct {
	Options
	cloud    sim.Cloud
	ids      []sim.Identity
	fence    *testbed.Fence
	snapshot string
	// added counts the machines so far.
	added int
}

// Run measures each contender in turn, each time on a fresh copy of one cluster.
func Run(ctx context.Context, out, progress io.Writer, o Options) error {
	start, err := sims.Named(o.Cloud)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "berth-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	b := &bench{Options: o, snapshot: filepath.Join(dir, "cluster")}
	if b.cloud, err = start(sim.Options{Dir: dir, NoRateLimits: true, Instant: true}); err != nil {
		return err
	}
	defer b.cloud.Close()
	if b.fence, err = testbed.StartFence(); err != nil {
		return err
	}
	defer b.fence.Close()
	b.cloud.Faults().SetLatency(o.Latency)
	fmt.Fprintf(progress, "Registering %d Nodes.\n", o.Nodes)
	if err := b.populate(ctx); err != nil {
		return err
	}

	contenders := o.contenders()
	var lone []string
	for run := 1; run <= o.Runs; run++ {
		for _, c := range contenders {
			s, err := b.measure(ctx, c, o.Lone && run == o.Runs && c.name == "berth")
			if err = errors.Join(err, b.fence.Err()); err != nil {
				return fmt.Errorf("%s, run %d: %w", c.name, run, err)
			}
			fmt.Fprintf(progress, "Run %d: %s took %.2f s.\n", run, c.name, s.span.Seconds())
			c.samples, lone = append(c.samples, s), append(lone, s.notes...)
		}
	}
	return b.report(out, contenders, lone)
}

// contenders returns the floor first.
func (o Options) contenders() []*contender {
	all := []*contender{{name: "floor"}, {name: "berth", binary: o.Binary, flags: strings.Fields(o.Flags)}}
	if o.Peer == "" {
		return all
	}
	lines := o.PeerFlags
	if len(lines) == 0 {
		lines = []string{""}
	}
	for i, line := range lines {
		peer := &contender{name: "peer", binary: o.Peer, flags: []string{"--configure-cloud-routes=false"}}
		if len(lines) > 1 {
			peer.name = fmt.Sprint("peer ", i+1)
		}
		peer.flags = slices.Concat(peer.flags, testbed.UpstreamFlags(o.Cloud), strings.Fields(line))
		all = append(all, peer)
	}
	return all
}

func (b *bench) addMachine() (sim.Identity, error) {
	m := sim.NumberedMachine(b.added)
	m.Pool = b.Pool
	b.added++
	return b.cloud.Add(m)
}

func (b *bench) nodeOptions() []testbed.NodeOption {
	if b.ByName {
		return []testbed.NodeOption{testbed.WithImages(), testbed.WithoutProviderID()}
	}
	return []testbed.NodeOption{testbed.WithImages()}
}

// each does one thing for many items, with as many workers as the floor has.
func each[T any](ctx context.Context, items []T, do func(context.Context, int, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(floorWorkers)
	for i, item := range items {
		group.Go(func() error { return do(ctx, i, item) })
	}
	return group.Wait()
}

func (b *bench) populate(ctx context.Context) error {
	cluster, err := testbed.Start(ctx, testbed.Options{})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	for range b.Nodes {
		id, err := b.addMachine()
		if err != nil {
			return err
		}
		b.ids = append(b.ids, id)
	}
	if err := each(ctx, b.ids, func(ctx context.Context, _ int, id sim.Identity) error {
		_, err := cluster.Register(ctx, id, b.nodeOptions()...)
		return err
	}); err != nil {
		return err
	}
	if err := os.Mkdir(b.snapshot, 0o700); err != nil {
		return err
	}
	return cluster.Snapshot(b.snapshot)
}
