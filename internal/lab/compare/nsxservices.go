package compare

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/lab/sim/nsxsim"
	"berth.internal/berth/internal/lab/testbed"
)

const nsxPrefix = "loadbalancer.vmware.io/"

func inNSXClass(class string) testbed.ServiceOption { return annotated(nsxPrefix, "class="+class) }

func dns(s *corev1.Service) {
	testbed.WithPorts(53)(s)
	testbed.WithPort(corev1.ProtocolUDP, 53)(s)
}

func lines(text string) []string { return strings.Split(strings.TrimSpace(text), "\n") }

func nsxScenarios() []Scenario {
	return []Scenario{nsxScenario(), nsxINIScenario(), nsxDifferencesScenario()}
}

// withRoutesOnNSX moves a scenario to NSX-T, where the manager routes the Nodes' ranges too.
func withRoutesOnNSX(scenario Scenario, clusterCIDR string) Scenario {
	scenario.HasNSX = true
	scenario.Ranges = GivenRanges
	scenario.Flags = routeFlags(clusterCIDR)
	return scenario
}

// nsxScenario has the managers make the load balancer service, and find pools and profiles by name.
func nsxScenario() Scenario {
	var members []Member
	for _, m := range serviceMembers() {
		members = append(members, m.withNodeIP(true))
	}
	scenario := servicesScenario("vsphere", "nsx", members,
		service("plain"),
		service("local", local, sticky),
		service("mixed", dns),
		service("internal", inNSXClass(" internal "), udp),
		service("pool-by-id", inNSXClass("pool-by-id")),
		service("ports", webPorts).edited(testbed.WithPorts(443, 8080)),
		service("internal-ports", inNSXClass("internal")).edited(udp),
		service("node-port").edited(testbed.WithNodePort(80, 32000)),
		service("to-patient", dns).edited(inNSXClass("patient")),
		service("retyped").edited(toClusterIP),
		service("deleted", inNSXClass("internal"), dns).deleted(),
		service("classed", withClass("example.com/other")).elsewhere(),
	)
	scenario.ServiceCIDRs = testbed.ServicesDualStack
	scenario.Steps = slices.Insert(scenario.Steps, stepsBeforeEdits, getsOperatorsRoute("first"))
	scenario.Config = lines(`
route:
  routerPath: ` + nsxsim.GatewayPath + `
loadBalancer:
  size: MEDIUM
  tier1GatewayPath: ` + nsxsim.GatewayPath + `
  ipPoolName: ` + nsxsim.DefaultPoolName + `
  tcpAppProfileName: ` + nsxsim.TCPProfile + `
  udpAppProfileName: ` + nsxsim.UDPProfile + `
  tags: {owner: platform, team: web}
loadBalancerClass:
  default:
    udpAppProfileName: ` + patientUDPName + `
  internal:
    ipPoolName: ` + nsxsim.InternalPoolName + `
  pool-by-id:
    ipPoolId: ` + nsxsim.InternalPoolID + `
  patient:
    tcpAppProfilePath: ` + patientTCPPath + `
    udpAppProfilePath: /infra/lb-app-profiles/` + nsxsim.UDPProfile)
	return withRoutesOnNSX(scenario, "10.244.0.0/16,fd00:244::/56")
}

// nsxINIScenario uses an operator's load balancer service. The section's pool has an ID, which
// beats the name in a class.
func nsxINIScenario() Scenario {
	members := []Member{ipv4Member(0, "first").withNodeIP(false), ipv4Member(1, "second").withNodeIP(false)}
	scenario := servicesScenario("vsphere", "nsx-ini", members,
		service("mixed", dns),
		service("named", inNSXClass("named"), dns),
		service("deleted").deleted(),
	)
	scenario.Furnish = func(w *World) error {
		// The lists of virtual servers, pools and profiles take two pages. Upstream reads only one of routes.
		nsxOf(w.cloud).SetPageSize(3)
		return addOperatorsService(w)
	}
	scenario.IsINI = true
	scenario.Config = lines(`
[Route]
router-path = ` + nsxsim.GatewayPath + `
[LoadBalancer]
size = SMALL
lb-service-id = ` + operatorsServiceID + `
tier1-gateway-path = ` + nsxsim.GatewayPath + `
snat-disabled = true
ip-pool-id = ` + nsxsim.InternalPoolID + `
tcp-app-profile-path = ` + patientTCPPath + `
udp-app-profile-path = ` + patientUDPPath + `
tags = "{\"team\": \"web\"}"
[LoadBalancerClass "named"]
ip-pool-name = ` + nsxsim.DefaultPoolName + `
tcp-app-profile-name = ` + nsxsim.TCPProfile + `
udp-app-profile-name = ` + nsxsim.UDPProfile)
	return withRoutesOnNSX(scenario, "10.244.0.0/16")
}
