package model

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
	"berth.internal/berth/internal/finding"
)

// Want implements cloud.Site. The members make no difference to the parts.
func (s *Site) Want(service cloud.Service, _ []cloud.Backend, have []cloud.Part) cloud.Wanted {
	allocation, address, objections := s.wantAllocation(service, have)
	servicePath, more := s.serviceFor(have)
	objections = slices.Concat(objections, more, objectToFamily(service, address))

	existing := map[cloud.PartKey]cloud.Part{}
	for _, part := range have {
		existing[part.Key] = part
	}
	// An object that exists keeps its ID, whoever made it.
	pathFor := func(kind, collection, port string) string {
		return cmp.Or(PathOf(existing[cloud.PartKey{Kind: kind, Name: port}]), collection+"/"+derivedID(service, port))
	}

	parts := []cloud.Part{allocation}
	for _, port := range service.Ports {
		name, nodePort := portName(port), strconv.Itoa(int(port.NodePort))
		var monitors []string
		if port.Protocol == tcp {
			monitors = []string{pathFor(KindMonitor, MonitorsPath, name)}
			parts = append(parts, monitorPart(name, monitors[0], nodePort))
		}
		pool := poolPart(name, pathFor(KindPool, PoolsPath, name), monitors)
		pool.Scope = scopeOf(address)

		profile, more := s.profileFor(service, port.Protocol)
		old := existing[cloud.PartKey{Kind: KindServer, Name: name}]
		objections = slices.Concat(objections, more, objectToSecondAddress(old, address, have))
		server := serverPart(name, Server{
			Object:      nsx.Object{Path: pathFor(KindServer, ServersPath, name)},
			Address:     address,
			Ports:       []string{strconv.Itoa(int(port.Port))},
			MemberPorts: []string{nodePort},
			Pool:        PathOf(pool),
			Profile:     profile,
			Service:     cmp.Or(old.Fields[fieldService], servicePath),
		}, stateRealized)
		server.Remade = old.Fields[fieldAddress] != "" && old.Fields[fieldAddress] != address
		server.Args[argClass] = classOf(service, have)
		server.Args[argIPPool] = allocation.Args[argIPPool]
		parts = append(parts, pool, server)
	}
	if len(objections) > 0 {
		return cloud.Wanted{Objections: objections}
	}

	for _, part := range parts {
		part.Args[argName] = nameOf(service)
	}
	return cloud.Wanted{Parts: link(append(parts, servicesUnder(parts)...))}
}

// servicesUnder returns the load balancer services that some parts run on.
func servicesUnder(parts []cloud.Part) []cloud.Part {
	var paths []string
	for _, server := range ofKind(parts, KindServer) {
		paths = append(paths, server.Fields[fieldService])
	}
	slices.Sort(paths)
	var services []cloud.Part
	for _, servicePath := range slices.Compact(paths) {
		services = append(services, servicePart(servicePath))
	}
	return services
}

// profileFor returns the path of the application profile that a Service's class has for a protocol.
func (s *Site) profileFor(service cloud.Service, protocol string) (string, []cloud.Objection) {
	class := s.cluster.Classes[className(service)]
	reference, resourceType, key := class.TCPProfile, "LBFastTcpProfile", "tcpAppProfilePath"
	if protocol == udp {
		reference, resourceType, key = class.UDPProfile, "LBFastUdpProfile", "udpAppProfilePath"
	}
	if reference.ID != "" {
		return reference.ID, nil
	}
	profiles := slices.DeleteFunc(slices.Clone(s.profiles), func(profile nsx.Object) bool {
		return profile.ResourceType != resourceType || profile.DisplayName != reference.Name
	})
	if len(profiles) == 1 {
		return profiles[0].Path, nil
	}
	return "", []cloud.Objection{objection(finding.LoadBalancerFailed,
		fmt.Sprintf("the class %q names the %s %q, and NSX has %s", className(service), resourceType, reference.Name, noneOrSeveral(len(profiles))),
		fmt.Sprintf("set the class's %s in the cloud config to the path of the profile that is meant", key))}
}
