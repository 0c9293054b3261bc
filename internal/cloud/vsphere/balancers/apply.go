package balancers

import (
	"cmp"
	"context"
	"slices"
	"time"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
	"berth.internal/berth/internal/cloud/vsphere/balancers/model"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
)

// patience is how long one try waits for NSX to realise an object. It is upstream's for an address.
const patience = 15 * time.Second

// Apply implements cloud.Balancers.
func (c *client) Apply(ctx context.Context, changes []cloud.Change) []cloud.Result {
	results := make([]cloud.Result, len(changes))
	indexes := make([]int, len(changes))
	for i := range indexes {
		indexes[i] = i
	}
	apply := func(i int) error {
		results[i] = c.apply(ctx, changes[i])
		return results[i].Err
	}
	call.Each(indexes, width, apply, func(i int, err error) { results[i].Err = err })
	return results
}

func (c *client) apply(ctx context.Context, change cloud.Change) cloud.Result {
	switch change.Action {
	case cloud.Delete:
		return cloud.Result{Err: c.delete(ctx, change.Part)}
	case cloud.AddMembers, cloud.RemoveMembers:
		return cloud.Result{Err: c.changeMembers(ctx, change)}
	}
	write := c.write
	if change.Part.Key.Kind == model.KindAllocation {
		write = c.allocate
	}
	part, err := write(ctx, change)
	if err != nil {
		return cloud.Result{Err: err}
	}
	return cloud.Result{Parts: []cloud.Part{part}}
}

// write makes or updates an object, and returns its part.
func (c *client) write(ctx context.Context, change cloud.Change) (cloud.Part, error) {
	part := change.Part
	var stored document
	var err error
	switch {
	case change.Action == cloud.Create:
		stored, err = c.create(ctx, part)
	case model.NeedsWrite(change):
		stored, err = c.update(ctx, part)
	}
	if err != nil {
		return part, err
	}
	switch part.Key.Kind {
	case model.KindPool:
		part.Members, err = stored.memberIDs()
	case model.KindServer:
		_, err = c.awaitRealization(ctx, part)
	}
	return part, err
}

// create sends no revision, so NSX refuses it if an earlier try has made the object.
func (c *client) create(ctx context.Context, part cloud.Part) (document, error) {
	stored, refusal := c.put(ctx, part, c.cluster.Body(part))
	if !call.Failed(refusal, cloud.Conflict) {
		return stored, refusal
	}
	stored, err := c.update(ctx, part)
	if nsx.IsNotFound(err) {
		return nil, refusal
	}
	return stored, err
}

func (c *client) update(ctx context.Context, part cloud.Part) (document, error) {
	return c.edit(ctx, part, func(d document) (bool, error) { return d.set(model.Settings(part)) })
}

func (c *client) delete(ctx context.Context, part cloud.Part) error {
	if model.IsReleased(part) {
		return nil
	}
	if part.Key.Kind == model.KindService {
		if err := c.checkUnused(ctx, part); err != nil {
			return err
		}
	}
	return c.nsx.Delete(ctx, kinds[part.Key.Kind], model.PathOf(part))
}

// checkUnused looks again just before a load balancer service goes. Anyone may have put a virtual
// server on it since the survey, and NSX does not promise to refuse the deletion then.
func (c *client) checkUnused(ctx context.Context, service cloud.Part) error {
	servers, err := nsx.List[model.Server](ctx, c.nsx, nsx.VirtualServers, model.ServersPath, 0)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(servers, func(server model.Server) bool { return server.Service == model.PathOf(service) }) {
		return call.Fail(cloud.InUse, "a virtual server is still on it", "look at its virtual servers in NSX", nil)
	}
	return nil
}

// awaitRealization fails unless NSX realises an object in time. The Realization tells an error from a delay.
func (c *client) awaitRealization(ctx context.Context, part cloud.Part) (nsx.Realization, error) {
	realization, err := c.nsx.AwaitRealization(ctx, model.PathOf(part), patience)
	switch {
	case err != nil, realization.State == nsx.Realized:
		return realization, err
	case realization.State == nsx.Failed:
		return realization, call.Fail(cloud.Rejected,
			"NSX could not realise it: "+cmp.Or(realization.Detail, "it gives no reason"), realizationFixes[part.Key.Kind], nil)
	}
	return realization, errUnrealized
}

var realizationFixes = map[string]string{
	model.KindAllocation: "see that the IP pool has a free address, and that an address that is asked for is one of those. " +
		"If the allocation stays in error, delete it in NSX",
	model.KindServer: "see its alarms in NSX, and that the gateway is active-standby on an edge cluster with room for a load balancer of this size",
}

// errUnrealized is of a class that is reported only once it has lasted.
var errUnrealized = call.Fail(cloud.Conflict, "NSX has accepted it, but has not realised it",
	"see its status in NSX, and the health of the manager and the edge cluster", nil)
