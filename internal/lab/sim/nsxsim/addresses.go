package nsxsim

import (
	"fmt"
	"net/netip"
)

// AddIPPool adds an IP pool that gives out every address of a range. If the pool exists, it gets
// the new name and range.
func (m *Manager) AddIPPool(id, displayName string, prefix netip.Prefix) {
	defer m.lock()()
	pool := m.store.insert(ipPools+"/"+id, object{"display_name": displayName})
	pool.subnet = prefix.Masked()
	pool.address = pool.subnet.Addr()
}

// SetFillsAllocationIP makes this a manager that writes the address it has picked into a realised
// allocation. At first it is one that shows the address in the realised entity alone.
func (m *Manager) SetFillsAllocationIP(fills bool) {
	defer m.lock()()
	m.store.fillsAddress = fills
}

// allocate gives an allocation its address, or an alarm. The write succeeds either way: that is
// documented for an address that is asked for, and reported for one that is taken or outside the
// pool (vmware/terraform-provider-nsxt#817) and for an exhausted pool (#2328 there). That a failed
// allocation stays failed is assumed.
func (s *store) allocate(r *resource) {
	pool := s.resources[parentOf(r.path)]
	taken := map[netip.Addr]bool{}
	for _, held := range []map[string]*resource{s.resources, s.deleted} {
		for at, other := range held {
			if other != r && parentOf(at) == pool.path {
				taken[other.address] = true
			}
		}
	}
	wanted := address(r.intent, "allocation_ip")
	if !wanted.IsValid() && r.address.IsValid() {
		return
	}
	r.address = netip.Addr{}
	r.alarm = ""
	switch {
	case !wanted.IsValid():
		if r.address = pool.pick(taken); !r.address.IsValid() {
			r.alarm = fmt.Sprintf("The IP pool %s is exhausted: it has no free IP address.", pool.path)
		}
	case !pool.subnet.Contains(wanted):
		r.alarm = fmt.Sprintf("The IP address %s does not belong to any range of the IP pool %s.", wanted, pool.path)
	case taken[wanted]:
		r.alarm = fmt.Sprintf("The IP address %s is already allocated.", wanted)
	default:
		r.address = wanted
	}
}

// pick returns a free address of an IP pool, if it has one. It goes round the range, so that a
// client that lets go of an address does not get it back by luck.
func (r *resource) pick(taken map[netip.Addr]bool) netip.Addr {
	candidate := r.address
	for range len(taken) + 1 {
		if candidate = candidate.Next(); !r.subnet.Contains(candidate) {
			candidate = r.subnet.Addr()
		}
		if !taken[candidate] {
			r.address = candidate
			return candidate
		}
	}
	return netip.Addr{}
}
