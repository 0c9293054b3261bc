package model

import (
	"slices"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere/config"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
)

// Cluster is what tells this cluster's objects from others on the same manager.
type Cluster struct {
	Name string
	*config.Balancers
}

// Tagged reports whether an object has the cluster's tags.
func (c Cluster) Tagged(object nsx.Object) bool {
	return object.Tags.Value(scopeOwner) == c.Tags[scopeOwner] && object.Tags.Value(scopeCluster) == c.Name
}

// IPPoolsInUse returns the IDs of the IP pools that a class or one of the cluster's virtual servers names.
func (c Cluster) IPPoolsInUse(objects Objects) []string {
	var ids []string
	for _, class := range c.Classes {
		for _, pool := range referredTo(objects.IPPools, class.Pool) {
			ids = append(ids, pool.ID)
		}
	}
	for _, server := range objects.Servers {
		if c.Tagged(server.Object) {
			ids = append(ids, server.Tags.Value(scopeIPPool))
		}
	}
	return ids
}

func referredTo(ipPools []nsx.Object, reference config.Reference) []nsx.Object {
	return slices.DeleteFunc(slices.Clone(ipPools), func(pool nsx.Object) bool {
		if reference.ID != "" {
			return pool.ID != reference.ID
		}
		return pool.DisplayName != reference.Name
	})
}

// Site implements cloud.Site.
type Site struct {
	cluster           Cluster
	ipPools, profiles []nsx.Object
	services          []Service
	// serverCounts holds the number of virtual servers, anyone's, on each load balancer service.
	serverCounts map[string]int
	// byName holds the objects with the cluster's tags, by the Service that they name.
	byName map[string]holdings
	// nodeAddresses holds the InternalIPs of the cluster's Nodes.
	nodeAddresses map[string]bool
	owned         Owned
}

// Owned holds the paths that earlier reads have found to be each Service's, by its UID.
type Owned map[string][]string

// holdings are some objects that name one Service.
type holdings struct {
	allocations []Allocation
	servers     []Server
	pools       []Pool
	monitors    []Monitor
}

// NewSite keeps what concerns a cluster.
func NewSite(cluster Cluster, objects Objects, nodes []cloud.Backend, owned Owned) *Site {
	s := &Site{
		cluster:       cluster,
		ipPools:       objects.IPPools,
		profiles:      objects.Profiles,
		services:      objects.Services,
		serverCounts:  map[string]int{},
		byName:        map[string]holdings{},
		nodeAddresses: map[string]bool{},
		owned:         owned,
	}
	for _, node := range nodes {
		for _, address := range node.InternalIPs {
			s.nodeAddresses[address.String()] = true
		}
	}
	for _, allocation := range objects.Allocations {
		s.file(allocation.Object, func(h *holdings) { h.allocations = append(h.allocations, allocation) })
	}
	for _, server := range objects.Servers {
		s.serverCounts[server.Service]++
		s.file(server.Object, func(h *holdings) { h.servers = append(h.servers, server) })
	}
	for _, pool := range objects.Pools {
		s.file(pool.Object, func(h *holdings) { h.pools = append(h.pools, pool) })
	}
	for _, monitor := range objects.Monitors {
		s.file(monitor.Object, func(h *holdings) { h.monitors = append(h.monitors, monitor) })
	}
	return s
}

func (s *Site) file(object nsx.Object, add func(*holdings)) {
	name := object.Tags.Value(scopeService)
	if name == "" || !s.cluster.Tagged(object) {
		return
	}
	held := s.byName[name]
	add(&held)
	s.byName[name] = held
}

// ShowsCluster reports whether the manager has an object of the cluster's, or the IP pool of a class.
func (s *Site) ShowsCluster() bool {
	return len(s.byName) > 0 || len(s.cluster.IPPoolsInUse(Objects{IPPools: s.ipPools})) > 0
}

// Has implements cloud.Site.
func (s *Site) Has(service cloud.Service) bool {
	own := s.ownedBy(service, nil)
	return len(own.allocations) > 0 || len(own.servers) > 0
}

// Orphans implements cloud.Site.
func (s *Site) Orphans(services []cloud.Service) []string {
	exists := map[string]bool{}
	for _, service := range services {
		exists[nameOf(service)] = true
	}
	var names []string
	for name := range s.byName {
		if !exists[name] {
			names = append(names, s.cluster.displayName(name))
		}
	}
	// A Service that is being made has no virtual server on its load balancer service yet.
	for _, service := range s.services {
		isAwaited := len(services) > 0 && service.Gateway == s.cluster.GatewayPath
		if s.mayRemove(service) && s.serverCounts[service.Path] == 0 && !isAwaited {
			names = append(names, service.Path)
		}
	}
	slices.Sort(names)
	return names
}
