// Package balancers reads and writes NSX's load balancers. Package model says what they are to be.
package balancers

import (
	"sync"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere/balancers/model"
	"berth.internal/berth/internal/cloud/vsphere/config"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
)

// width is the number of requests that one survey, read or stage of changes has under way.
const width = 4

type client struct {
	nsx     *nsx.Client
	cluster model.Cluster
	pools   documents

	mu sync.Mutex
	// searched holds the IP pools that need no further look unless a class or a virtual server names
	// them, since they had no allocation of the cluster's.
	searched map[string]bool
	owned    model.Owned
}

// New returns the load balancers of a config that has them.
func New(c *config.Config, manager *nsx.Client) cloud.Balancers {
	return &client{
		nsx:      manager,
		cluster:  model.Cluster{Name: c.ClusterName, Balancers: c.Balancers},
		searched: map[string]bool{},
		owned:    model.Owned{},
	}
}

// kinds holds the operations on each kind of part.
var kinds = map[string]nsx.Kind{
	model.KindAllocation: nsx.Allocations,
	model.KindService:    nsx.Services,
	model.KindServer:     nsx.VirtualServers,
	model.KindPool:       nsx.Pools,
	model.KindMonitor:    nsx.Monitors,
}
