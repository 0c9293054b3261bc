package service

import (
	"context"
	"slices"
	"time"

	"berth.internal/berth/internal/plan/serviceplan"
)

// converge plans and carries out one stage after another, and returns the last plan.
func (p *pass) converge(ctx context.Context) (serviceplan.Plan, error) {
	if !p.mayHaveParts && !p.parts.seen && serviceplan.NeedsNoCloud(p.subject, p.options.Rules) {
		return serviceplan.PassedOver(), nil
	}
	// A finalizer that someone has stripped goes back even while the cloud cannot be read.
	if serviceplan.WantsBalancer(p.subject) && serviceplan.NeedsGuard(p.ownParts()) {
		if err := p.store(ctx, serviceplan.WithFinalizer(p.subject)); err != nil {
			return serviceplan.Plan{}, err
		}
	}
	if !p.mustRead && p.parts.readAt.IsZero() {
		// The last read failed, and its retry is planned.
		return serviceplan.Plan{}, errOutdated
	}
	p.nodes, p.nodesAt = p.currentCandidates()
	for {
		if err := p.read(ctx); err != nil {
			return serviceplan.Plan{}, err
		}
		result, facts, version, isCurrent := p.plan()
		if !isCurrent {
			continue
		}
		if p.needsFresherSurvey(result) {
			p.surveySince = p.nodesAt
			continue
		}
		if p.doubtsLoss(result) {
			p.hasReadTwice = true
			p.demandRead(time.Now())
			continue
		}
		if result.LacksMembers && p.takeLatestNodes() {
			continue
		}
		if replan := p.ledger.claim(p.uid, result.Needs(), version); replan != nil {
			if err := await(ctx, replan); err != nil {
				return serviceplan.Plan{}, err
			}
			continue
		}
		if p.isDryRun() {
			return result, nil
		}
		if len(result.Changes) == 0 {
			if endsFight := p.settle(facts); endsFight {
				continue
			}
			return result, nil
		}
		// Every Service may be waiting for the cloud at once, so none keeps its whole plan meanwhile.
		unfinished := result.Unfinished()
		if err := p.carryOut(ctx, result.Prepared(p.subject), slices.Clone(result.Next()), version); err != nil {
			return unfinished, err
		}
	}
}

// plan returns false if the facts have to be gathered again.
func (p *pass) plan() (result serviceplan.Plan, facts serviceplan.Facts, ledgerVersion int, isCurrent bool) {
	p.planLock.Lock()
	defer p.planLock.Unlock()
	facts, ledgerVersion, isCurrent = p.facts()
	if isCurrent {
		result = serviceplan.ForService(p.subject, facts)
	}
	return result, facts, ledgerVersion, isCurrent
}

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
