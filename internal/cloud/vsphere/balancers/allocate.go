package balancers

import (
	"context"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere/balancers/model"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
)

// allocate brings a Service's allocation to the point at which it has an address.
func (c *client) allocate(ctx context.Context, change cloud.Change) (cloud.Part, error) {
	isMissing := change.Action == cloud.Create || model.IsReleased(change.Old)
	allocated, err := c.takeAddress(ctx, change.Part, isMissing)
	if fix := model.FixOf(change.Part); err != nil && fix != "" && cloud.AsError(err).Failure.IsRejection() {
		refusal := *cloud.AsError(err)
		refusal.Fix = fix
		return allocated, &refusal
	}
	return allocated, err
}

func (c *client) takeAddress(ctx context.Context, wanted cloud.Part, isMissing bool) (cloud.Part, error) {
	path := model.PathOf(wanted)
	if isMissing {
		if err := c.nsx.Patch(ctx, nsx.Allocations, path, c.cluster.Body(wanted)); err != nil {
			return wanted, err
		}
	}
	realization, err := c.awaitRealization(ctx, wanted)
	// An allocation that got no address stays in error when one comes free, so the next try needs a
	// new one. One that clients may be using is never given up, whatever its state.
	holdsNothing := isMissing || !model.IsInUse(wanted)
	if realization.State == nsx.Failed && holdsNothing {
		// If this fails, the next try finds the allocation, and comes here again.
		_ = c.nsx.Delete(ctx, nsx.Allocations, path)
	}
	if err != nil {
		return wanted, err
	}
	allocated, hasAddress := model.Allocated(wanted, realization)
	if !hasAddress {
		return wanted, errUnrealized
	}
	return allocated, nil
}
