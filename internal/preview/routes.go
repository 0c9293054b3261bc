package preview

import (
	"context"

	v1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/cidr"
	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/plan"
	"berth.internal/berth/internal/plan/nodeplan"
	"berth.internal/berth/internal/plan/routeplan"
)

func (p *previewer) planRoutes(ctx context.Context, router cloud.Router) {
	tables, err := router.ListRoutes(ctx)
	if err != nil {
		p.reportFailedList(err)
		return
	}
	p.fallback = plan.RouteState{Managed: true}
	view := routeplan.View{Tables: tables, Nodes: p.routeNodes(), ClusterCIDRs: p.Policy.ClusterCIDRs}
	if inquiry := routeplan.InquiryFor(view); len(inquiry.Queries) > 0 && len(p.Wanted) == 0 {
		view.Claims = inquiry.Claims(cloud.LookupAll(ctx, p.Cloud.Instances, inquiry.Queries))
	}
	planned := routeplan.For(view)
	p.routes = planned.States
	for _, change := range planned.Changes {
		// Only the wanted Nodes were looked up, so additions are theirs. A removal may be anyone's.
		if change.Add != nil || len(p.Wanted) == 0 {
			p.Routes = append(p.Routes, routeplan.Describe(change))
		}
	}
}

func (p *previewer) routeNodes() (nodes []routeplan.Node) {
	for _, node := range p.Input.Nodes {
		var instance *cloud.Instance
		if answer := p.answers[node]; answer != nil {
			instance = answer.Instance
		}
		claim := p.claim(node)
		if instance != nil && instance.Routing.ByNodeAddress {
			node = p.withPlannedAddresses(node)
		}
		nodes = append(nodes, routeplan.NodeOf(node, claim, instance))
	}
	return nodes
}

// withPlannedAddresses returns a Node as a manager's routes would find it, once it has been initialised or refreshed.
func (p *previewer) withPlannedAddresses(node *v1.Node) *v1.Node {
	planned := nodeplan.ForNode(node, p.factsOf(node, cidr.NewLedger(p.Policy.ServiceCIDRs)), p.Policy).Node
	changed := *node
	changed.Spec.Taints = planned.Spec.Taints
	changed.Status.Addresses = planned.Status.Addresses
	return &changed
}

func (p *previewer) reportFailedList(err error) {
	// A command shows one moment, so its one round of look-ups stands for both sides of the list.
	sawInstance := false
	for _, answer := range p.answers {
		sawInstance = sawInstance || routeplan.ShowsInstance(*answer)
	}
	unlisted := routeplan.AfterFailedList(routeplan.FailedList{
		Err:               err,
		Nodes:             p.routeNodes(),
		SawInstanceBefore: sawInstance,
		SawInstanceAfter:  sawInstance,
	})
	p.fallback = unlisted.Fallback
	switch unlisted.Standing {
	case routeplan.Failing, routeplan.AwaitingCredentials:
		p.reportFailure(err)
	case routeplan.Unconfirmed, routeplan.Unmanaged:
		p.Notes = append(p.Notes, "Routes would not be managed: "+cloud.AsError(err).Cause+".")
	}
}
