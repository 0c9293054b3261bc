package balancers

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
	"berth.internal/berth/internal/cloud/vsphere/balancers/model"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
)

const (
	// membersPerPage keeps a page of pools to a few megabytes.
	membersPerPage = 20_000
	// largestPage is NSX's limit.
	largestPage = 1000
)

// Survey implements cloud.Balancers. NSX lists by no tag, so it reads the whole manager's objects.
func (c *client) Survey(ctx context.Context, nodes []cloud.Backend) (cloud.Site, error) {
	var objects model.Objects
	var lists errgroup.Group
	lists.SetLimit(width)
	lists.Go(listInto(ctx, c.nsx, nsx.IPPools, model.IPPoolsPath, &objects.IPPools))
	lists.Go(listInto(ctx, c.nsx, nsx.Profiles, model.ProfilesPath, &objects.Profiles))
	lists.Go(listInto(ctx, c.nsx, nsx.Services, model.ServicesPath, &objects.Services))
	lists.Go(listInto(ctx, c.nsx, nsx.VirtualServers, model.ServersPath, &objects.Servers))
	lists.Go(listInto(ctx, c.nsx, nsx.Monitors, model.MonitorsPath, &objects.Monitors))
	lists.Go(func() (err error) {
		objects.Pools, err = c.listPools(ctx, len(nodes))
		return err
	})
	if err := lists.Wait(); err != nil {
		return nil, err
	}
	// An allocation is made before its virtual servers, so a list made after theirs has it.
	var err error
	if objects.Allocations, err = c.listAllocations(ctx, objects); err != nil {
		return nil, err
	}

	c.mu.Lock()
	owned := maps.Clone(c.owned)
	c.mu.Unlock()
	site := model.NewSite(c.cluster, objects, nodes, owned)
	// The Nodes' instances vouch for vCenter's credentials, and say nothing of NSX's. On the wrong
	// manager every balancer would seem gone, and a deleted Service would leave its own behind.
	if !site.ShowsCluster() {
		return nil, call.Fail(cloud.Rejected,
			"the NSX manager has none of the IP pools that the cloud config names, and nothing of this cluster",
			"check nsxt.host, and ipPoolName or ipPoolId", nil)
	}
	return site, nil
}

func listInto[T any](ctx context.Context, manager *nsx.Client, kind nsx.Kind, path string, into *[]T) func() error {
	return func() (err error) {
		*into, err = nsx.List[T](ctx, manager, kind, path, 0)
		return err
	}
}

// listedPool is a pool with the JSON that it was read from.
type listedPool struct {
	model.Pool
	text json.RawMessage
}

func (p *listedPool) UnmarshalJSON(text []byte) error {
	p.text = slices.Clone(text)
	return json.Unmarshal(text, &p.Pool)
}

// listPools returns the cluster's pools, and keeps their documents.
func (c *client) listPools(ctx context.Context, nodes int) ([]model.Pool, error) {
	pageSize := min(1+membersPerPage/max(nodes, 1), largestPage)
	listed, err := nsx.List[listedPool](ctx, c.nsx, nsx.Pools, model.PoolsPath, pageSize)
	if err != nil {
		return nil, err
	}
	listed = slices.DeleteFunc(listed, func(pool listedPool) bool { return !c.cluster.Tagged(pool.Object) })
	c.pools.replace(listed)
	var pools []model.Pool
	for _, pool := range listed {
		pools = append(pools, pool.Pool)
	}
	return pools, nil
}

// listAllocations returns the cluster's allocations in every IP pool, since a class may once have named any.
// New ones come only in the pools that the classes name now, so a pool without any is read just once.
func (c *client) listAllocations(ctx context.Context, objects model.Objects) ([]model.Allocation, error) {
	inUse := c.cluster.IPPoolsInUse(objects)
	c.mu.Lock()
	toRead := slices.DeleteFunc(slices.Clone(objects.IPPools), func(pool nsx.Object) bool {
		return c.searched[pool.ID] && !slices.Contains(inUse, pool.ID)
	})
	c.mu.Unlock()

	found := make([][]model.Allocation, len(toRead))
	lists, ctx := errgroup.WithContext(ctx)
	lists.SetLimit(width)
	for i, pool := range toRead {
		lists.Go(func() (err error) {
			found[i], err = c.allocationsIn(ctx, pool.ID)
			// Someone else's pool may have gone since it was listed, or be closed to this user.
			isOutOfReach := nsx.IsNotFound(err) || call.Failed(err, cloud.Forbidden)
			if isOutOfReach && !slices.Contains(inUse, pool.ID) {
				return nil
			}
			return err
		})
	}
	err := lists.Wait()
	return slices.Concat(found...), err
}

func (c *client) allocationsIn(ctx context.Context, ipPool string) ([]model.Allocation, error) {
	all, err := nsx.List[model.Allocation](ctx, c.nsx, nsx.Allocations, model.AllocationsPath(ipPool), 0)
	if err != nil {
		return nil, err
	}
	own := slices.DeleteFunc(all, func(allocation model.Allocation) bool { return !c.cluster.Tagged(allocation.Object) })
	for i := range own {
		own[i].IPPool = ipPool
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.searched[ipPool] = len(own) == 0
	return own, nil
}
