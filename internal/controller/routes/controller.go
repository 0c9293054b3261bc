// Package routes keeps a cloud route for each Node's pod ranges. It never writes a
// Node: it tells the node controller how the routes stand. Package routeplan decides;
// this package lists, and makes the changes.
//
// Goroutines, all joined by Run: one for each batch of changes in flight, and a timer's.
//
// Lock order: Controller.mu is the only lock, and a leaf. While it is held nothing logs,
// and neither the cloud nor another controller is called.
package routes

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/controller/fleet"
	"berth.internal/berth/internal/controller/pace"
	"berth.internal/berth/internal/plan"
	"berth.internal/berth/internal/plan/routeplan"
)

// passGap keeps a new Node's route within a second of its pod CIDR, and gathers a crowd
// of new Nodes into few writes.
const passGap = 700 * time.Millisecond

// Nodes is the fleet, and the writer of Nodes.
type Nodes interface {
	Views() []fleet.View
	SetRoutes(states map[string]plan.RouteState, fallback plan.RouteState)
}

// Options are what a Controller works with.
type Options struct {
	Router cloud.Router
	// Instances is asked whether the credentials work, when Router shows no table, and about
	// the machines of routes that may be another cluster's.
	Instances    cloud.Instances
	ClusterCIDRs []netip.Prefix
	// Period is the time between passes when nothing happens.
	Period time.Duration
	DryRun bool
}

// Controller runs one pass at a time: list, plan, and start the changes. A change
// may outlast its pass.
type Controller struct {
	Options
	// Listed is closed once the first list has succeeded or failed.
	Listed chan struct{}
	// wake says that the plan may have changed, and instanceFound that the fleet has found
	// an instance that it did not have, or had only as a silent one.
	wake, instanceFound pace.Signal

	// Only Run's own goroutine touches these.
	nodes    Nodes
	applying sync.WaitGroup
	known    routeplan.Knowledge
	states   map[string]plan.RouteState
	// undecided is true while new Nodes wait to hear whether the cluster has routes.
	undecided bool
	// failures counts the lists in a row that failed, and logged is what was last said of them.
	failures int
	logged   listFailure
	// nextInquiry is the earliest time to ask again about routes that may be another cluster's.
	nextInquiry time.Time

	mu   sync.Mutex
	past routeplan.Past
}

// New returns a Controller that has not started.
func New(o Options) *Controller {
	return &Controller{
		Options:       o,
		Listed:        make(chan struct{}),
		wake:          pace.NewSignal(),
		instanceFound: pace.NewSignal(),
		past:          routeplan.Past{Former: map[netip.Prefix]time.Time{}},
	}
}

// Run makes passes until ctx ends, and returns once every change has. nodes must have
// seen every Node.
func (c *Controller) Run(ctx context.Context, nodes Nodes) {
	c.nodes = nodes
	defer c.applying.Wait()
	limiter := rate.NewLimiter(rate.Every(passGap), 2)
	markListed := sync.OnceFunc(func() { close(c.Listed) })
	for limiter.Wait(ctx) == nil {
		c.wake.Clear()
		c.instanceFound.Clear()
		next, sooner := c.pass(ctx)
		markListed()
		select {
		case <-ctx.Done():
		case <-sooner:
		case <-time.After(time.Until(next)):
		}
	}
}

// pass returns the time of the next one, and the signal, if any, that brings it forward.
func (c *Controller) pass(ctx context.Context) (next time.Time, sooner pace.Signal) {
	stopTimer := c.holdIfSlow()
	result := c.listRoutes(ctx)
	stopTimer()
	if ctx.Err() != nil {
		return time.Time{}, nil
	}
	if result.failure.Err != nil {
		return c.listFailed(result.failure)
	}
	c.known = routeplan.HasTable
	c.undecided = false
	c.failures = 0
	c.logged = listFailure{}

	c.claimOrphans(ctx, result.tables)
	planned := c.plan(result)
	c.states = planned.States
	c.nodes.SetRoutes(planned.States, plan.RouteState{Managed: true})
	if len(planned.Start) > 0 {
		c.applying.Go(func() { c.apply(ctx, planned.Start) })
	}
	return planned.Next, c.wake
}

func (c *Controller) plan(result listing) routeplan.Pass {
	nodes := nodesOf(c.nodes.Views())
	// The plan replaces past, so nothing may be recorded there in between.
	c.mu.Lock()
	defer c.mu.Unlock()
	planned := routeplan.ForPass(routeplan.Facts{
		Tables:       result.tables,
		Nodes:        nodes,
		ClusterCIDRs: c.ClusterCIDRs,
		Past:         c.past,
		Period:       c.Period,
		DryRun:       c.DryRun,
		ListBegan:    result.began,
		Now:          time.Now(),
	})
	c.past = planned.Past
	return planned
}
