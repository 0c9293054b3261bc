package model

import (
	"fmt"
	"slices"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/finding"
)

// scopeOf returns the Scope of the pools behind an address. NSX takes only members of a virtual
// server's own family, which is the IP pool's, and is not known before there is an address.
func scopeOf(address string) string {
	parsed, err := cloud.ParseAddr(address)
	if err != nil {
		return ""
	}
	return string(cloud.FamilyOf(parsed))
}

// hasNodePortsIn is true of any family for a manifest that the API server has yet to complete.
func hasNodePortsIn(service cloud.Service, family cloud.Family) bool {
	return len(service.Families) == 0 || slices.Contains(service.Families, family)
}

// Place implements cloud.Site. A member is a Node's first InternalIP of the pool's family. Upstream
// takes the first of all, which is the same wherever NSX accepts it.
func (s *Site) Place(service cloud.Service, backend cloud.Backend) cloud.Placement {
	var published string
	if len(service.Ingress) > 0 {
		published = scopeOf(service.Ingress[0])
	}
	placement := cloud.Placement{IDs: map[string]string{}}
	for _, address := range backend.InternalIPs {
		family := cloud.FamilyOf(address)
		if scope := string(family); hasNodePortsIn(service, family) && placement.IDs[scope] == "" {
			placement.IDs[scope] = address.String()
			placement.Scopes = append(placement.Scopes, scope)
		}
	}
	if len(placement.Scopes) > 0 {
		placement.ID = placement.IDs[placement.Scopes[0]]
	}
	if _, fits := placement.IDIn(published); !fits || placement.ID == "" {
		placement.Unfit = &cloud.Problem{
			Cause: "it has no InternalIP in a family that the Service and its address both have",
			Fix:   "see berth explain " + backend.Node,
		}
	}
	return placement
}

// objectToFamily refuses an address whose packets no node port would take.
func objectToFamily(service cloud.Service, address string) []cloud.Objection {
	family := cloud.Family(scopeOf(address))
	if family == "" || hasNodePortsIn(service, family) {
		return nil
	}
	return []cloud.Objection{objection(finding.LoadBalancerUnsupported,
		fmt.Sprintf("the address %s is %s, and the Service has no node port in that family", address, family),
		fmt.Sprintf("add %s to the Service's ipFamilies, or pick a class whose IP pool is of the other family", family))}
}
