package model

import (
	"fmt"
	"slices"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/finding"
)

// configured returns the load balancer service that the config leads to: the one with its ID, or
// else whichever is on its gateway. One with the cluster's tags on another gateway does not count,
// since it may be a namesake cluster's.
func (s *Site) configured() (Service, bool) {
	return find(s.services, func(service Service) bool {
		if s.cluster.ServiceID != "" {
			return service.ID == s.cluster.ServiceID
		}
		return service.Gateway == s.cluster.GatewayPath
	})
}

// mayRemove reports whether a load balancer service was made for the cluster by its manager.
func (s *Site) mayRemove(service Service) bool {
	return s.cluster.ServiceID == "" && s.cluster.Tagged(service.Object)
}

// Shared implements cloud.Site. It gives the load balancer services that a Service's virtual
// servers are on, or the configured one if they are on none.
func (s *Site) Shared(service cloud.Service, own []cloud.Part) []cloud.Part {
	ownCounts := map[string]int{}
	for _, server := range s.ownedBy(service, nil).servers {
		if server.Service != "" {
			ownCounts[server.Service]++
		}
	}
	configured, _ := s.configured()
	var parts []cloud.Part
	for _, candidate := range s.services {
		isToBeUsed := len(ownCounts) == 0 && candidate.Path == configured.Path
		if ownCounts[candidate.Path] == 0 && !isToBeUsed {
			continue
		}
		part := servicePart(candidate.Path)
		for _, allocation := range ofKind(own, KindAllocation) {
			part.Uses = append(part.Uses, allocation.Key)
		}
		if !s.mayRemove(candidate) || s.serverCounts[candidate.Path] > ownCounts[candidate.Path] {
			part.Tenure = cloud.Borrowed
		}
		parts = append(parts, part)
	}
	return parts
}

// Follow implements cloud.Site.
func (s *Site) Follow(service cloud.Service, _ []cloud.Backend, have []cloud.Part) []cloud.Part {
	if have == nil {
		return s.Shared(service, nil)
	}
	return ofKind(have, KindService)
}

// serviceFor returns the path of the load balancer service for a Service's new virtual servers. They
// have one address, so they join those that it has.
func (s *Site) serviceFor(have []cloud.Part) (string, []cloud.Objection) {
	servers := ofKind(have, KindServer)
	if i := slices.IndexFunc(servers, func(server cloud.Part) bool { return server.Fields[fieldService] != "" }); i >= 0 {
		return servers[i].Fields[fieldService], nil
	}
	configured, exists := s.configured()
	switch {
	case !exists && s.cluster.ServiceID == "":
		return ServicesPath + "/" + serviceID(s.cluster.GatewayPath), nil
	case !exists:
		return "", []cloud.Objection{objection(finding.LoadBalancerFailed,
			fmt.Sprintf("NSX has no load balancer service with the ID %q", s.cluster.ServiceID),
			"correct lbServiceId in the cloud config, or give tier1GatewayPath alone to have one made")}
	case s.cluster.GatewayPath != "" && configured.Gateway != s.cluster.GatewayPath:
		return "", []cloud.Objection{objection(finding.LoadBalancerFailed,
			fmt.Sprintf("the load balancer service %q is on the gateway %q, not %q", configured.ID, configured.Gateway, s.cluster.GatewayPath),
			"correct lbServiceId or tier1GatewayPath in the cloud config, or give only one of them")}
	}
	return configured.Path, nil
}
