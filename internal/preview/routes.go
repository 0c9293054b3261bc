package preview

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/cidr"
	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/plan"
	"berth.internal/berth/internal/plan/nodeplan"
	"berth.internal/berth/internal/plan/routeplan"
)

func (p *previewer) planRoutes(ctx context.Context, router cloud.Router) {
	tables, err := listWithEffects(ctx, router, p.wantedRanges())
	if err != nil {
		p.reportFailedList(err)
		return
	}
	p.fallback = plan.RouteState{Managed: true}
	planned := routeplan.For(p.viewOf(ctx, tables))
	// A command cannot tell for how long a route has been awaited, and shows where that ends.
	p.routes = planned.OverdueStates()
	for _, node := range p.Input.Nodes {
		uid := plan.LedgerKey(node)
		if state, isPlanned := planned.States[uid]; isPlanned && p.wants(node.Name) {
			p.noteEffect(node.Name, state, p.routes[uid])
		}
	}
	for _, change := range planned.Changes {
		// A removal is no one Node's.
		if p.wantsAll() || change.Add != nil && p.wants(change.Add.NodeName) {
			p.Routes = append(p.Routes, routeplan.Describe(change))
		}
	}
}

func (p *previewer) wantedRanges() map[netip.Prefix]bool {
	ranges := map[netip.Prefix]bool{}
	for _, node := range p.Input.Nodes {
		for _, podRange := range plan.PodCIDRs(node) {
			ranges[podRange] = ranges[podRange] || p.wants(node.Name)
		}
	}
	return ranges
}

// listWithEffects lists until it has the effect of each route for a wanted range, or a list brings
// no more. One list may ask about only some routes, and need not repeat an earlier answer.
func listWithEffects(ctx context.Context, router cloud.Router, wanted map[netip.Prefix]bool) ([]cloud.RouteTable, error) {
	type key struct{ table, name, hop string }
	answered := map[key]cloud.Route{}
	for {
		tables, err := router.ListRoutes(ctx)
		if err != nil {
			return nil, err
		}
		before, lacksWanted := len(answered), false
		for _, table := range tables {
			for i, route := range table.Routes {
				id := key{table.ID, route.Name, route.Hop}
				earlier, wasAnswered := answered[id]
				switch {
				case route.Effect != cloud.EffectUnknown:
					answered[id] = route
				case wasAnswered:
					table.Routes[i].Effect, table.Routes[i].Problem = earlier.Effect, earlier.Problem
				case wanted[route.CIDR]:
					lacksWanted = true
				}
			}
		}
		if !lacksWanted || len(answered) == before {
			return tables, nil
		}
	}
}

// viewOf settles whose the routes are that may be another cluster's.
func (p *previewer) viewOf(ctx context.Context, tables []cloud.RouteTable) routeplan.View {
	view := routeplan.View{Tables: tables, Nodes: p.routeNodes(), ClusterCIDRs: p.Policy.ClusterCIDRs}
	if len(routeplan.InquiryFor(view).Queries) == 0 {
		return view
	}
	// Such a route may lead to any of the Nodes, and not only to a wanted one.
	p.lookUp(ctx, p.Input.Nodes)
	view.Nodes = p.routeNodes()
	inquiry := routeplan.InquiryFor(view)
	view.Claims = inquiry.Claims(cloud.LookupAll(ctx, p.Cloud.Instances, inquiry.Queries))
	return view
}

// noteEffect says where a Node's plan rests on a route that is not known to be in force.
func (p *previewer) noteEffect(name string, now, overdue plan.RouteState) {
	if now.Status == plan.RoutesUnknown {
		p.LeaveOut(Omission{What: "whether the routes are in force", Why: "the cloud does not say"}, name)
	}
	note := fmt.Sprintf("A route that is not yet in force is shown as failed. The manager first gives it %v.", routeplan.EffectPatience)
	if overdue.Status != now.Status && !slices.Contains(p.Notes, note) {
		p.Notes = append(p.Notes, note)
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
