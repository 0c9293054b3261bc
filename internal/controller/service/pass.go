package service

import (
	"context"
	"errors"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/plan/serviceplan"
)

// errOutdated ends a pass whose Service has changed. The change brings another pass.
var errOutdated = errors.New("the Service has changed")

// pass is one turn of work on one Service.
type pass struct {
	*Controller
	*record
	uid types.UID
	// subject is the version of the Service that the pass works on.
	subject *v1.Service
	// exists is false once the API server has no such Service.
	exists bool
	// calls is the context for the Service's own requests to the cloud.
	calls context.Context
	// surveySince, when set, demands a survey no older. mustRead demands the Service's own parts too.
	surveySince time.Time
	mustRead    bool
	// isFull is true for a pass that reads the Service's own parts.
	isFull bool
	// hasReadTwice is true once a second read has been demanded for a part that seems lost.
	hasReadTwice bool
	// sweepTurn is set while the sweeper waits for this pass to read, and isSwept if it has asked for it.
	sweepTurn *turn
	isSwept   bool

	// mayHaveParts is true if the Service has ever had the finalizer.
	mayHaveParts bool
	// nodes are the Candidates as of the last read. If each stage took the latest, Nodes that
	// keep joining would keep the pass from ever getting past the members.
	nodes []serviceplan.Candidate
	// nodesAt is when they had last changed.
	nodesAt time.Time

	// planLock is one of the Controller's planning locks.
	planLock *sync.Mutex
	// hasMade is true once a change has succeeded, and tally holds how often each was sent.
	hasMade bool
	tally   map[serviceplan.ChangeKey]int
}

func (c *Controller) reconcile(ctx context.Context, uid types.UID) {
	c.endIdling()
	p := c.beginPass(ctx, uid)
	if p == nil || ctx.Err() != nil {
		return
	}
	result, err := p.converge(ctx)
	p.endSweep()
	if ctx.Err() != nil {
		return
	}
	p.finish(ctx, result, err)

	if p.isFull {
		c.planNextRead(p.record, serviceplan.NextRead(c.options.Period, p.drift.repairs))
	}
	// The queue keeps only a Service's earliest time, so every pass gives it the planned one again.
	if !p.retry.at.IsZero() {
		c.queue.AddAfter(uid, time.Until(p.retry.at))
	}
}

// beginPass empties the Service's inbox, and works out how fresh the pass's facts must be.
func (c *Controller) beginPass(ctx context.Context, uid types.UID) *pass {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.records[uid]
	if r == nil {
		return nil
	}
	p := &pass{
		Controller:   c,
		record:       r,
		uid:          uid,
		subject:      r.service,
		exists:       !r.isGone,
		mayHaveParts: r.hadFinalizer,
		calls:        ctx,
		sweepTurn:    r.turn,
		isSwept:      r.turn != nil,
		planLock:     &c.planning.others,
		tally:        map[serviceplan.ChangeKey]int{},
	}
	editedAt, isAwaited := r.editedAt, r.isAwaited
	r.editedAt = time.Time{}
	r.isAwaited = false
	r.turn = nil

	if !editedAt.IsZero() {
		p.takeUpEdit(editedAt)
		return p
	}
	if p.isSwept {
		p.demandRead(p.sweepTurn.since)
	}
	isRetry := r.retry.isDue(time.Now())
	if isRetry {
		p.takeUpRetry()
	}
	if (p.isSwept || isRetry) && !isAwaited {
		r.needed = make(chan struct{})
		p.calls = cloud.InBackground(ctx, r.needed)
	}
	return p
}

// takeUpEdit starts afresh: what failed or drifted before says nothing of what is asked now.
func (p *pass) takeUpEdit(editedAt time.Time) {
	p.planLock = &p.planning.edits
	p.retry.reset()
	p.drift = drift{}
	p.progress.isAnnounced = false
	p.parts.absentSince = time.Time{}
	p.demandRead(editedAt)
}

// takeUpRetry asks for no more than the failure calls for: a refused member costs no read.
func (p *pass) takeUpRetry() {
	if !p.retry.onlyMembers {
		p.demandRead(p.retry.at)
	}
	p.retry.begin()
}

func (p *pass) demandRead(since time.Time) {
	p.mustRead = true
	p.isFull = true
	// Should the pass end before it has read, no later one may act on what it has now.
	p.parts.readAt = time.Time{}
	p.surveySince = latest(p.surveySince, since, p.parts.wroteAt)
}

func (p *pass) endSweep() {
	if p.sweepTurn != nil {
		close(p.sweepTurn.done)
		p.sweepTurn = nil
	}
}

func (p *pass) isDryRun() bool { return p.options.Writer == nil }
