package model

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/gce/config"
	"berth.internal/berth/internal/finding"
)

// The priorities. Of two firewalls with the same one, that which denies wins.
const (
	usualPriority    = "1000"
	overDenyPriority = "999"
)

// PendingAddress stands for an address that the cloud has yet to pick. A firewall that has it waits
// for the rule, and is then planned again.
const PendingAddress = "(the new address)"

// googleProbeRanges are where health checks come from.
var googleProbeRanges = []string{"130.211.0.0/22", "35.191.0.0/16", "209.85.152.0/22", "209.85.204.0/22"}

// wantFirewalls wants those for the traffic and for the check, and the one that denies the rest.
func (d *draft) wantFirewalls(address string, check cloud.Part, target *cloud.Part) {
	isAddressSettled := d.hasRule && address == d.oldRule.Fields[FieldAddress]
	address = cmp.Or(address, PendingAddress)
	d.checkTags()

	// The traffic's firewall follows the rule, so an edit that the cloud refuses closes no port that serves.
	traffic := d.firewall(d.names.trafficFirewall(), d.sources, address)
	traffic.Fields[FieldAllowed] = Join(d.admitted())
	traffic.Uses = []cloud.PartKey{d.names.Key(KindRule)}
	if existing, exists := d.have[traffic.Key]; exists {
		traffic.Widens = widens(traffic, existing)
	}

	probes := d.probeFirewall(check, address)
	if !d.isInternal && d.isLocal() && !isAddressSettled {
		probes.Uses = traffic.Uses
	} else if !check.Shared {
		// A check whose probes cannot get through would take every Node out.
		target.Uses = append(slices.Clone(target.Uses), probes.Key)
	}

	if !d.isInternal {
		priority := usualPriority
		if d.config.Options.L4.DenyFirewall || d.have.has(d.names.denyFirewall()) {
			priority = overDenyPriority
		}
		traffic.Fields[FieldPriority] = priority
		probes.Fields[FieldPriority] = priority
		if existing := d.have[probes.Key].Fields[FieldPriority]; probes.Shared && existing == overDenyPriority && d.mayOthersDeny() {
			probes.Fields[FieldPriority] = existing
		}
		d.wantDenyFirewall(address, traffic, probes)
	}
	d.want(traffic, probes)
}

// widens reports whether a wanted firewall admits a port or a source that the existing one does not.
func widens(wanted, existing cloud.Part) bool {
	protocol, _, _ := strings.Cut(wanted.Fields[FieldAllowed], ":")
	return !hasPorts(existing, protocol, portsOf(wanted, protocol)...) || !isWithin(wanted, sourcesOf(existing))
}

func portsOf(firewall cloud.Part, protocol string) []string {
	var ports []string
	for _, entry := range List(firewall.Fields[FieldAllowed]) {
		if number, isOfProtocol := strings.CutPrefix(entry, protocol+":"); isOfProtocol {
			ports = append(ports, number)
		}
	}
	return ports
}

// hasPorts reports whether a firewall lists some ports, alone or in ranges.
func hasPorts(firewall cloud.Part, protocol string, ports ...string) bool {
	listed := portsOf(firewall, protocol)
	return slices.Equal(Admitted(protocol, listed), Admitted(protocol, slices.Concat(listed, ports)))
}

func sourcesOf(firewall cloud.Part) []netip.Prefix {
	var sources []netip.Prefix
	for _, text := range List(firewall.Fields[FieldSources]) {
		if source, err := config.ParseRange(text); err == nil {
			sources = append(sources, source)
		}
	}
	return sources
}

// isWithin reports whether each of a firewall's sources lies in one of some ranges.
func isWithin(firewall cloud.Part, ranges []netip.Prefix) bool {
	return !slices.ContainsFunc(sourcesOf(firewall), func(source netip.Prefix) bool {
		covers := func(outer netip.Prefix) bool { return outer.Bits() <= source.Bits() && outer.Contains(source.Addr()) }
		return !slices.ContainsFunc(ranges, covers)
	})
}

