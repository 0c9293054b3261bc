package nsxsim

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"time"

	"berth.internal/berth/internal/lab/sim"
)

func stop(format string, args ...any) sim.Delivery {
	return sim.Delivery{Stopped: fmt.Sprintf(format, args...)}
}

// Send implements sim.Balancing, from what is realised. Every source gets through. A server works
// whether or not its address is allocated, as nothing in the API ties the two.
func (m *Manager) Send(p sim.Packet) sim.Delivery {
	network := m.network()
	defer m.lock()()
	s := m.store
	server := s.serverFor(p)
	if server == nil {
		return stop("no realised virtual server takes %s port %d of %q", p.Protocol, p.Port, p.To)
	}
	service := s.liveAt(text(server, "lb_service_path"))
	pool := s.liveAt(text(server, "pool_path"))
	switch {
	case p.From.Unmap().Is4() != address(server, "ip_address").Is4():
		return stop("the virtual server's address is not of the client's family")
	case server["enabled"] != true:
		return stop("the virtual server is disabled")
	case service["enabled"] != true || s.liveAt(text(service, "connectivity_path")) == nil:
		return stop("the virtual server has no realised load balancer service that is enabled and on a gateway")
	case pool == nil:
		return stop("the virtual server has no realised pool")
	}
	var d sim.Delivery
	for _, member := range s.activeMembers(pool, network) {
		addr, port := address(member, "ip_address"), memberPort(server, member, int(p.Port))
		if network.isAnswering(addr, port) {
			d.Members = append(d.Members, network.byAddress[addr].ProviderID)
			d.NodePort = int32(port)
		}
	}
	if d.Members == nil {
		return stop("none of the pool's %d members is up and answers", len(items[object](pool, "members")))
	}
	slices.Sort(d.Members)
	d.Members = slices.Compact(d.Members)
	return d
}

// serverFor prefers a server that exists to one that is being deleted.
func (s *store) serverFor(p sim.Packet) object {
	to, _ := netip.ParseAddr(p.To)
	for _, r := range slices.AppendSeq(s.all(servers), maps.Values(s.deleted)) {
		server := s.liveAt(r.path)
		if server == nil || address(server, "ip_address") != to || indexOfPorts(server, int(p.Port), int(p.Port)) < 0 {
			continue
		}
		if protocolOf(s.liveAt(text(server, "application_profile_path"))) == p.Protocol {
			return server
		}
	}
	return nil
}

// memberPort is documented: the member's own port, else the server's default, else the client's.
func memberPort(server, member object, port int) int {
	if own, _ := parsePorts(text(member, "port")); own != 0 {
		return own
	}
	defaults := items[string](server, "default_pool_member_ports")
	if len(defaults) == 0 {
		return port
	}
	i := indexOfPorts(server, port, port)
	first, _ := parsePorts(items[string](server, "ports")[i])
	low, high := parsePorts(defaults[i])
	return min(low+port-first, high)
}

// activeMembers returns those that are up. As documented, backups stand in for too few of the others.
func (s *store) activeMembers(pool object, n network) []object {
	var primary, backup []object
	for _, member := range items[object](pool, "members") {
		switch {
		case s.memberStatus(pool, member, n) != "UP":
		case member["backup_member"] == true:
			backup = append(backup, member)
		default:
			primary = append(primary, member)
		}
	}
	if needed, _ := pool["min_active_members"].(float64); len(primary) < int(needed) && backup != nil {
		return backup
	}
	return primary
}

// memberStatus is documented, but that monitors take no time here. With none, a member is up.
func (s *store) memberStatus(pool, member object, n network) string {
	if state := text(member, "admin_state"); state != "ENABLED" {
		return state
	}
	addr := address(member, "ip_address")
	for _, at := range items[string](pool, "active_monitor_paths") {
		monitor := s.liveAt(at)
		monitorPort, _ := monitor["monitor_port"].(float64)
		ownPort, _ := parsePorts(text(member, "port"))
		port := cmp.Or(int(monitorPort), ownPort)
		isUp := monitor != nil && port != 0 && n.isAnswering(addr, port)
		if monitor["resource_type"] == "LBIcmpMonitorProfile" {
			isUp = n.byAddress[addr].Running
		}
		if !isUp {
			return "DOWN"
		}
	}
	return "UP"
}

// poolStatus answers detailed-status. The 404 for a pool that the service does not use is assumed.
func (s *store) poolStatus(at string, n network) (object, *refusal) {
	servicePath := parentOf(path.Dir(at))
	poolPath := pools + "/" + path.Base(path.Dir(at))
	joinsThem := func(server object) bool {
		return server["lb_service_path"] == servicePath && server["pool_path"] == poolPath
	}
	if !slices.ContainsFunc(s.others(servers, ""), joinsThem) {
		return nil, notFound(path.Dir(at))
	}
	pool := s.liveAt(poolPath)
	members := []object{}
	up := 0
	for _, member := range items[object](pool, "members") {
		status := object{"ip_address": member["ip_address"], "status": s.memberStatus(pool, member, n)}
		if member["port"] != nil {
			status["port"] = member["port"]
		}
		switch status["status"] {
		case "UP":
			up++
		case "DOWN":
			status["failure_cause"] = "Failed to connect"
		}
		members = append(members, status)
	}
	summary := "PARTIALLY_UP"
	switch {
	case pool == nil:
		summary = "UNKNOWN"
	case up == 0:
		summary = "DOWN"
	case up == len(members):
		summary = "UP"
	}
	return object{"intent_path": poolPath, "results": []object{{
		"resource_type": "LBPoolStatus", "pool_path": poolPath, "status": summary, "members": members,
		"enforcement_point_path": "/infra/sites/default/enforcement-points/default", "last_update_timestamp": time.Now().UnixMilli(),
	}}}, nil
}
