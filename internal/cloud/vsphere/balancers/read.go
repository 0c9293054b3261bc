package balancers

import (
	"context"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
	"berth.internal/berth/internal/cloud/vsphere/balancers/model"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
)

// Read implements cloud.Balancers. The survey has the objects, and lacks only what NSX has made of them.
func (c *client) Read(ctx context.Context, surveyed cloud.Site, service cloud.Service) ([]cloud.Part, error) {
	site := surveyed.(*model.Site)
	realized := model.Realizations{}
	for _, path := range site.ToRealize(service) {
		realization, err := c.nsx.Realization(ctx, path)
		if err != nil {
			return nil, err
		}
		realized[path] = realization
	}
	parts := site.Parts(service, realized)
	c.remember(service.UID, parts)
	return parts, nil
}

func (c *client) remember(uid string, parts []cloud.Part) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.owned, uid)
	for _, part := range parts {
		c.owned[uid] = append(c.owned[uid], model.PathOf(part))
	}
}

// poolStatus has a result for each site that runs the pool.
type poolStatus struct {
	Results []struct {
		Members []struct {
			model.Member
			Status string `json:"status"`
			Cause  string `json:"failure_cause"`
		} `json:"members"`
	} `json:"results"`
}

// Health implements cloud.Balancers. NSX counts every member of a pool without a monitor as up.
func (c *client) Health(ctx context.Context, pool cloud.Part) ([]cloud.MemberHealth, error) {
	path := model.StatusPath(pool)
	if path == "" {
		return nil, nil
	}
	var status poolStatus
	if err := c.nsx.Get(ctx, nsx.PoolStatus, path, &status); err != nil {
		return nil, err
	}
	var members []cloud.MemberHealth
	for _, result := range status.Results {
		for _, member := range result.Members {
			members = append(members, cloud.MemberHealth{
				ID:      member.ID(),
				Healthy: member.Status == "UP",
				State:   call.Printable(member.Status),
				Detail:  call.Printable(member.Cause),
			})
		}
	}
	return members, nil
}
