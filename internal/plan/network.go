package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/finding"
)

// The reasons for NetworkUnavailable that are a cloud controller manager's. Any other
// is a CNI's. The two Waiting reasons are also the gate's memory: a Node that
// carries one is still held after a restart.
const (
	ReasonRouteCreated       = "RouteCreated"
	ReasonNoRouteCreated     = "NoRouteCreated"
	ReasonNodeInitialization = "NodeInitialization"
	ReasonWaitingForCNI      = "WaitingForCNI"
	ReasonWaitingForPods     = "WaitingForPods"
	ReasonGateOpen           = "NetworkGateOpen"
	ReasonNoRoutes           = "RoutesNotManaged"
)

// NetworkPatience is how long a Node may wait for its network without a finding.
const NetworkPatience = 5 * time.Minute

// IsManagerReason reports whether a NetworkUnavailable reason is ours to overwrite.
func IsManagerReason(reason string) bool {
	return slices.Contains([]string{
		ReasonRouteCreated, ReasonNoRouteCreated, ReasonNodeInitialization, ReasonWaitingForCNI, ReasonWaitingForPods, ReasonGateOpen, ReasonNoRoutes,
	}, reason)
}

// IsGated reports whether the network gate holds a Node.
func IsGated(node *v1.Node) bool {
	c := Condition(node, v1.NodeNetworkUnavailable)
	return isTrue(c) && (c.Reason == ReasonWaitingForCNI || c.Reason == ReasonWaitingForPods)
}

// RouteStatus is how a Node's routes stand.
type RouteStatus uint8

// The statuses.
const (
	// RoutesUnknown means that nobody has been able to look yet.
	RoutesUnknown RouteStatus = iota
	// RoutesPending means that a missing route is about to be made.
	RoutesPending
	RoutesPresent
	RoutesFailed
)

// RouteState is the route controller's word on one Node.
type RouteState struct {
	// Managed is true once the cluster is known to have a route table.
	Managed bool
	Status  RouteStatus
	// Problem says why the routes failed, or why they could not be listed.
	Problem cloud.Problem
}

// heldForRoutes reports whether the Node is kept from pods for want of a route.
func (p *planner) heldForRoutes() bool {
	c := Condition(p.old, v1.NodeNetworkUnavailable)
	return isTrue(c) && (c.Reason == ReasonNoRouteCreated || c.Reason == ReasonNodeInitialization)
}

// network plans NetworkUnavailable and its taint.
func (p *planner) network() {
	current := Condition(p.old, v1.NodeNetworkUnavailable)
	if current == nil || IsManagerReason(current.Reason) {
		if want := p.wantedNetwork(current); want != nil && !equivalent(current, want) {
			p.setCondition(*want)
		}
	}
	down := isTrue(Condition(p.Node, v1.NodeNetworkUnavailable))
	if problem := p.Routes.Problem; p.Routes.Managed && problem.Cause != "" && (down || p.Routes.Status == RoutesFailed) &&
		!p.has(finding.PodCIDROverlap) && len(PodCIDRs(p.old)) > 0 {
		p.report(finding.RouteFailed, sentence(problem.Cause), sentence(cmp.Or(problem.Fix, "check the route table and berth's permissions; it keeps trying")))
	}
	if !down || !p.policy.Routes && p.policy.Allocation != Copy && !p.policy.Gate.On() {
		return
	}
	if p.initialising {
		p.addTaint(v1.Taint{Key: v1.TaintNodeNetworkUnavailable, Effect: v1.TaintEffectNoSchedule})
	}
	p.reportLongWait()
}

// equivalent spares a write that would only reword a condition.
func equivalent(current, want *v1.NodeCondition) bool {
	if current == nil || current.Status != want.Status {
		return false
	}
	return want.Status == v1.ConditionFalse || current.Reason == want.Reason ||
		current.Reason == ReasonNodeInitialization && want.Reason == ReasonNoRouteCreated
}

func networkCondition(status v1.ConditionStatus, reason, message string) *v1.NodeCondition {
	return &v1.NodeCondition{Type: v1.NodeNetworkUnavailable, Status: status, Reason: reason, Message: message}
}

// routeHoldMessage tells berth's NoRouteCreated from that of upstream's route controller,
// which may run beside it. It is stored on Nodes, so it must stay as it is.
const routeHoldMessage = "The cloud does not carry traffic to the Node's pod ranges yet."

func isOwnRouteHold(c *v1.NodeCondition) bool {
	return isTrue(c) && c.Reason == ReasonNoRouteCreated && c.Message == routeHoldMessage
}

func noRoutes() *v1.NodeCondition {
	return networkCondition(v1.ConditionFalse, ReasonNoRoutes, "berth manages no routes, so the Node waits for none.")
}

