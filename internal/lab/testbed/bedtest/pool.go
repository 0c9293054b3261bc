package bedtest

import (
	"context"
	"errors"
	"flag"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"berth.internal/berth/internal/lab/testbed"
)

// waitingTests is how many tests keep about one processor busy, when each mostly waits for berth's timers.
const waitingTests = 4

// Main is the TestMain of a package whose tests mostly wait. Unless -parallel says otherwise,
// it runs more of them at once than a small machine has processors. It then stops the pools' clusters.
func Main(m *testing.M, pools ...*Pool) {
	if err := flag.Set("test.parallel", strconv.Itoa(max(waitingTests, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
	m.Run()
	for _, pool := range pools {
		for _, c := range pool.idle {
			c.Stop()
		}
	}
}

// Pool lends clusters to tests, since to start one is more work than most tests do. Give it to Main.
type Pool struct {
	// ServiceCIDRs is as in testbed.Options.
	ServiceCIDRs string

	mu   sync.Mutex
	idle []*testbed.Cluster
}

// Cluster returns a cluster with Audit that is as new, and is this test's alone until it ends.
func (p *Pool) Cluster(t testing.TB) *testbed.Cluster {
	t.Helper()
	c := p.take()
	if c == nil {
		var err error
		c, err = testbed.Start(t.Context(), testbed.Options{ServiceCIDRs: p.ServiceCIDRs, Audit: true})
		Check(t, err)
	}
	t.Cleanup(func() { p.giveBack(t, c) })
	return c
}

func (p *Pool) take() *testbed.Cluster {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	c := p.idle[0]
	p.idle = p.idle[1:]
	return c
}

func (p *Pool) giveBack(t testing.TB, c *testbed.Cluster) {
	// The cluster may be why the test failed, and must not fail the next one too.
	if t.Failed() {
		c.Stop()
		return
	}
	if err := c.Reset(context.WithoutCancel(t.Context())); err != nil {
		c.Stop()
		if !errors.Is(err, testbed.ErrSpent) {
			t.Errorf("resetting the cluster: %v", err)
		}
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, c)
}
