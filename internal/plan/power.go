package plan

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.internal/berth/internal/finding"
)

// OutOfServiceValue marks the out-of-service taints that berth has set, so that it
// never removes one that a person has.
const OutOfServiceValue = "berth"

// Power is an instance's power state, as just read.
type Power uint8

// The power states.
const (
	PowerUnknown Power = iota
	PowerOn
	PowerOff
)

// Life is the lifecycle controller's word on a Node that is not Ready.
type Life struct {
	// Checked is true once the cloud has given a definite answer.
	Checked bool
	Power   Power
	// Held, when it has a code, says why the Node is not deleted.
	Held finding.Finding
}

// power plans the taints of a Node whose machine is off.
func (p *planner) power() {
	if !p.policy.Lifecycle {
		return
	}
	ready := IsReady(p.old)
	if ready {
		p.removeTaints(func(t v1.Taint) bool { return t.Key == TaintShutdown })
	}
	// A machine that runs again must be able to start its CNI, or it never turns Ready.
	if ready || p.Life.Power == PowerOn {
		p.removeTaints(func(t v1.Taint) bool { return t.Key == v1.TaintNodeOutOfService && t.Value == OutOfServiceValue })
	}
	if ready {
		if p.policy.Traits.OutOfService && HasTaint(p.Node, v1.TaintNodeOutOfService) {
			p.report(finding.OutOfServiceLeft, "The Node is Ready, but has an out-of-service taint that a person or upstream's manager set, and that berth will not remove",
				"Unless it is meant: kubectl taint node NODE "+v1.TaintNodeOutOfService+"-")
		}
		return
	}
	if p.Life.Held.Code != "" {
		p.Findings = append(p.Findings, p.Life.Held)
	}
	if p.Life.Power != PowerOff {
		return
	}
	p.addTaint(v1.Taint{Key: TaintShutdown, Effect: v1.TaintEffectNoSchedule})
	if p.policy.Traits.OutOfService {
		now := metav1.NewTime(p.Now)
		p.addTaint(v1.Taint{Key: v1.TaintNodeOutOfService, Value: OutOfServiceValue, Effect: v1.TaintEffectNoExecute, TimeAdded: &now})
	}
}
