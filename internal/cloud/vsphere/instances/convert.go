package instances

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
)

// afterEveryNIC is higher than any device key.
const afterEveryNIC = 1 << 30

// unsettledStates are those in which a guest would not pick an address itself.
var unsettledStates = []string{"deprecated", "invalid", "inaccessible", "tentative", "duplicate"}

// toInstance is shared by the live path and the dump reader.
func (m *machine) toInstance(rules *cloud.AddressRules, labels map[string]string) *cloud.Instance {
	instance := &cloud.Instance{
		ProviderID: scheme + m.uuid,
		Name:       cmp.Or(m.name, m.uuid),
		Power:      m.power(),
		Rules:      rules,
		Zone:       m.zone,
		Region:     m.region,
		Type:       fmt.Sprintf("vsphere-vm.cpu-%d.mem-%dgb.os-%s", m.cpus, m.memoryMB/1024, osName(m.guestID)),
		Labels:     labels,
		LabelsErr:  m.tagErr,
		Routing:    cloud.Routing{ByNodeAddress: true},
	}
	for _, nic := range m.nics {
		instance.IPs = append(instance.IPs, nic.toIPs(m.static)...)
	}

	reportsAddress := slices.ContainsFunc(m.ownAddresses(), netip.Addr.IsGlobalUnicast)
	if m.hostName != "" && reportsAddress {
		instance.Names = []cloud.Name{{Kind: cloud.Hostname, Value: m.hostName}}
		return instance
	}
	if addr, err := cloud.ParseAddr(m.primaryAddress); err == nil && m.hostName != "" && len(m.nics) == 0 {
		m.offerPrimaryAddress(instance, addr)
		return instance
	}
	instance.Silent = &cloud.Problem{
		Cause: "the guest of the VM " + call.Quote(instance.Name) + " does not report both a host name and an address",
		Fix:   "check that the VM is on and has an address, and that VMware Tools (open-vm-tools) runs in it",
	}
	return instance
}

// offerPrimaryAddress serves a guest that lists no NICs. Its one address may be a bridge's or
// a floating one, so only a kubelet that asks for it gets it.
func (m *machine) offerPrimaryAddress(instance *cloud.Instance, addr netip.Addr) {
	instance.IPs = []cloud.IP{{Addr: addr, Role: cloud.Either, Interface: "an interface that the guest does not name"}}
	instance.Names = []cloud.Name{{Kind: cloud.Hostname, Value: m.hostName}}
	instance.GrantsRequests = true
	instance.Silent = &cloud.Problem{
		Cause: fmt.Sprintf("the guest of the VM %s reports the address %s, but no NIC", call.Quote(instance.Name), addr),
		Fix: "update VMware Tools (open-vm-tools), and check its exclude-nics setting. " +
			"A new Node also starts if the kubelet's --node-ip is that address",
	}
}

func (n guestNIC) toIPs(static []netip.Addr) []cloud.IP {
	shared := cloud.IP{Role: cloud.Either, Network: n.network}
	if n.isVirtualNIC() {
		shared.NIC = int(n.device)
		shared.Interface = call.Printable(fmt.Sprintf("%s (device %d)", n.network, n.device))
	} else {
		shared.NIC = afterEveryNIC
		shared.Interface = "a bridge or tunnel"
		shared.Spare = "not on a virtual NIC of the VM"
	}

	var ips []cloud.IP
	for position, address := range n.addresses {
		addr, err := cloud.ParseAddr(address.text)
		if err != nil {
			continue
		}
		ip := shared
		ip.Addr = addr
		ip.Tier = tierOf(addr, address)
		ip.Position = position
		if staticPosition := slices.Index(static, addr); staticPosition >= 0 {
			ip.Tier = cloud.Static
			ip.Position = staticPosition
		}
		ips = append(ips, ip)
	}
	return ips
}

func tierOf(addr netip.Addr, reported guestAddress) cloud.Tier {
	if addr.Is4() && reported.bits == 32 {
		return cloud.Floating
	}
	madeUp := reported.origin == "linklayer" || reported.origin == "random"
	// Many guests report no origin, and then only the address itself can show SLAAC.
	looksMadeUp := reported.origin != "manual" && isFromMAC(addr)
	if madeUp || looksMadeUp || slices.Contains(unsettledStates, reported.state) {
		return cloud.Autoconfigured
	}
	return cloud.Ordinary
}

// isFromMAC reports whether an address has EUI-64's ff:fe in the middle of its host part.
func isFromMAC(addr netip.Addr) bool {
	bytes := addr.As16()
	return addr.Is6() && bytes[11] == 0xff && bytes[12] == 0xfe
}
