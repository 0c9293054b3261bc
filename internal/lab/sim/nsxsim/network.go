package nsxsim

import (
	"maps"
	"net/netip"
)

// network is the machines at one moment.
type network struct {
	byAddress map[netip.Addr]Machine
	answers   func(providerID string, port int32) bool
}

// SetAnswering implements sim.Balancing.
func (m *Manager) SetAnswering(answers func(providerID string, port int32) bool) {
	defer m.lock()()
	m.answers = answers
}

func (m *Manager) listMachines() []Machine {
	if m.machines == nil {
		return nil
	}
	return m.machines()
}

// network must be called without the lock. Of two machines with one address, one that runs has it.
func (m *Manager) network() network {
	byAddress, running := map[netip.Addr]Machine{}, map[netip.Addr]Machine{}
	for _, machine := range m.listMachines() {
		for _, addr := range machine.Addrs {
			byAddress[addr] = machine
			if machine.Running {
				running[addr] = machine
			}
		}
	}
	maps.Copy(byAddress, running)
	defer m.lock()()
	return network{byAddress, m.answers}
}

func (n network) isAnswering(addr netip.Addr, port int) bool {
	machine := n.byAddress[addr]
	return machine.Running && (n.answers == nil || n.answers(machine.ProviderID, int32(port)))
}
