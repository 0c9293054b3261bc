package service

import (
	"context"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/plan"
	"berth.internal/berth/internal/plan/deletion"
	"berth.internal/berth/internal/plan/serviceplan"
)

// survey is one reading of what all Services share. It is not changed once done is closed.
type survey struct {
	began time.Time
	done  chan struct{}

	site cloud.Site
	// sight has the fields that are the same for every Service.
	sight serviceplan.Sight
	err   error
}

// surveys runs one survey at a time, and lets every Service that can use it share it.
type surveys struct {
	take    func(context.Context, *survey)
	running sync.WaitGroup

	mu sync.Mutex
	// newest may be in flight. good is the newest that succeeded.
	newest, good *survey
}

// since returns a survey that began at or after a time.
func (s *surveys) since(ctx context.Context, earliest time.Time) (*survey, error) {
	for {
		current := s.join(ctx, earliest)
		select {
		case <-current.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if !current.began.Before(earliest) {
			return current, current.err
		}
	}
}

// join returns the survey in flight or one that will do, and else starts one.
func (s *surveys) join(ctx context.Context, earliest time.Time) *survey {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.newest != nil && (!s.newest.began.Before(earliest) || !s.newest.isDone()) {
		return s.newest
	}
	next := &survey{began: time.Now(), done: make(chan struct{})}
	s.newest = next
	s.running.Go(func() {
		s.take(ctx, next)
		s.mu.Lock()
		defer s.mu.Unlock()
		if next.err == nil {
			s.good = next
		}
		close(next.done)
	})
	return next
}

func (s *survey) isDone() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// latest returns the newest survey that succeeded, or nil.
func (s *surveys) latest() *survey {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.good
}

// takeSurvey asks about the Ready Nodes at the same moment, and so with the same credentials.
func (c *Controller) takeSurvey(ctx context.Context, s *survey) {
	var controls sync.WaitGroup
	controls.Go(func() { s.sight = LookAtNodes(ctx, c.options.Cloud, c.readyNodes()) })
	candidates, _ := c.currentCandidates()
	nodes := make([]cloud.Backend, len(candidates))
	for i, candidate := range candidates {
		nodes[i] = candidate.Backend
	}
	s.site, s.err = c.options.Cloud.Balancers.Survey(ctx, nodes)
	controls.Wait()
	if s.err != nil {
		return
	}
	var specs []cloud.Service
	for _, service := range c.services() {
		specs = append(specs, serviceplan.Spec(service))
	}
	s.sight.OthersFound = slices.ContainsFunc(specs, s.site.Has)
	if c.surveys.latest() == nil {
		c.claimForAll(s.site)
	}
}

// claimForAll runs before any Service is planned. One that the last leader left in the middle of
// an edit has rules that no balancer uses yet, and another Service's cleanup would take them away.
func (c *Controller) claimForAll(site cloud.Site) {
	candidates, _ := c.currentCandidates()
	for _, service := range c.services() {
		if keys := serviceplan.Foresee(service, c.options.Rules, site, candidates); len(keys) > 0 {
			c.ledger.claim(service.UID, keys, 0)
		}
	}
}

func (c *Controller) readyNodes() []*v1.Node {
	var ready []*v1.Node
	for _, view := range c.options.Fleet.Views() {
		if deletion.IsControl(view.Node, view.Claim) {
			ready = append(ready, view.Node)
		}
	}
	return ready
}

// LookAtNodes finds out whether a connection's credentials can see the cluster.
func LookAtNodes(ctx context.Context, connection *cloud.Connection, ready []*v1.Node) serviceplan.Sight {
	var sight serviceplan.Sight
	var queries []cloud.Query
	for _, node := range deletion.SampleControls(ready) {
		queries = append(queries, plan.QueryOf(node, 0))
	}
	for _, answer := range cloud.LookupAll(ctx, connection.Instances, queries) {
		sight.Controls.Count(answer)
		if answer.Err != nil {
			sight.ControlsErr = answer.Err
		}
	}
	if len(queries) == 0 && connection.Witness != nil {
		// A failure only leaves the credentials unproved.
		sight.Witnessed, _ = connection.Witness.HasClusterInstance(ctx, connection.Instances.Scope(cloud.Query{}))
	}
	return sight
}
