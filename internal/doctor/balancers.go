package doctor

import (
	"cmp"
	"fmt"

	v1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/finding"
	"berth.internal/berth/internal/plan"
	"berth.internal/berth/internal/plan/serviceplan"
	"berth.internal/berth/internal/snapshot"
	"berth.internal/berth/internal/status"
)

func (e *exam) balancers() {
	if e.options.Only != nil {
		e.cannot("only some Nodes were asked about")
		return
	}
	// berth takes upstream's lease when it runs alone.
	hasOthers := len(e.leases.held) > 1 || e.anyManager(func(m *manager) bool { return !m.isBerth() && len(m.pods) > 0 })
	hasBerth := e.berth != nil || e.anyManager(func(m *manager) bool { return m.isBerth() && len(m.pods) > 0 })
	berthServes, mayServe := e.berthRuns(status.Services), e.berthMayServe()
	for _, s := range e.Services {
		name := serviceplan.Name(s)
		if f, hasProblem := serviceplan.Problem(s); hasProblem {
			e.reportService(name, f.Code, f.Message, cmp.Or(f.Fix, explainService(s)))
			continue
		}
		if s.Spec.Type != v1.ServiceTypeLoadBalancer || s.DeletionTimestamp != nil {
			continue
		}
		unserved, hasBalancer := plan.UnservedLoadBalancer(s)
		if mayServe {
			unserved.Message += " That is not so if its cloud config has NSX-T's load balancers, which only its status would show."
		}
		switch {
		case hasBalancer && serviceplan.WantsBalancer(s) && hasBerth && !hasOthers && !berthServes:
			e.report(unserved.Code, "", unserved.Message, unserved.Fix)
		case !hasAddress(s):
			e.addressless(s, berthServes)
		}
	}
}

func explainService(s *v1.Service) string {
	return fmt.Sprintf("Run `berth explain service/%s -n %s`", s.Name, s.Namespace)
}

// addressless quotes the failure that the Service's controller, whichever that is, has told of.
func (e *exam) addressless(s *v1.Service, berthServes bool) {
	name := serviceplan.Name(s)
	about := subject{snapshot.Services, s.Namespace, s.Name}
	event, hasEvent := e.lastEvent(about)
	// A warning of berth's is no failure, and an older Event is about an earlier Service of that name.
	hasFailed := hasEvent && finding.Code(event.Reason).Severity() == finding.Error && !event.Last.Before(s.CreationTimestamp.Time)
	switch {
	case hasFailed && e.older(s.CreationTimestamp.Time, settling):
		e.reportService(name, finding.LoadBalancerFailed, "The Service has no address"+e.quote(about), "Mend what the Event names. Its controller keeps trying")
	case !e.lacksAddress(s), !serviceplan.WantsBalancer(s):
		e.cannot("the Service " + name + " has no address yet")
	case berthServes:
		e.reportService(name, finding.LoadBalancerIncomplete, "The Service has no address", explainService(s))
	default:
		e.report(finding.LoadBalancerUnserved, "", fmt.Sprintf("The LoadBalancer Service %s has no address, and %s", name, e.noEvent()),
			"Run a load balancer controller, or check that the present one is meant to serve it")
	}
}

func hasAddress(s *v1.Service) bool {
	return len(s.Status.LoadBalancer.Ingress) > 0 || len(s.Spec.ExternalIPs) > 0
}

func (e *exam) lacksAddress(s *v1.Service) bool {
	return !hasAddress(s) && e.older(s.CreationTimestamp.Time, plan.NetworkPatience)
}
