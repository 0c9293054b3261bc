package nsxsim

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"berth.internal/berth/internal/lab/sim"
)

// Routes implements sim.Router, for GatewayPath. A route's Name is its ID. It leads to a machine
// once it is realised, if that machine is its only next hop.
func (m *Manager) Routes() []sim.Route {
	network := m.network()
	defer m.lock()()
	var listed []sim.Route
	for _, r := range m.store.childrenOf(GatewayPath) {
		route := sim.Route{Name: path.Base(r.path), CIDR: networkOf(r.intent)}
		live := m.store.liveAt(r.path)
		if hops := items[object](live, "next_hops"); len(hops) == 1 && networkOf(live) == route.CIDR {
			route.ProviderID = network.byAddress[address(hops[0], "ip_address")].ProviderID
		}
		listed = append(listed, route)
	}
	slices.SortFunc(listed, func(a, b sim.Route) int { return cmp.Or(a.CIDR.Compare(b.CIDR), cmp.Compare(a.Name, b.Name)) })
	return listed
}

// PutRoute implements sim.Router. It replaces the routes for the same range, whatever the quota.
// With no machine to lead to, the route drops its packets. Upstream's names have had one form only.
func (m *Manager) PutRoute(spec sim.RouteSpec) error {
	hop := object{"admin_distance": 1.0}
	if spec.To != (sim.Identity{}) {
		addr, err := m.addressOf(spec.To, spec.CIDR)
		if err != nil {
			return err
		}
		hop["ip_address"] = addr.String()
	}
	body := object{"network": spec.CIDR.String(), "next_hops": []any{hop}, "enabled_on_secondary": false}
	id := "by-hand_" + spec.CIDR.String()
	if spec.By != sim.Operator {
		id = spec.NodeUID + "_" + spec.CIDR.String()
		body["display_name"] = sim.ClusterName + "_" + spec.To.NodeName + "_" + spec.CIDR.String()
		body["tags"] = []any{
			object{"scope": "vsphere.k8s.io/cluster-name", "tag": sim.ClusterName},
			object{"scope": "vsphere.k8s.io/node-name", "tag": spec.To.NodeName},
		}
	}
	defer m.lock()()
	m.store.dropRoutes(spec.CIDR)
	m.store.insert(GatewayPath+"/static-routes/"+strings.ReplaceAll(id, "/", "_"), body)
	return nil
}

// addressOf returns a machine's first address in the family of a range.
func (m *Manager) addressOf(id sim.Identity, family netip.Prefix) (netip.Addr, error) {
	for _, machine := range m.listMachines() {
		for _, addr := range machine.Addrs {
			if machine.ProviderID == id.ProviderID && addr.Is4() == family.Addr().Is4() {
				return addr, nil
			}
		}
	}
	return netip.Addr{}, fmt.Errorf("no machine has the providerID %q and an address in the family of %s", id.ProviderID, family)
}

// DropRoute implements sim.Router.
func (m *Manager) DropRoute(cidr netip.Prefix) {
	defer m.lock()()
	m.store.dropRoutes(cidr)
}

func (s *store) dropRoutes(network netip.Prefix) {
	for _, r := range s.childrenOf(GatewayPath) {
		if networkOf(r.intent) == network {
			s.drop(r.path)
		}
	}
}

// SetRouteQuota implements sim.Router. No limit of NSX's is known, so at first there is none.
func (m *Manager) SetRouteQuota(n int) {
	defer m.lock()()
	m.store.routeQuota = n
}
