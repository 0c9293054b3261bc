package model

import (
	"fmt"
	"slices"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
	"berth.internal/berth/internal/finding"
)

// byUpstream is the maker of an object whose ID has no UID.
const byUpstream = ""

// ownedBy returns the objects that are a Service's, among those that have its name.
//
// Tags alone do not prove it. Two clusters may both be named kubernetes and have a Service of the
// same name, and the one that took the other's objects would send its clients to the wrong Nodes.
// So objects are told apart by their maker: upstream, or berth for some UID.
func (s *Site) ownedBy(service cloud.Service, realized Realizations) holdings {
	named := s.byName[nameOf(service)]
	others := named.only(func(maker string) bool { return maker != service.UID })
	owns := map[string]bool{service.UID: true}

	// What sends to this cluster's Nodes was made for this Service, or for an earlier one in its place.
	// What sends to none may be half made in another cluster, but upstream's IDs could never tell.
	leadsHere, leadsElsewhere := s.destinationsOf(others)
	objects := others.objects()
	isAllUpstreams := !slices.ContainsFunc(objects, func(object nsx.Object) bool { return uidIn(object.ID) != byUpstream })
	for _, object := range objects {
		// A change of type clears the status, and the pools go before the allocation. What they showed still holds.
		wasOwn := slices.Contains(s.owned[service.UID], object.Path)
		if wasOwn || (!leadsElsewhere && (leadsHere || isAllUpstreams)) {
			owns[uidIn(object.ID)] = true
		}
	}

	// Whatever has the Service's address is its own, wherever it leads.
	isOwnAddress := func(address string) bool {
		hasIt := func(server Server) bool {
			return uidIn(server.ID) == service.UID && canonical(server.Address) == address
		}
		return isPublished(service, address) || slices.ContainsFunc(named.servers, hasIt)
	}
	claim := func(object nsx.Object, address string) {
		maker := uidIn(object.ID)
		// A deleted Service's status outlasts its allocation, and a namesake that has waited may get that very address.
		maySucceed := service.IsOver && leadsElsewhere && maker != byUpstream
		if isOwnAddress(address) && !maySucceed {
			owns[maker] = true
		}
	}
	for _, server := range others.servers {
		claim(server.Object, canonical(server.Address))
	}
	for _, allocation := range others.allocations {
		claim(allocation.Object, addressOf(allocation, realized[allocation.Path]))
	}
	return named.only(func(maker string) bool { return owns[maker] })
}

// destinationsOf reports whether some objects send to this cluster's Nodes, and whether they send to
// other machines. Behind another gateway, the same addresses may be other machines'.
func (s *Site) destinationsOf(h holdings) (here, elsewhere bool) {
	for _, pool := range h.pools {
		// One stale member's address may since have gone to a Node of this cluster.
		strangers := slices.DeleteFunc(slices.Clone(pool.Members), func(member Member) bool { return s.nodeAddresses[member.ID()] })
		isMostlyNodes := 2*len(strangers) < len(pool.Members)
		here = here || isMostlyNodes
		elsewhere = elsewhere || (!isMostlyNodes && len(pool.Members) > 0)
	}
	configured, _ := s.configured()
	for _, server := range h.servers {
		elsewhere = elsewhere || (server.Service != "" && server.Service != configured.Path)
	}
	return here, elsewhere
}

// only returns the objects of some makers.
func (h holdings) only(keeps func(maker string) bool) holdings {
	return holdings{
		allocations: slices.DeleteFunc(slices.Clone(h.allocations), func(o Allocation) bool { return !keeps(uidIn(o.ID)) }),
		servers:     slices.DeleteFunc(slices.Clone(h.servers), func(o Server) bool { return !keeps(uidIn(o.ID)) }),
		pools:       slices.DeleteFunc(slices.Clone(h.pools), func(o Pool) bool { return !keeps(uidIn(o.ID)) }),
		monitors:    slices.DeleteFunc(slices.Clone(h.monitors), func(o Monitor) bool { return !keeps(uidIn(o.ID)) }),
	}
}

func (h holdings) objects() []nsx.Object {
	var objects []nsx.Object
	for _, allocation := range h.allocations {
		objects = append(objects, allocation.Object)
	}
	for _, server := range h.servers {
		objects = append(objects, server.Object)
	}
	for _, pool := range h.pools {
		objects = append(objects, pool.Object)
	}
	for _, monitor := range h.monitors {
		objects = append(objects, monitor.Object)
	}
	return objects
}

func isPublished(service cloud.Service, address string) bool {
	return address != "" && slices.ContainsFunc(service.Ingress, func(text string) bool { return canonical(text) == address })
}

// objectToNamesake refuses a first allocation under a name that has another maker's balancer. Upstream,
// in this cluster or the other, would take the two for one, and remove parts of both. If that balancer
// has only now turned out to be the Service's own, the next read will say so.
func (s *Site) objectToNamesake(service cloud.Service) []cloud.Objection {
	others := s.byName[nameOf(service)].only(func(maker string) bool { return maker != service.UID })
	if len(others.allocations) == 0 && len(others.servers) == 0 {
		return nil
	}
	fix := "if it is another cluster's, rename this Service. If it is an earlier Service's, delete its objects in NSX"
	if len(others.servers) > 0 {
		fix += fmt.Sprintf(`, or take it over with kubectl -n %s patch service %s --subresource=status --type=merge `+
			`-p '{"status":{"loadBalancer":{"ingress":[{"ip":"%s"}]}}}'`,
			service.Namespace, service.Name, canonical(others.servers[0].Address))
	}
	return []cloud.Objection{objection(finding.LoadBalancerFailed,
		fmt.Sprintf("NSX has a load balancer %s that was not made for this Service, and does not lead to this cluster's Nodes",
			s.cluster.displayName(nameOf(service))), fix)}
}
