package model

import (
	"cmp"
	"fmt"
	"slices"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
	"berth.internal/berth/internal/finding"
)

// ownedBy returns the objects that are a Service's, among those that have its name.
//
// Tags alone do not prove it. Two clusters may both be named kubernetes and have a Service of the
// same name, and the one that took the other's objects would send its clients to the wrong Nodes.
// So objects are told apart by their maker: berth for some UID, or upstream.
func (s *Site) ownedBy(service cloud.Service, realized Realizations) holdings {
	named := s.byName[nameOf(service)]
	owns := map[string]bool{service.UID: true}
	// Upstream too puts the finalizer on first, so it has made nothing for a Service without one.
	// What it has left without a virtual server serves nobody, and may as well be used.
	isUpstreams := func(server Server) bool { return uidIn(server.ID) == "" }
	owns[""] = service.HasFinalizer || !slices.ContainsFunc(named.servers, isUpstreams)
	// A Service that was restored from a backup has a new UID, and its address shows what is its own.
	claim := func(object nsx.Object, address string) {
		if isPublished(service, address) {
			owns[uidIn(object.ID)] = true
		}
	}
	for _, server := range named.servers {
		claim(server.Object, canonical(server.Address))
	}
	for _, allocation := range named.allocations {
		claim(allocation.Object, addressOf(allocation, realized[allocation.Path]))
	}

	return holdings{
		allocations: slices.DeleteFunc(slices.Clone(named.allocations), func(o Allocation) bool { return !owns[uidIn(o.ID)] }),
		servers:     slices.DeleteFunc(slices.Clone(named.servers), func(o Server) bool { return !owns[uidIn(o.ID)] }),
		pools:       slices.DeleteFunc(slices.Clone(named.pools), func(o Pool) bool { return !owns[uidIn(o.ID)] }),
		monitors:    slices.DeleteFunc(slices.Clone(named.monitors), func(o Monitor) bool { return !owns[uidIn(o.ID)] }),
	}
}

func isPublished(service cloud.Service, address string) bool {
	return address != "" && slices.ContainsFunc(service.Ingress, func(text string) bool { return canonical(text) == address })
}

// objectToNamesake refuses a second balancer under one name. Upstream, in this cluster or the
// other, would take the two for one, and remove parts of both.
func (s *Site) objectToNamesake(service cloud.Service) (cloud.Objection, bool) {
	named, own := s.byName[nameOf(service)], s.ownedBy(service, nil)
	if len(named.allocations) == len(own.allocations) && len(named.servers) == len(own.servers) {
		return cloud.Objection{}, false
	}
	address := "ADDRESS"
	if len(named.servers) > 0 {
		address = cmp.Or(canonical(named.servers[0].Address), address)
	}
	return objection(finding.LoadBalancerFailed,
		fmt.Sprintf("NSX has a load balancer %s that was not made for this Service. It is another cluster's of the same name, or an earlier Service's",
			s.cluster.displayName(nameOf(service))),
		fmt.Sprintf("if it is another cluster's, rename this Service. If it is an earlier Service's, delete its objects in NSX, or take it over with "+
			`kubectl -n %s patch service %s --subresource=status --type=merge -p '{"status":{"loadBalancer":{"ingress":[{"ip":"%s"}]}}}'`,
			service.Namespace, service.Name, address)), true
}
