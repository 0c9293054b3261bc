package service

import (
	"slices"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/controller/metrics"
	"berth.internal/berth/internal/plan/serviceplan"
)

// noteRepair tells of a change that undid drift. All the changes that it takes to put the
// balancer right count as one repair.
func (p *pass) noteRepair(what string) {
	if p.drift.isRepairing {
		return
	}
	p.drift.isRepairing = true
	p.drift.repairs++
	p.drift.last = what
	metrics.DriftRepairs.Inc()
	p.warn(serviceplan.Repaired(p.subject, what), thisMinute())
}

// settle takes a balancer that needs no change as the one that drift is told from. It returns
// whether that ends a fight.
func (p *pass) settle(facts serviceplan.Facts) (endsFight bool) {
	// What the wrong account shows, or a balancer on its way out, is nothing to measure drift from.
	if p.retry.hasFailedRepair || facts.Controls.Blind() || !serviceplan.WantsBalancer(p.subject) {
		return false
	}
	// For a while the journal hides whatever a rival does to the parts that berth has written.
	showsRivals := p.isSwept && p.parts.readAt.After(p.parts.wroteAt.Add(serviceplan.Lag))
	if showsRivals && !p.drift.isRepairing {
		endsFight = serviceplan.IsFight(p.drift.repairs)
		p.drift.repairs = 0
	}
	p.drift.isRepairing = false
	p.drift.settled = serviceplan.SettledAt(facts, p.drift.settled)
	return endsFight
}

// doubtsLoss reports whether a plan would make a part again on the word of one read. Credentials can
// change after a survey has seen the Nodes' instances, and the part would be made in the wrong account.
func (p *pass) doubtsLoss(result serviceplan.Plan) bool {
	isLost := func(change cloud.Change) bool {
		return change.Action == cloud.Create && p.drift.settled.IsUndoneBy(change)
	}
	return !p.hasReadTwice && !p.drift.isRepairing && slices.ContainsFunc(result.Changes, isLost)
}
