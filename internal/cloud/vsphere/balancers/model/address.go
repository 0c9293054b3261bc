package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
	"berth.internal/berth/internal/finding"
)

// attributeAddress is the attribute of a realised allocation that has its address.
const attributeAddress = "allocation_ip"

// addressOf is empty until NSX has chosen one.
func addressOf(allocation Allocation, realization nsx.Realization) string {
	return cmp.Or(canonical(realization.Attributes[attributeAddress]), canonical(allocation.Address))
}

func setAddress(allocation *cloud.Part, address, state string) {
	allocation.Fields = map[string]string{fieldAddress: address, fieldIPPool: allocation.Args[argIPPool], fieldState: state}
	if address != "" {
		allocation.Ingress = []string{address}
	}
}

// allocationParts returns the allocation that has the Service's address as its balancer, and any others as leftovers.
func (s *Site) allocationParts(service cloud.Service, allocations []Allocation, servers []cloud.Part, realized Realizations) []cloud.Part {
	var parts []cloud.Part
	for _, allocation := range allocations {
		part := allocationPart(allocation.IPPool, allocation.ID)
		address := addressOf(allocation, realized[allocation.Path])
		state := stateOf(service, realized[allocation.Path])
		if address == "" && state == stateRealized {
			state = stateUnrealized
		}
		setAddress(&part, address, state)
		parts = append(parts, part)
	}
	if len(servers) > 0 {
		parts = s.withAllocationFor(service, servers, parts)
	}
	chosen, _ := s.chooseAllocation(service, slices.Concat(parts, servers))
	for i := range parts {
		if parts[i].Key != chosen.Key {
			parts[i].Role = cloud.RoleAddress
			parts[i].Tenure = cloud.Leftover
		}
	}
	return parts
}

// frontServer returns a virtual server that clients use, if the status shows one, and else the first.
func frontServer(service cloud.Service, servers []cloud.Part) cloud.Part {
	if server, found := find(servers, func(server cloud.Part) bool { return isPublished(service, server.Fields[fieldAddress]) }); found {
		return server
	}
	return servers[0]
}

// withAllocationFor sees to it that some part has the virtual servers' address.
func (s *Site) withAllocationFor(service cloud.Service, servers, allocations []cloud.Part) []cloud.Part {
	server := frontServer(service, servers)
	classPool, _ := s.ipPoolFor(service)
	address, ipPool := server.Fields[fieldAddress], cmp.Or(server.Args[argIPPool], classPool)
	if slices.ContainsFunc(allocations, func(part cloud.Part) bool { return part.Fields[fieldAddress] == address }) {
		return allocations
	}
	// One whose address NSX does not show just now is likely to be the one, and must not pass for a leftover.
	for i, part := range allocations {
		if part.Fields[fieldState] == stateUnrealized && part.Fields[fieldAddress] == "" && part.Args[argIPPool] == ipPool {
			setAddress(&allocations[i], address, stateRealized)
			return allocations
		}
	}
	// The pool may now give the address to someone else, so it has to be taken again.
	released := allocationPart(ipPool, derivedID(service, address))
	setAddress(&released, address, stateReleased)
	return append(allocations, released)
}

// allocationInUse returns the allocation whose address the status or the virtual servers have.
func allocationInUse(service cloud.Service, have []cloud.Part) (cloud.Part, bool) {
	allocations, servers := ofKind(have, KindAllocation), ofKind(have, KindServer)
	published, found := find(allocations, func(part cloud.Part) bool { return isPublished(service, part.Fields[fieldAddress]) })
	if found || len(servers) == 0 {
		return published, found
	}
	address := frontServer(service, servers).Fields[fieldAddress]
	return find(allocations, func(part cloud.Part) bool { return part.Fields[fieldAddress] == address })
}

// chooseAllocation returns the allocation in use, or else one that is as the Service asks.
func (s *Site) chooseAllocation(service cloud.Service, have []cloud.Part) (cloud.Part, bool) {
	if inUse, found := allocationInUse(service, have); found {
		return inUse, true
	}
	ipPool, _ := s.ipPoolFor(service)
	pinned := pinnedIP(service)
	return find(ofKind(have, KindAllocation), func(part cloud.Part) bool {
		return part.Args[argIPPool] == ipPool && (pinned == "" || part.Fields[fieldAddress] == pinned)
	})
}

