package nsxsim

import (
	"net/netip"
	"slices"
)

// capacity is what a load balancer service holds.
type capacity struct{ servers, members int }

// capacities has LARGE from Pivotal's reference architecture. The others are assumed.
var capacities = map[string]capacity{
	"SMALL": {20, 300}, "MEDIUM": {100, 2000}, "LARGE": {1000, 7500}, "XLARGE": {2000, 10000}, "DLB": {2000, 10000},
}

// checkRules refuses a document that does not go with the others.
func (s *store) checkRules(k *kind, at string, body object) *refusal {
	switch k.collection {
	case routes:
		return s.checkRoute(at, body)
	case services:
		return s.checkService(at, body)
	case servers:
		return s.checkServer(at, body)
	case pools:
		return s.checkPool(at, body)
	}
	return nil
}

// others returns the documents of a kind, but for one.
func (s *store) others(collection, but string) []object {
	var found []object
	for at, r := range s.resources {
		if r.kind.collection == collection && at != but {
			found = append(found, r.intent)
		}
	}
	return found
}

// checkRoute is assumed. It lets two routes have one network, for want of a source that says no.
func (s *store) checkRoute(at string, route object) *refusal {
	for _, hop := range items[object](route, "next_hops") {
		if addr := address(hop, "ip_address"); addr.IsValid() && addr.Is4() != networkOf(route).Addr().Is4() {
			return rejected("The next hop %s is not of the address family of the network %s.", addr, networkOf(route))
		}
	}
	if s.routeQuota > 0 && s.resources[at] == nil && len(s.childrenOf(parentOf(at))) >= s.routeQuota {
		return rejected("The number of static routes on %s exceeds the maximum limit of %d.", parentOf(at), s.routeQuota)
	}
	return nil
}

func networkOf(route object) netip.Prefix {
	network, _ := netip.ParsePrefix(text(route, "network"))
	return network
}

// checkService follows the documented rule of one service on a gateway, which is active-standby.
func (s *store) checkService(at string, service object) *refusal {
	gateway := text(service, "connectivity_path")
	if s.intentAt(gateway)["ha_mode"] == "ACTIVE_ACTIVE" {
		return rejected("A load balancer service needs a gateway in active-standby mode, which %s is not.", gateway)
	}
	for _, other := range s.others(services, at) {
		if other["connectivity_path"] == gateway {
			return rejected("The gateway %s already has the load balancer service %s.", gateway, other["path"])
		}
	}
	return s.checkCapacity(at, at, service)
}

// checkServer follows the manual: a server is an address, a port and a protocol, and its members
// are of its own family. That a breach is refused at once, and not in realisation, is assumed.
func (s *store) checkServer(at string, server object) *refusal {
	protocol := protocolOf(s.intentAt(text(server, "application_profile_path")))
	for _, other := range s.others(servers, at) {
		if address(other, "ip_address") != address(server, "ip_address") || !sharePort(other, server) {
			continue
		}
		if protocolOf(s.intentAt(text(other, "application_profile_path"))) == protocol {
			return rejected("The IP address, port and protocol are already used by the virtual server %s.", other["path"])
		}
	}
	if n := len(items[string](server, "default_pool_member_ports")); n > 0 && n != len(items[string](server, "ports")) {
		return rejected("There must be as many default pool member ports as there are ports.")
	}
	if refused := checkFamilies(server, s.intentAt(text(server, "pool_path"))); refused != nil {
		return refused
	}
	return s.checkCapacity(text(server, "lb_service_path"), at, server)
}

func (s *store) checkPool(at string, pool object) *refusal {
	// A member is documented to be an address and a port. That a second one is refused is assumed.
	type identity struct {
		addr netip.Addr
		port string
	}
	seen := map[identity]bool{}
	for _, member := range items[object](pool, "members") {
		id := identity{address(member, "ip_address"), text(member, "port")}
		if seen[id] {
			return rejected("The pool has the member %s twice.", id.addr)
		}
		seen[id] = true
	}
	for _, server := range s.others(servers, "") {
		if server["pool_path"] != at {
			continue
		}
		if refused := checkFamilies(server, pool); refused != nil {
			return refused
		}
		if refused := s.checkCapacity(text(server, "lb_service_path"), at, pool); refused != nil {
			return refused
		}
	}
	return nil
}

func checkFamilies(server, pool object) *refusal {
	for _, member := range items[object](pool, "members") {
		if addr := address(member, "ip_address"); addr.Is4() != address(server, "ip_address").Is4() {
			return rejected("The IP version of the pool member %s is not that of the virtual server.", addr)
		}
	}
	return nil
}

// checkCapacity counts what a service would hold once a document is stored at a path.
func (s *store) checkCapacity(servicePath, at string, body object) *refusal {
	afterWrite := func(wanted string) object {
		if wanted == at {
			return body
		}
		return s.intentAt(wanted)
	}
	service := afterWrite(servicePath)
	if service == nil {
		return nil
	}
	all := s.others(servers, at)
	if kindAt(at).collection == servers {
		all = append(all, body)
	}
	var used capacity
	isCounted := map[string]bool{}
	for _, server := range all {
		if server["lb_service_path"] != servicePath {
			continue
		}
		used.servers++
		if pool := text(server, "pool_path"); !isCounted[pool] {
			isCounted[pool] = true
			members, _ := afterWrite(pool)["members"].([]any)
			used.members += len(members)
		}
	}
	switch limit := capacities[text(service, "size")]; {
	case used.servers > limit.servers:
		return rejected("The number of virtual servers exceeds the maximum limit of %d for a %s load balancer service.", limit.servers, service["size"])
	case used.members > limit.members:
		return rejected("The number of pool members exceeds the maximum limit of %d for a %s load balancer service.", limit.members, service["size"])
	}
	return nil
}

func protocolOf(profile object) string {
	if profile["resource_type"] == "LBFastUdpProfile" {
		return "UDP"
	}
	return "TCP"
}

func sharePort(a, b object) bool {
	return slices.ContainsFunc(items[string](a, "ports"), func(ports string) bool {
		low, high := parsePorts(ports)
		return indexOfPorts(b, low, high) >= 0
	})
}

// indexOfPorts returns which of a server's ports and ranges overlaps a range, or -1.
func indexOfPorts(server object, low, high int) int {
	return slices.IndexFunc(items[string](server, "ports"), func(ports string) bool {
		first, last := parsePorts(ports)
		return first <= high && low <= last
	})
}
