package model

import (
	"cmp"
	"fmt"
	"maps"
	"path"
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
	// An allocation that is in use is always the wanted one, so any other may go.
	allocation.Replaceable = true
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
		state := stateOf(len(service.Ingress) > 0 && len(servers) > 0, realized[allocation.Path])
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
		if part.Fields[fieldAddress] != "" || part.Args[argIPPool] != ipPool {
			continue
		}
		state := stateRealized
		if part.Fields[fieldState] == stateFailed {
			state = stateFailed
		}
		setAddress(&allocations[i], address, state)
		return allocations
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
	wanted.Fixed = []string{fieldAddress}
	// One that berth has asked for by its address is asked for in the same way again.
	canBeAskedAgain := address != "" && path.Base(PathOf(existing)) == derivedID(service, address)
	if len(ofKind(have, KindServer)) > 0 || (len(service.Ingress) > 0 && !canBeAskedAgain) {
		wanted.Args[argInUse] = "true"
	}
	if pinned := pinnedIP(service); pinned != "" {
		wanted.Fields[fieldAddress] = pinned
	}
	return wanted, address, s.objectToClass(service, existing, classOf(service, have))
}

// objectToClass refuses another class with another IP pool: the Service may mean to leave a public
// pool, and has to hear that it has not. A class that the config gives another pool is no such edit.
func (s *Site) objectToClass(service cloud.Service, allocation cloud.Part, madeUnder string) []cloud.Objection {
	// Upstream answers that edit by emptying the status, and a Service that is refused would stay without one.
	if madeUnder == className(service) || len(service.Ingress) == 0 {
		return nil
	}
	ipPool, objections := s.ipPoolFor(service)
	if len(objections) > 0 || ipPool == allocation.Args[argIPPool] {
		return objections
	}
	return []cloud.Objection{objection(finding.LoadBalancerImmutable,
		fmt.Sprintf("the class %q has the IP pool %q, but the address %s is from %q, and cannot move. It goes on serving as it is",
			className(service), ipPool, allocation.Fields[fieldAddress], allocation.Args[argIPPool]),
		fmt.Sprintf("set the annotation %s back to %q, or make a new Service and move the clients to its address", AnnotationClass, madeUnder))}
}

func (s *Site) newAllocation(service cloud.Service, have []cloud.Part) (cloud.Part, []cloud.Objection) {
	ipPool, objections := s.ipPoolFor(service)
	if len(ofKind(have, KindAllocation)) == 0 {
		objections = append(objections, s.objectToNamesake(service)...)
	}
	// A Service that has lost its whole balancer gets its address back or none, since clients know it.
	var former string
	if service.HasFinalizer && len(service.Ingress) > 0 {
		former = canonical(service.Ingress[0])
	}
	address := cmp.Or(pinnedIP(service), former)
	wanted := allocationPart(ipPool, derivedID(service, address))
	wanted.Fields = map[string]string{fieldIPPool: ipPool, fieldState: stateRealized}
	wanted.Args[argAddress] = address
	if pinnedIP(service) == "" && former != "" {
		wanted.Args[argFix] = fmt.Sprintf("berth asks for the Service's address, which NSX may hold back for minutes after its release. "+
			`To take another, run kubectl -n %s patch service %s --subresource=status --type=merge -p '{"status":{"loadBalancer":{"ingress":null}}}'`,
			service.Namespace, service.Name)
	}
	return wanted, objections
}

// objectToSecondAddress leaves a virtual server alone that is on another address of the Service's.
// Upstream leaves such when it overlooks the first allocation, and either address may have clients.
func objectToSecondAddress(server cloud.Part, address string, have []cloud.Part) []cloud.Objection {
	own := server.Fields[fieldAddress]
	hasIt := func(allocation cloud.Part) bool { return allocation.Fields[fieldAddress] == own }
	if own == "" || own == address || !slices.ContainsFunc(ofKind(have, KindAllocation), hasIt) {
		return nil
	}
	return []cloud.Objection{objection(finding.LoadBalancerImmutable,
		fmt.Sprintf("the %s is on %s, but the Service's address is %s. It goes on serving as it is", server.Key, own, address),
		fmt.Sprintf("once no client uses %s, delete %s in NSX; berth makes it again on the Service's address", own, PathOf(server)))}
}

// classOf returns the class that a Service's virtual servers were made under, or else the one that it asks for.
func classOf(service cloud.Service, have []cloud.Part) string {
	servers := ofKind(have, KindServer)
	if len(servers) == 0 {
		return className(service)
	}
	return cmp.Or(frontServer(service, servers).Args[argClass], className(service))
}

// FixOf returns the advice for a wanted allocation that NSX refuses, if it has any of its own.
func FixOf(allocation cloud.Part) string { return allocation.Args[argFix] }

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
