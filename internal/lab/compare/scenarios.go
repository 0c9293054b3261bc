package compare

import (
	"net/netip"
	"slices"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/testbed"
)

// Scenario is a cluster, and what happens to it.
type Scenario struct {
	Name string
	// Clouds are those that it applies to. Empty means all.
	Clouds       []string
	ServiceCIDRs string
	Ranges       Ranges
	Flags        []string
	// Config holds further settings of the cloud config, as "key = value". On Azure the value is
	// JSON. On GCE a key alone takes out the simulator's own setting. On NSX-T they are
	// the lines that stand in for the simulator's routes and load balancers.
	Config []string
	// HasNSX puts vSphere's machines on NSX-T, and IsINI has its config in the older format.
	HasNSX, IsINI bool
	// Furnish, when set, sets the cloud up as this scenario alone needs it.
	Furnish  func(*World) error
	Members  []Member
	Services []Service
	Steps    []Step
	// OperatorFillsPools is true where no manager is to add a Node to a load balancer.
	OperatorFillsPools bool
}

// Ranges says where Nodes get their pod CIDRs.
type Ranges uint8

// The sources of pod CIDRs. With either of the last two, the manager makes routes.
const (
	NoRanges Ranges = iota
	// GivenRanges come from kube-controller-manager.
	GivenRanges
	// CarvedRanges come from the manager under test.
	CarvedRanges
)

// Member is a machine, and how its kubelet registers it.
type Member struct {
	Machine sim.Machine
	Kubelet []testbed.NodeOption
	// IsFlexible makes the machine's pool one of Azure's flexible scale sets.
	IsFlexible bool
}

func (s Scenario) isDualStack() bool { return s.ServiceCIDRs == testbed.ServicesDualStack }

func (s Scenario) service(name string) Service {
	return s.Services[slices.IndexFunc(s.Services, func(service Service) bool { return service.Name == name })]
}

// latecomer joins after a takeover.
var latecomer = dualStackMember(99, "latecomer", testbed.WithLabel(pickedLabel, "edge"))

// allMembers ends with the latecomer.
func (s Scenario) allMembers() []Member {
	if s.HasNSX {
		return append(slices.Clone(s.Members), latecomer.withNodeIP(s.isDualStack()))
	}
	return append(slices.Clone(s.Members), latecomer)
}

// dualStackMember returns the nth machine of sim.NumberedMachine under another name.
func dualStackMember(n int, name string, kubelet ...testbed.NodeOption) Member {
	machine := sim.NumberedMachine(n)
	machine.Name = name
	machine.InFirstZone = true
	return Member{Machine: machine, Kubelet: kubelet}
}

func ipv4Member(n int, name string, kubelet ...testbed.NodeOption) Member {
	m := dualStackMember(n, name, kubelet...)
	m.Machine.NICs[0].Addrs = m.Machine.NICs[0].Addrs[:1]
	return m
}

func (m Member) withPublicIP(address string) Member {
	m.Machine.NICs[0].Public = netip.MustParseAddr(address)
	return m
}

func (m Member) withSecondNIC(address string) Member {
	m.Machine.NICs = append(m.Machine.NICs, sim.NIC{Addrs: []netip.Prefix{netip.MustParsePrefix(address)}})
	return m
}

func (m Member) withSecondAddress(address string) Member {
	m.Machine.NICs[0].Addrs = append(m.Machine.NICs[0].Addrs, netip.MustParsePrefix(address))
	return m
}

func (m Member) inPool(pool string) Member {
	m.Machine.Pool = pool
	return m
}

func (m Member) inFlexiblePool(pool string) Member {
	m.IsFlexible = true
	return m.inPool(pool)
}

func routeFlags(clusterCIDR string) []string {
	return []string{"--configure-cloud-routes=true", "--allocate-node-cidrs=true", "--cluster-cidr=" + clusterCIDR}
}

var cloudsWithRoutes = []string{"aws", "azure", "gce"}

// Scenarios returns those that apply to a cloud.
func Scenarios(cloud string) []Scenario {
	all := []Scenario{
		nodesScenario(), dualStackScenario(), requestedPairsScenario(), lifecycleScenario(),
		routesScenario(), dualStackRoutesScenario(), carvedRangesScenario(),
		classicScenario(), networkScenario(), editsScenario(), managedScenario(), ownRulesScenario(),
	}
	all = slices.Concat(all, azureScenarios(), gceScenarios(), nsxScenarios())
	return slices.DeleteFunc(all, func(s Scenario) bool {
		return len(s.Clouds) > 0 && !slices.Contains(s.Clouds, cloud)
	})
}