// wantedNetwork returns the condition that the Node should have, or nil to leave it.
func (p *planner) wantedNetwork(current *v1.NodeCondition) *v1.NodeCondition {
	if gate := p.policy.Gate; gate.On() && (p.initialising || IsGated(p.old)) && !IsControlPlane(p.old) {
		if gate.Kind == GateCNI {
			return networkCondition(v1.ConditionTrue, ReasonWaitingForCNI, "Waiting for the CNI to report that the pod network is up.")
		}
		if !p.GatePodReady {
			return networkCondition(v1.ConditionTrue, ReasonWaitingForPods, fmt.Sprintf("Waiting for a Ready pod of %s/%s.", gate.Namespace, gate.Selector))
		}
	}
	// Where nothing is known yet, a Node that has taken no pods is held, and any
	// other is left as it is.
	unproven := p.initialising || IsGated(p.old)
	up := networkCondition(v1.ConditionFalse, ReasonRouteCreated, "The cloud carries traffic to the Node's pod ranges.")
	down := networkCondition(v1.ConditionTrue, ReasonNoRouteCreated, routeHoldMessage)
	hasRanges := len(PodCIDRs(p.Node)) > 0
	switch {
	case p.Routes.Managed:
		status := p.Routes.Status
		if status == RoutesPresent || p.Claim == cloud.Unmanaged || p.instance != nil && p.instance.Routing.Exempt {
			return up
		}
		if unproven || status == RoutesFailed || status == RoutesPending && current == nil {
			return down
		}
	case p.policy.Allocation == Copy:
		if p.has(finding.PodCIDRStale, finding.PodCIDRMissing) || unproven && (!hasRanges || p.instance == nil) {
			return down
		}
		if hasRanges && p.instance != nil {
			return up
		}
	// The wrong account has no table either, so the instance must have been found.
	case isOwnRouteHold(current) && (p.instance != nil || !p.policy.Routes):
		return noRoutes()
	case IsGated(p.old), p.initialising && p.policy.Gate.Kind == GatePods && p.GatePodReady:
		return networkCondition(v1.ConditionFalse, ReasonGateOpen, "The network gate no longer holds the Node.")
	}
	return nil
}

// reportLongWait names what a Node has been waiting for, unless a cause is known.
func (p *planner) reportLongWait() {
	c := Condition(p.Node, v1.NodeNetworkUnavailable)
	ours := IsManagerReason(c.Reason)
	if finding.HasError(p.Findings) || !ours && (p.policy.Gate.Kind != GateCNI || !IsReady(p.old)) {
		return
	}
	if due := c.LastTransitionTime.Add(NetworkPatience); p.Now.Before(due) {
		p.Recheck = due
		return
	}
	const held = "The Node has been held for over five minutes: "
	const toleration = "Its pods need the toleration " + v1.TaintNodeNetworkUnavailable + ":NoSchedule, which a DaemonSet gets by itself only with hostNetwork"
	switch gate := p.policy.Gate; {
	case c.Reason == ReasonWaitingForPods:
		p.report(finding.NetworkNotReady, fmt.Sprintf("%sno pod in %s that matches %s is Ready on it", held, gate.Namespace, gate.Selector),
			"Check the CNI's pod on this Node, and --network-gate-pods. "+toleration)
	case c.Reason == ReasonWaitingForCNI || !ours:
		p.report(finding.NetworkNotReady, held+"its CNI has not set NetworkUnavailable=False",
			"Check the CNI's pod on this Node. "+toleration+". For a CNI that never sets the condition, use --network-gate=pods")
	case len(PodCIDRs(p.Node)) == 0:
		p.report(finding.NetworkNotReady, held+"it has no pod CIDR, so it has no route",
			"Run kube-controller-manager with --allocate-node-cidrs=true, or berth with --configure-cloud-routes=false if the CNI needs no routes")
	default:
		p.report(finding.NetworkNotReady, fmt.Sprintf("%sthe cloud has no route to %s", held, list(PodCIDRs(p.Node))),
			"Check that the cluster has a route table and that berth may change it; berth's log has each attempt")
	}
}

// Release returns a Node without what only berth would ever clear: its problem
// condition, its holds and an announced range. It is for going back to upstream.
func Release(node *v1.Node, now time.Time) *v1.Node {
	next := node.DeepCopy()
	p := &planner{Result: Result{Node: next}, Facts: Facts{Now: now}, old: node}
	if IsGated(node) {
		p.setCondition(*networkCondition(v1.ConditionFalse, ReasonGateOpen, "The network gate no longer holds the Node."))
	}
	if isOwnRouteHold(Condition(node, v1.NodeNetworkUnavailable)) {
		p.setCondition(*noRoutes())
	}
	next.Status.Conditions = slices.DeleteFunc(next.Status.Conditions, func(c v1.NodeCondition) bool { return c.Type == finding.ConditionType })
	delete(next.Annotations, AnnotationPodCIDRs)
	return next
}

// GateCondition returns a pod's Ready condition if the pod opens a gate, or else nil.
func GateCondition(pod *v1.Pod) *v1.PodCondition {
	for i, c := range pod.Status.Conditions {
		if c.Type == v1.PodReady && c.Status == v1.ConditionTrue && pod.DeletionTimestamp == nil {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}
