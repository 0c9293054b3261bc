package doctor

import (
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/finding"
	"berth.internal/berth/internal/plan"
	"berth.internal/berth/internal/plan/serviceplan"
	"berth.internal/berth/internal/snapshot"
	"berth.internal/berth/internal/status"
)

const (
	// handover is more than a new leader needs.
	handover = time.Minute
	// savingTime is how far apart the files of one cluster may have been saved.
	savingTime = 15 * time.Minute
)

// leases holds the IDs of the managers' elections.
type leases struct {
	// A lease is doubtful while it changes hands, or if it may only have been saved before the other files.
	held, doubtful, lapsed []string
}

// leaseClock returns the time at which the leases were read. Those of the scheduler and the like are
// renewed every few seconds, and know it better than this machine's clock or another file.
func (e *exam) leaseClock() (now time.Time, isSure bool) {
	for _, l := range e.Leases {
		if !l.IsManagers() && l.Status == nil && l.Renewed.After(now) {
			now = l.Renewed
		}
	}
	if now.IsZero() || e.Taken.Sub(now) > savingTime {
		return e.Taken, e.Live
	}
	return now, true
}

func (e *exam) readLeases() (all leases, berth *status.Report) {
	now, isSure := e.leaseClock()
	for _, l := range e.Leases {
		overdue, isHeld := l.Overdue(now), l.IsHeld(now)
		switch {
		case l.Status != nil && isHeld:
			berth = l.Status
		case !l.IsManagers():
		case isHeld:
			all.held = append(all.held, l.ID())
		case overdue <= handover, !isSure && overdue <= savingTime && len(e.stuck) == 0:
			all.doubtful = append(all.doubtful, l.ID())
		default:
			all.lapsed = append(all.lapsed, l.ID())
		}
	}
	return all, berth
}

// isSideLease reports whether a lease is the one on which berth runs beside upstream's manager.
func isSideLease(id string) bool { return strings.HasSuffix(id, "/"+berthName) }

func (e *exam) lease() {
	hasPodFault := slices.ContainsFunc(e.findings, func(f finding.Finding) bool { return f.Code == finding.ControllerMissing })
	isRunning := e.anyManager((*manager).isRunning)
	// A manager with no leader election may run beside a lease that is left over.
	surelyElects := e.anyManager(func(m *manager) bool {
		return m.isRunning() && len(m.args) > 0 && !slices.Contains(m.flag("leader-elect"), "false")
	})
	// Any other lease that is held says nothing of a manager whose own is known.
	ownHasLapsed := e.anyManager(func(m *manager) bool {
		isOwn := func(id string) bool { return strings.HasSuffix(id, "/"+e.leaseOf(m)) }
		isKnown := m.isRunning() && len(m.args) > 0 && (m.isBerth() || m.cloud() != "")
		return isKnown && slices.ContainsFunc(e.leases.lapsed, isOwn) && !slices.ContainsFunc(e.leases.held, isOwn)
	})
	switch {
	case len(e.leases.held) > 0 && !ownHasLapsed:
		e.upstreamHalf(hasPodFault)
	case e.berth != nil && e.berth.Election == "":
		// With no election, the status shows that berth is alive.
	case hasPodFault:
		e.hidden++
	case len(e.leases.doubtful) > 0:
		e.cannot("the lease " + some(e.leases.doubtful) + " has not been renewed for a short while")
	case len(e.leases.lapsed) > 0 && (!isRunning || surelyElects || len(e.stuck) > 0):
		e.reportForAll(finding.ControllerMissing, "No cloud controller manager holds the lease "+some(e.leases.lapsed), e.fixForLapse())
	case len(e.stuck) > 0 && !isRunning && e.Has(snapshot.Leases) && (e.Live || e.Has(snapshot.Pods)):
		e.reportForAll(finding.ControllerMissing, "No cloud controller manager has ever taken a lease in this cluster",
			"Install one. If the cluster needs none, start the kubelets without --cloud-provider=external and register the Nodes again")
	default:
		e.cannot("no manager holds one, so nothing shows that a manager is alive")
	}
}

func (e *exam) fixForLapse() string {
	for _, m := range e.managers {
		if len(m.pods) > 0 {
			return "Read why its pod does not lead: " + m.pods[0].Inspection()
		}
	}
	return "Start the manager. If the cluster needs none any more, delete the lease"
}

// upstreamHalf wants another manager alive beside a berth that leaves the load balancers to it.
func (e *exam) upstreamHalf(isReported bool) {
	isOthers := func(id string) bool { return !isSideLease(id) }
	isBerthAlone := !slices.ContainsFunc(e.leases.held, isOthers)
	if !isBerthAlone || e.berthRuns(status.Services) || e.Coverage[snapshot.Leases].Gap != "" {
		return
	}
	if e.anyManager(func(m *manager) bool { return m.isRunning() && slices.Contains(m.flag("leader-elect"), "false") }) {
		return
	}
	hadOne := slices.ContainsFunc(e.leases.lapsed, isOthers)
	needsOne := func(s *v1.Service) bool {
		return slices.Contains(s.Finalizers, plan.LoadBalancerFinalizer) || (hadOne && serviceplan.WantsBalancer(s) && e.lacksAddress(s))
	}
	var waiting []string
	for _, s := range e.Services {
		if needsOne(s) {
			waiting = append(waiting, serviceplan.Name(s))
		}
	}
	switch {
	case len(waiting) == 0:
		e.cannot(e.Coverage[snapshot.Services].Gap)
	case isReported:
		e.hidden++
	case e.berthMayServe():
		e.cannot(unknownNSX)
	case slices.ContainsFunc(e.leases.doubtful, isOthers):
		e.cannot("the lease " + some(e.leases.doubtful) + " has not been renewed for a short while")
	default:
		e.report(finding.ControllerMissing, "",
			"berth runs on its lease for working beside upstream's manager, and no other manager holds one. "+
				"Nothing keeps the load balancers of these Services up to date: "+some(waiting),
			"Start upstream's manager again, or let berth serve Services by turning the chart's sideBySide off")
	}
}
