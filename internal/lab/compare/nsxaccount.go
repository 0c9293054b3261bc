package compare

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/nsxsim"
	"berth.internal/berth/internal/lab/testbed"
)

// What an operator has made on the manager, for a config to name.
const (
	patientTCPPath = "/infra/lb-app-profiles/profile-1"
	patientTCPName = "patient-tcp"
	patientUDPPath = "/infra/lb-app-profiles/profile-2"
	patientUDPName = "patient-udp"

	operatorsServiceID = "operators"
)

func nsxOf(cloud sim.Cloud) *nsxsim.Manager {
	return cloud.(interface{ Manager() *nsxsim.Manager }).Manager()
}

func furnishNSX(cloud sim.Cloud) (map[string]string, error) {
	return nil, errors.Join(
		nsxOf(cloud).Put(patientTCPPath, object{"resource_type": "LBFastTcpProfile", "display_name": patientTCPName}),
		nsxOf(cloud).Put(patientUDPPath, object{"resource_type": "LBFastUdpProfile", "display_name": patientUDPName}),
	)
}

func addOperatorsService(w *World) error {
	service := object{"display_name": "operators service", "size": "MEDIUM", "connectivity_path": nsxsim.GatewayPath}
	return nsxOf(w.cloud).Put("/infra/lb-services/"+operatorsServiceID, service)
}

// nsxLoginYAML is the simulator's config without its routes and load balancers, which come last.
func nsxLoginYAML(cloud sim.Cloud) []byte {
	logins, _, _ := bytes.Cut(cloud.Config(), []byte("\nroute:\n"))
	return append(logins, '\n')
}

// nsxLoginINI says the same in the older format.
func nsxLoginINI(cloud sim.Cloud) ([]byte, error) {
	type login struct{ Server, Port, Host, User, Password, CAFile string }
	var config struct {
		VCenter struct{ Simulator login }
		Labels  struct{ Zone, Region string }
		NSXT    login
	}
	if err := yaml.Unmarshal(cloud.Config(), &config); err != nil {
		return nil, err
	}
	vCenter, manager := config.VCenter.Simulator, config.NSXT
	text := fmt.Appendf(nil, "[VirtualCenter %q]\nport = %s\nuser = %s\npassword = %s\nca-file = %q\ndatacenters = DC0\n",
		vCenter.Server, vCenter.Port, vCenter.User, vCenter.Password, vCenter.CAFile)
	text = fmt.Appendf(text, "[Labels]\nzone = %s\nregion = %s\n", config.Labels.Zone, config.Labels.Region)
	return fmt.Appendf(text, "[NSXT]\nhost = %q\nuser = %s\npassword = %s\nca-file = %q\n",
		manager.Host, manager.User, manager.Password, manager.CAFile), nil
}

// withNodeIP gives a member's kubelet --node-ip. Upstream takes a route's next hop from the Node
// as it first saw it, so it cannot route one that registers without addresses.
func (m Member) withNodeIP(isDualStack bool) Member {
	var addresses []string
	for _, prefix := range m.Machine.NICs[0].Addrs {
		if isDualStack || prefix.Addr().Is4() {
			addresses = append(addresses, prefix.Addr().String())
		}
	}
	m.Kubelet = append(slices.Clone(m.Kubelet), testbed.WithNodeIP(strings.Join(addresses, ",")))
	return m
}

// addNSXFacts adds what the simulator's lists leave out.
func addNSXFacts(cloud sim.Cloud, facts Facts) error {
	manager := nsxOf(cloud)
	for _, collection := range []string{"ip-pools", "lb-monitor-profiles", "lb-pools", "lb-virtual-servers"} {
		hasUID := func(path string) bool { return strings.Contains(path, serviceUIDSuffix) }
		if slices.ContainsFunc(manager.Paths("/infra/"+collection+"/"), hasUID) {
			facts[collection+": IDs"] = "derived"
		}
	}
	// Upstream writes such a pool on taking over, to remove the list.
	for _, path := range manager.Paths("/infra/lb-pools/") {
		if monitors, isList := manager.Get(path)["active_monitor_paths"].([]any); isList && len(monitors) == 0 {
			facts["lb-pools: active_monitor_paths"] = "an empty list in some"
		}
	}
	return addRouteFields(manager, facts)
}

func addRouteFields(manager *nsxsim.Manager, facts Facts) error {
	for _, path := range manager.Paths(nsxsim.GatewayPath + "/static-routes/") {
		route := manager.Get(path)
		// A manager may have deleted it since.
		if route == nil {
			continue
		}
		network, err := netip.ParsePrefix(fmt.Sprint(route["network"]))
		if err != nil {
			return err
		}
		for _, field := range []string{"display_name", "description", "tags", "next_hops", "enabled_on_secondary"} {
			if value, isSet := route[field]; isSet {
				facts["route "+network.String()+": "+field] = fmt.Sprint(value)
			}
		}
	}
	return nil
}