// mayOthersDeny reports whether another Service has a deny firewall, which the shared check's must beat.
func (d *draft) mayOthersDeny() bool {
	if !d.site.Listed[KindFirewall] || !d.site.Listed[KindPool] {
		return !d.config.Options.L4.DenyCleanup
	}
	return slices.ContainsFunc(d.site.users[d.clusterID().check(KindLegacyCheck)], func(pool cloud.PartKey) bool {
		return pool.Name != string(d.names) && d.site.Resources.has(Names(pool.Name).denyFirewall())
	})
}

func (d *draft) firewall(key cloud.PartKey, sources []string, address string) cloud.Part {
	firewall := NewPart(key, map[string]string{
		FieldDescription:  describeWithAddress(d.fullName(), address),
		FieldSources:      Join(sources),
		FieldDestinations: address,
		FieldAllowed:      "",
		FieldDenied:       "",
	})
	firewall.Delegated = d.site.IsSharedVPC()
	d.aim(&firewall)
	// To switch it on again would open what someone has closed on purpose.
	if d.have[key].Disabled {
		d.object(finding.LoadBalancerDrifted, "the "+key.String()+" is disabled, and berth leaves it so",
			"unless another firewall does its job, run `"+d.site.enablingCommand(key)+"`")
	}
	return firewall
}

func (d *draft) probeFirewall(check cloud.Part, address string) cloud.Part {
	sources := googleProbeRanges
	if ranges := d.config.Options.L4.ProbeRanges; len(ranges) > 0 {
		sources = nil
		for _, cidr := range ranges {
			sources = append(sources, cidr.Masked().String())
		}
	}
	firewall := d.firewall(FirewallOf(check.Key), sources, address)
	firewall.Fields[FieldAllowed] = Join(Admitted("tcp", d.probedPorts(check)))
	switch {
	case d.isInternal:
		firewall.Fields[FieldDescription] = ""
		firewall.Fields[FieldDestinations] = ""
	case check.Shared:
		firewall.Fields[FieldDescription] = d.clusterID().describe()
		// Upstream gives this one the address of whichever Service wrote it last, which shuts out the
		// probes for the others. A takeover leaves that. It ends with a new address, a new deny
		// firewall, or a pool that gives up a check of its own.
		firewall.Fields[FieldDestinations] = ""
		getsDenyFirewall := d.config.Options.L4.DenyFirewall && !d.have.has(d.names.denyFirewall())
		hadOwnCheck := d.have.has(d.names.Key(KindLegacyCheck))
		if slices.Contains(d.service.Ingress, address) && !getsDenyFirewall && !hadOwnCheck {
			stopComparing(&firewall, FieldDestinations)
		}
	}
	return firewall
}

// probedPorts returns the ports that a wanted check's firewall admits. The firewall changes before the
// check does, so the port that is probed today stays open until then. One that is closed is not opened.
func (d *draft) probedPorts(check cloud.Part) []string {
	ports := []string{check.Fields[FieldPorts]}
	existing, exists := d.have[check.Key]
	if exists && hasPorts(d.have[FirewallOf(check.Key)], "tcp", existing.Fields[FieldPorts]) {
		ports = append(ports, existing.Fields[FieldPorts])
	}
	return ports
}

// wantDenyFirewall keeps the network's other firewalls from opening more of the address.
func (d *draft) wantDenyFirewall(address string, allowing ...cloud.Part) {
	flags := d.config.Options.L4
	exists := d.have.has(d.names.denyFirewall())
	if !flags.DenyFirewall && (flags.DenyCleanup || !exists) {
		return
	}
	deny := d.firewall(d.names.denyFirewall(), []string{everywhere}, address)
	deny.Fields[FieldDenied] = All
	deny.Fields[FieldPriority] = usualPriority
	deny.Uses = []cloud.PartKey{d.names.Key(KindRule)}
	for _, other := range allowing {
		// A denied change of a delegated part holds nothing up, and this one would then stop all traffic.
		if other.Delegated && !exists && d.have[other.Key].Fields[FieldPriority] != overDenyPriority {
			return
		}
		deny.Uses = append(deny.Uses, other.Key)
	}
	d.want(deny)
}
