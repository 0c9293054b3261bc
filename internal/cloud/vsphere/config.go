// Package vsphere is the adapter for VMware vCenter.
package vsphere

import (
	"cmp"
	"net/netip"
	"os"
	"slices"
	"strings"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/conf"
	"berth.internal/berth/internal/finding"
)

// Driver is the vsphere cloud provider.
var Driver = cloud.Driver{Name: "vsphere", Load: load, IsDump: isDump}

const defaultSecretsDirectory = "/etc/cloud/secrets"

type config struct {
	centers []centerConfig
	// zoneCategory and regionCategory count only together.
	zoneCategory, regionCategory string
	secretsDirectory             string
	nodeLabels                   map[string]string
	// rules are those of a VM in a dump, which does not say its vCenter.
	rules     *cloud.AddressRules
	keepNodes string
	warnings  []finding.Finding
}

func load(src cloud.Source, options cloud.Options) (cloud.Config, error) {
	file, err := conf.Parse(src)
	if err != nil {
		return nil, err
	}
	root := file.Root()
	labels, global := root.Section("labels"), root.Section("global")
	c := &config{
		zoneCategory:     cmp.Or(os.Getenv("VSPHERE_LABEL_ZONE"), labels.String("zone")),
		regionCategory:   cmp.Or(os.Getenv("VSPHERE_LABEL_REGION"), labels.String("region")),
		secretsDirectory: cmp.Or(os.Getenv("VSPHERE_SECRETS_DIRECTORY"), global.String("secretsDirectory|secrets-directory"), defaultSecretsDirectory),
		nodeLabels:       options.NodeLabels,
		rules: &cloud.AddressRules{
			DefaultFamilies: []cloud.Family{cloud.IPv4}, FamiliesSetting: global.Setting(familyKey), OnePerFamily: true,
			Internal: readSelector(file, "internal"), External: readSelector(file, "external"),
		},
	}
	if _, set := os.LookupEnv("SKIP_NODE_DELETION"); set {
		c.keepNodes = "the variable SKIP_NODE_DELETION"
	}
	c.readCenters(file)
	if len(c.centers) == 0 && src.Name != "" {
		file.Errorf("it names no vCenter; add one under vcenter (YAML) or as [VirtualCenter \"HOST\"] (INI)")
	}
	const routerKey = "routerPath|router-path"
	if route := root.Section("route"); route.String(routerKey) != "" && options.Routes {
		route.Errorf(routerKey, "asks for NSX-T routes, which berth does not have. Run berth with --configure-cloud-routes=false, and beside it "+
			"upstream's manager with --controllers=route; give berth a --leader-elect-resource-name and a --secure-port of its own")
	}
	global.Ignore("apiDisable|api-disable", "apiBinding|api-binding")
	root.Ignore("nsxt", "loadBalancer", "loadBalancerClass")
	if err := file.Err(); err != nil {
		return nil, err
	}
	if len(c.centers) > 0 {
		c.rules = c.centers[0].rules
	}
	c.warnings = file.Warnings()
	return c, nil
}

// readSelector reads the settings of one role, "internal" or "external".
func readSelector(file *conf.File, role string) cloud.Selector {
	s, title := file.Root().Section("nodes"), strings.ToUpper(role[:1])+role[1:]
	subnets := role + "NetworkSubnetCidr|" + role + "-network-subnet-cidr"
	network := role + "VmNetworkName|" + role + "-vm-network-name"
	exclude := "exclude" + title + "NetworkSubnetCidr|exclude-" + role + "-network-subnet-cidr"
	selector := cloud.Selector{
		Subnets: s.CIDRs(subnets), SubnetsSetting: s.Setting(subnets), Network: s.String(network), NetworkSetting: s.Setting(network),
		Exclude: s.CIDRs(exclude), ExcludeSetting: s.Setting(exclude),
	}
	prefix := "VSPHERE_NODES_" + strings.ToUpper(role)
	if name := prefix + "_VM_NETWORK_NAME"; os.Getenv(name) != "" {
		selector.Network, selector.NetworkSetting = os.Getenv(name), name
	}
	if name := prefix + "_NETWORK_SUBNET_CIDR"; os.Getenv(name) != "" {
		selector.Subnets, selector.SubnetsSetting = nil, name
		for _, text := range commaList(os.Getenv(name)) {
			p, err := netip.ParsePrefix(text)
			if err != nil {
				file.Errorf("the variable %s has %q; it must be ranges such as 10.0.0.0/24, with commas between", name, text)
			}
			selector.Subnets = append(selector.Subnets, p.Masked())
		}
	}
	return selector
}

func commaList(text string) []string {
	words := strings.Split(text, ",")
	for i := range words {
		words[i] = strings.TrimSpace(words[i])
	}
	return slices.DeleteFunc(words, func(word string) bool { return word == "" })
}

// Traits implements cloud.Config.
func (c *config) Traits() cloud.Traits {
	return cloud.Traits{KeepNodes: c.keepNodes, RestartOnChange: true}
}

// Warnings implements cloud.Config.
func (c *config) Warnings() []finding.Finding { return c.warnings }
