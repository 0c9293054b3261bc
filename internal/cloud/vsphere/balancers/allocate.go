package balancers

import (
	"context"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere/balancers/model"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
)

// allocate brings a Service's allocation to the point at which it has an address.
func (c *client) allocate(ctx context.Context, change cloud.Change) cloud.Result {
	isMissing := change.Action == cloud.Create || model.IsReleased(change.Old)
	result, isRefused := c.takeAddress(ctx, change.Part, isMissing)
	if other, hasOther := model.AnyAddress(change.Part); isRefused && hasOther {
		result, _ = c.takeAddress(ctx, other, true)
	}
	return result
}

// takeAddress also reports whether NSX has refused the address for certain, and nothing is left of the try.
func (c *client) takeAddress(ctx context.Context, wanted cloud.Part, isMissing bool) (result cloud.Result, isRefused bool) {
	path := model.PathOf(wanted)
	if isMissing {
		if err := c.nsx.Patch(ctx, nsx.Allocations, path, c.cluster.Body(wanted)); err != nil {
			failure := cloud.AsError(err).Failure
			return cloud.Result{Err: err}, failure.IsRejection() && failure != cloud.Conflict
		}
	}
	realization, err := c.awaitRealization(ctx, wanted)
	// An allocation that got no address stays in error when one comes free, so the next try needs a
	// new one. One that clients may be using is never given up, whatever its state.
	holdsNothing := isMissing || !model.IsInUse(wanted)
	if realization.State == nsx.Failed && holdsNothing {
		isDeleted := c.nsx.Delete(ctx, nsx.Allocations, path) == nil
		return cloud.Result{Err: err}, isDeleted
	}
	if err != nil {
		return cloud.Result{Err: err}, false
	}
	allocated, hasAddress := model.Allocated(wanted, realization)
	if !hasAddress {
		return cloud.Result{Err: errUnrealized}, false
	}
	return cloud.Result{Parts: []cloud.Part{allocated}}, false
}
