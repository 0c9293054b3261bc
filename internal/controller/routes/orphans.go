package routes

import (
	"context"
	"slices"
	"time"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/plan/routeplan"
)

const (
	// inquiryGap bounds what another cluster's routes cost in look-ups.
	inquiryGap = 30 * time.Second
	// inquiryTimeout bounds how long they keep the other routes waiting.
	inquiryTimeout = 20 * time.Second
)

// claimOrphans finds out which of the routes that may be another cluster's serve none.
func (c *Controller) claimOrphans(ctx context.Context, tables []cloud.RouteTable) {
	if time.Now().Before(c.nextInquiry) || !slices.ContainsFunc(tables, hasNamesake) {
		return
	}
	// The claims need no lock: only this goroutine touches them.
	inquiry := routeplan.InquiryFor(routeplan.View{
		Tables: tables, Nodes: nodesOf(c.nodes.Views()), ClusterCIDRs: c.ClusterCIDRs, Claims: c.past.Claims,
	})
	if len(inquiry.Queries) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, inquiryTimeout)
	defer cancel()
	c.past.Claims = inquiry.Claims(cloud.LookupAll(ctx, c.Instances, inquiry.Queries))
	c.nextInquiry = time.Now().Add(inquiryGap)
}

func hasNamesake(table cloud.RouteTable) bool {
	return slices.ContainsFunc(table.Routes, func(route cloud.Route) bool { return route.Owner == cloud.OwnerNamesake })
}
