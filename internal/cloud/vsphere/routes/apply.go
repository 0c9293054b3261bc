package routes

import (
	"context"
	"fmt"
	"sync"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
)

// parallelRequests keeps few requests in the queue that routes share with the load balancers.
const parallelRequests = 4

// ApplyRoutes implements cloud.Router.
func (r *router) ApplyRoutes(ctx context.Context, changes []cloud.RouteChange, done func(int, error)) {
	var removals, additions []int
	for i, change := range changes {
		if change.Remove != nil {
			removals = append(removals, i)
		} else {
			additions = append(additions, i)
		}
	}
	apply := func(i int) error {
		err := r.apply(ctx, changes[i])
		done(i, err)
		return err
	}
	// Each has its own fan-out, so that routes which may not be changed, such as another
	// principal's, keep no new Node from its own.
	var fanOuts sync.WaitGroup
	fanOuts.Go(func() { call.Each(removals, parallelRequests, apply, done) })
	fanOuts.Go(func() { call.Each(additions, parallelRequests, apply, done) })
	fanOuts.Wait()
}

func (r *router) apply(ctx context.Context, change cloud.RouteChange) error {
	if change.Add == nil {
		return r.remove(ctx, change.Remove)
	}
	if change.Remove == nil {
		return r.add(ctx, change.Add)
	}
	if change.Remove.Name == idOf(change.Add) {
		return r.repair(ctx, change.Add)
	}
	// The old route's ID names a Node that is gone. It leads astray, so nothing is lost by
	// removing it first, and the gateway never splits the range's traffic between the two.
	if err := r.remove(ctx, change.Remove); err != nil {
		return err
	}
	return r.add(ctx, change.Add)
}

// add sends no revision, so unlike upstream's PATCH it overwrites nothing.
func (r *router) add(ctx context.Context, t *cloud.RouteTarget) error {
	err := r.client.Put(ctx, nsx.StaticRoutes, r.pathOf(idOf(t)), routeFor(t, r.cluster), &nsx.Object{})
	if !call.Failed(err, cloud.Conflict) {
		return err
	}
	// An earlier try has worked, or someone has given the route another range.
	if repairErr := r.repair(ctx, t); !nsx.IsNotFound(repairErr) {
		return repairErr
	}
	return err
}

// repair points a route at its Node. It writes back the rest as it was read, revision included.
func (r *router) repair(ctx context.Context, t *cloud.RouteTarget) error {
	path := r.pathOf(idOf(t))
	var stored document
	if err := r.client.Get(ctx, nsx.StaticRoutes, path, &stored); err != nil {
		return err
	}
	if stored.route.destination() == t.CIDR && stored.route.hop() == hopOf(t) {
		return nil
	}
	if !stored.route.isTaggedFor(r.cluster) {
		return changedByOthers(idOf(t))
	}
	return r.client.Put(ctx, nsx.StaticRoutes, path, stored.pointedAt(t), &nsx.Object{})
}

// remove reads the route again first, since a DELETE takes no revision.
func (r *router) remove(ctx context.Context, listed *cloud.Route) error {
	path := r.pathOf(listed.Name)
	var stored staticRoute
	err := r.client.Get(ctx, nsx.StaticRoutes, path, &stored)
	if nsx.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	if !stored.isTaggedFor(r.cluster) || stored.destination() != listed.CIDR || stored.hop() != listed.Hop {
		return changedByOthers(listed.Name)
	}
	return r.client.Delete(ctx, nsx.StaticRoutes, path)
}

func changedByOthers(id string) error {
	return call.Fail(cloud.Conflict,
		fmt.Sprintf("someone else has changed the route %s", call.Quote(id)),
		"Stop whatever else edits this cluster's routes. If the route has lost the cluster's tags, delete it", nil)
}