func nodesScenario() Scenario {
	return Scenario{
		Name: "nodes",
		Members: []Member{
			ipv4Member(0, "plain"),
			ipv4Member(1, "by-name", testbed.WithoutProviderID()),
			ipv4Member(2, "public").withPublicIP("203.0.113.7"),
			ipv4Member(3, "two-nics").withSecondNIC("10.1.0.13/16"),
			ipv4Member(4, "two-addresses").withSecondAddress("10.0.9.14/16"),
			ipv4Member(5, "requested", testbed.WithNodeIP("10.0.0.15")).withSecondNIC("10.1.0.15/16"),
			dualStackMember(6, "spare-ipv6"),
			ipv4Member(7, "pooled").inPool("workers"),
			ipv4Member(8, "pooled-by-name", testbed.WithoutProviderID()).inPool("workers"),
		},
		Steps: []Step{
			joins("plain", "by-name", "public", "two-nics", "two-addresses", "requested", "spare-ipv6", "pooled", "pooled-by-name"),
		},
	}
}

func dualStackScenario() Scenario {
	return Scenario{
		Name:         "dual-stack",
		ServiceCIDRs: testbed.ServicesDualStack,
		Members: []Member{
			dualStackMember(0, "plain"),
			dualStackMember(1, "by-name", testbed.WithoutProviderID()),
		},
		Steps: []Step{joins("plain", "by-name")},
	}
}

// Without instance metadata, Azure's agent knows no IPv6 address, and so refuses a request for one.
func requestedPairsScenario() Scenario {
	return Scenario{
		Name:         "requested-pairs",
		Clouds:       []string{"aws", "gce", "vsphere"},
		ServiceCIDRs: testbed.ServicesDualStack,
		Members: []Member{
			dualStackMember(2, "ipv4-first", testbed.WithNodeIP("10.0.0.12,2001:db8::c")),
			dualStackMember(3, "ipv6-first", testbed.WithNodeIP("2001:db8::d,10.0.0.13")),
		},
		Steps: []Step{joins("ipv4-first", "ipv6-first")},
	}
}

func lifecycleScenario() Scenario {
	return Scenario{
		Name: "lifecycle",
		Members: []Member{
			ipv4Member(0, "steady"),
			ipv4Member(1, "stopped"),
			ipv4Member(2, "pooled-stopped").inPool("workers"),
			ipv4Member(3, "restarted").inPool("workers"),
			ipv4Member(4, "terminated"),
		},
		Steps: []Step{
			joins("steady", "stopped", "pooled-stopped", "restarted", "terminated"),
			stops("stopped", "pooled-stopped", "restarted"),
			starts("restarted"),
			isTerminated("terminated"),
		},
	}
}

func routesScenario() Scenario {
	return Scenario{
		Name:   "routes",
		Clouds: cloudsWithRoutes,
		Ranges: GivenRanges,
		Flags:  routeFlags("10.244.0.0/16"),
		Members: []Member{
			ipv4Member(0, "plain"),
			ipv4Member(1, "by-name", testbed.WithoutProviderID()),
			ipv4Member(2, "pooled").inPool("workers"),
			ipv4Member(3, "leaver"),
		},
		Steps: []Step{joins("plain", "by-name", "pooled", "leaver"), getsOperatorsRoute("plain"), leaves("leaver")},
	}
}

// Of upstream's managers, only Azure's routes IPv6.
func dualStackRoutesScenario() Scenario {
	return Scenario{
		Name:         "dual-stack-routes",
		Clouds:       []string{"azure"},
		ServiceCIDRs: testbed.ServicesDualStack,
		Ranges:       GivenRanges,
		Flags:        routeFlags("10.244.0.0/16,fd00:244::/56"),
		Members:      []Member{dualStackMember(0, "plain"), dualStackMember(1, "leaver")},
		Steps:        []Step{joins("plain", "leaver"), leaves("leaver")},
	}
}

// The Nodes join one by one, because ranges go out in the order of arrival.
func carvedRangesScenario() Scenario {
	return Scenario{
		Name:    "carved-ranges",
		Clouds:  []string{"azure"},
		Ranges:  CarvedRanges,
		Flags:   append(routeFlags("10.244.0.0/16"), "--node-cidr-mask-size-ipv4=25"),
		Members: []Member{ipv4Member(0, "first"), ipv4Member(1, "second")},
		Steps:   []Step{joins("first"), joins("second")},
	}
}