// ipPoolFor returns the ID of the IP pool of a Service's class.
func (s *Site) ipPoolFor(service cloud.Service) (string, []cloud.Objection) {
	class := className(service)
	reference := s.cluster.Classes[class].Pool
	pools := referredTo(s.ipPools, reference)
	if len(pools) == 1 {
		return pools[0].ID, nil
	}
	return "", []cloud.Objection{objection(finding.LoadBalancerFailed,
		fmt.Sprintf("the class %q names the IP pool %q, and NSX has %s", class, cmp.Or(reference.ID, reference.Name), noneOrSeveral(len(pools))),
		"set the class's ipPoolId in the cloud config to the ID of the pool that is meant")}
}

func noneOrSeveral(count int) string {
	if count == 0 {
		return "none such"
	}
	return fmt.Sprintf("%d of that name", count)
}

// wantAllocation returns the allocation that a Service is to have, and its address if that is known.
func (s *Site) wantAllocation(service cloud.Service, have []cloud.Part) (wanted cloud.Part, address string, objections []cloud.Objection) {
	existing, exists := s.chooseAllocation(service, have)
	if !exists {
		wanted, objections = s.newAllocation(service, have)
		return wanted, wanted.Args[argAddress], objections
	}
	address = existing.Fields[fieldAddress]
	wanted = cloud.Part{Key: existing.Key, Role: cloud.RoleBalancer, Args: maps.Clone(existing.Args)}
	wanted.Args[argAddress] = address
	wanted.Fields = map[string]string{fieldState: stateRealized}
	wanted.Fixed = []string{fieldAddress, fieldIPPool}
	if len(ofKind(have, KindServer)) > 0 {
		wanted.Args[argInUse] = "true"
	}
	if pinned := pinnedIP(service); pinned != "" {
		wanted.Fields[fieldAddress] = pinned
	}
	// A class that the config gives another pool leaves its Services where they are. A Service that
	// asks for another class may mean to leave a public pool, and has to hear that it has not.
	if class := classOf(service, have); class != className(service) {
		wanted.Fields[fieldIPPool], objections = s.ipPoolFor(service)
	}
	return wanted, address, objections
}

func (s *Site) newAllocation(service cloud.Service, have []cloud.Part) (cloud.Part, []cloud.Objection) {
	ipPool, objections := s.ipPoolFor(service)
	if namesake, isTaken := s.objectToNamesake(service); isTaken && len(ofKind(have, KindAllocation)) == 0 {
		objections = append(objections, namesake)
	}
	address := pinnedIP(service)
	// A Service that has lost its whole balancer gets its address back, if that is still free.
	triesOldAddress := address == "" && len(service.Ingress) > 0 && canonical(service.Ingress[0]) != ""
	if triesOldAddress {
		address = canonical(service.Ingress[0])
	}
	wanted := allocationPart(ipPool, derivedID(service, address))
	wanted.Fields = map[string]string{fieldIPPool: ipPool, fieldState: stateRealized}
	wanted.Args[argAddress] = address
	if triesOldAddress {
		wanted.Args[argOtherwise] = derivedID(service, "")
	}
	return wanted, objections
}

// classOf returns the class that a Service's virtual servers were made under, or else the one that it asks for.
func classOf(service cloud.Service, have []cloud.Part) string {
	servers := ofKind(have, KindServer)
	if len(servers) == 0 {
		return className(service)
	}
	return cmp.Or(frontServer(service, servers).Args[argClass], className(service))
}

// AnyAddress returns an allocation that can stand in for a wanted one whose address NSX has refused.
func AnyAddress(wanted cloud.Part) (cloud.Part, bool) {
	other := allocationPart(wanted.Args[argIPPool], wanted.Args[argOtherwise])
	other.Args[argName] = wanted.Args[argName]
	return other, wanted.Args[argOtherwise] != ""
}

// IsReleased reports whether an existing allocation's part has no object.
func IsReleased(allocation cloud.Part) bool { return allocation.Fields[fieldState] == stateReleased }

// IsInUse reports whether clients may be using the address of a wanted allocation.
func IsInUse(allocation cloud.Part) bool { return allocation.Args[argInUse] != "" }

// Allocated returns a wanted allocation as it is once realised. It returns false if NSX shows no address.
func Allocated(wanted cloud.Part, realization nsx.Realization) (cloud.Part, bool) {
	address := addressOf(Allocation{Address: wanted.Args[argAddress]}, realization)
	existing := cloud.Part{Key: wanted.Key, Role: cloud.RoleBalancer}
	existing.Args = map[string]string{argPath: PathOf(wanted), argIPPool: wanted.Args[argIPPool]}
	setAddress(&existing, address, stateRealized)
	return existing, address != ""
}
