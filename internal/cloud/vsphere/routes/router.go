// Package routes reads and writes the pod routes of an NSX tier-1 gateway.
//
// A write only stores a route, and NSX realises it later. So no write waits for that: each list
// says which routes are realised, and a Node's network is up only by a list.
package routes

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
	"berth.internal/berth/internal/cloud/vsphere/config"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
)

// router is vSphere's cloud.Router. The gateway's static routes make up its one table.
type router struct {
	client *nsx.Client
	// gateway is a policy path.
	gateway string
	// cluster is --cluster-name.
	cluster string
	// known is what the last list knew. Each list makes another.
	known atomic.Pointer[realizations]
}

// New returns a Router that has made no call.
func New(c *config.Config, client *nsx.Client) cloud.Router {
	r := &router{client: client, gateway: c.Gateway, cluster: cmp.Or(c.ClusterName, defaultCluster)}
	r.known.Store(&realizations{})
	return r
}

func (r *router) pathOf(id string) string { return r.gateway + "/static-routes/" + id }

// ListRoutes implements cloud.Router.
func (r *router) ListRoutes(ctx context.Context) ([]cloud.RouteTable, error) {
	stored, err := r.list(ctx)
	if err != nil {
		// The config names the gateway, and that vCenter's login works says nothing of NSX's.
		failure := *cloud.AsError(err)
		failure.Err = errors.Join(failure.Err, cloud.ErrRoutesRequired)
		return nil, &failure
	}
	known := r.readRealizations(ctx, stored)
	table := cloud.RouteTable{ID: r.gateway}
	for _, s := range stored {
		route := s.convert(r.cluster)
		route.Effect = known[s.version()].effect
		route.Problem = known[s.version()].problem
		table.Routes = append(table.Routes, route)
	}
	return []cloud.RouteTable{table}, nil
}

// list returns the gateway's routes that are for a range. Upstream searches instead, but the
// search index lags, and spans every gateway.
func (r *router) list(ctx context.Context) ([]staticRoute, error) {
	all, err := nsx.List[staticRoute](ctx, r.client, nsx.StaticRoutes, r.gateway+"/static-routes", 0)
	if err == nil && len(all) == 0 {
		// NSX does not promise a 404 for the children of a path that does not exist.
		err = r.client.Get(ctx, nsx.Gateways, r.gateway, &nsx.Object{})
	}
	if nsx.IsNotFound(err) {
		return nil, call.Fail(cloud.Rejected,
			"NSX has no tier-1 gateway "+call.Quote(r.gateway),
			"Set routerPath (INI: router-path) to the gateway's path, which ends in its ID and not in its display name",
			cloud.ErrNoRouteTable)
	}
	if err != nil {
		return nil, err
	}

	var routes []staticRoute
	for _, s := range all {
		if s.ID == "" || s.Path == "" || s.Network == "" {
			return nil, call.NoAnswer("NSX", "Check that the config's NSX host is the NSX Manager", call.ErrUnreadable)
		}
		if s.destination().IsValid() && !s.MarkedForDelete {
			routes = append(routes, s)
		}
	}
	return routes, nil
}
