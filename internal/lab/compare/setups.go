package compare

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/testbed"
)

// setup is what upstream's manager needs beyond a simulator's own config.
type setup struct {
	config func(sim.Cloud, Scenario) ([]byte, error)
	flags  []string
	env    []string
	// furnish prepares the cloud for a scenario with Services.
	furnish func(sim.Cloud) (ids map[string]string, err error)
	// addFacts, when set, adds to what the simulator lists of its load balancers.
	addFacts func(sim.Cloud, Facts) error
	// register, when set, changes how a Node comes to a scenario with Services.
	register func(*corev1.Node, sim.Machine)
	// membership matches the writes that a Node's joining or leaving rightly costs.
	membership string
	// sharesPools is true where some pools are others', or take the machines of one zone alone.
	sharesPools bool
	// needsAgent is true where the manager leaves Nodes to another program.
	needsAgent bool
}

var setups = map[string]setup{
	"aws": {config: awsConfig, furnish: furnishAWS, membership: `(?i).*register.*`},
	"azure": {
		config: azureConfig, furnish: furnishAzure, register: asInitialised, needsAgent: true,
		addFacts: addAzureFacts, membership: azureMembership, sharesPools: true,
	},
	"gce": {
		config: gceConfig, flags: []string{"--allow-untagged-cloud"}, furnish: furnishGCE, register: withoutProviderID,
		membership: `.*\.(add|remove)Instances?`, sharesPools: true,
	},
	"vsphere": {
		config: vsphereConfig, env: []string{"ENABLE_ALPHA_DUAL_STACK=true"}, furnish: furnishNSX,
		addFacts: addNSXFacts, membership: `lb-pools\.put`,
	},
}

// withoutProviderID registers a Node as a kubelet on GCE does. Upstream needs a Node's zone label
// to place it, and looks at the Node again only when its providerID arrives.
func withoutProviderID(node *corev1.Node, _ sim.Machine) { testbed.WithoutProviderID()(node) }

// awsConfig adds to [Global], which is the last section of the simulator's config.
func awsConfig(cloud sim.Cloud, scenario Scenario) ([]byte, error) {
	config := cloud.Config()
	if scenario.isDualStack() {
		config = append(config, "NodeIPFamilies = ipv4\nNodeIPFamilies = ipv6\n"...)
	}
	for _, line := range scenario.Config {
		config = append(config, line+"\n"...)
	}
	return config, nil
}

func azureConfig(cloud sim.Cloud, scenario Scenario) ([]byte, error) {
	config := map[string]any{
		"vmType": "vmss",
		// Upstream would pause 30 s before a route table's write, and 30 s after it.
		"routeUpdateIntervalInSeconds": 1,
		"routeUpdateWaitingInSeconds":  1,
	}
	// It would also answer from its caches for minutes after a machine has changed.
	for _, cache := range []string{"vm", "vmss", "vmssVirtualMachines", "nonVmssUniformNodes", "routeTable"} {
		config[cache+"CacheTTLInSeconds"] = 1
	}
	for _, line := range scenario.Config {
		key, value, _ := strings.Cut(line, " = ")
		config[key] = json.RawMessage(value)
	}
	return testbed.AzureConfigForUpstream(cloud.Config(), config)
}

func gceConfig(cloud sim.Cloud, scenario Scenario) ([]byte, error) {
	lines := strings.Split(strings.TrimSpace(string(cloud.Config())), "\n")
	if scenario.isDualStack() {
		lines = append(lines, "stack-type = IPV4_IPV6")
	}
	for _, line := range scenario.Config {
		key, _, hasValue := strings.Cut(line, " = ")
		lines = slices.DeleteFunc(lines, func(old string) bool { return strings.HasPrefix(old, key+" = ") })
		if hasValue {
			lines = append(lines, line)
		}
	}
	return []byte(strings.Join(lines, "\n") + "\n"), nil
}

func vsphereConfig(cloud sim.Cloud, scenario Scenario) ([]byte, error) {
	config := cloud.Config()
	var err error
	switch {
	case scenario.IsINI:
		config, err = nsxLoginINI(cloud)
	case len(scenario.Config) > 0:
		config = nsxLoginYAML(cloud)
	}
	if scenario.isDualStack() {
		config = append(config, "global:\n  ipFamily: [ipv4, ipv6]\n"...)
	}
	for _, line := range scenario.Config {
		config = append(config, line+"\n"...)
	}
	return config, err
}
