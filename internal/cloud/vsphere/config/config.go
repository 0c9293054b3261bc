// Package config reads vSphere's cloud config, and the environment variables that
// upstream's manager reads beside it.
package config

import (
	"cmp"
	"errors"
	"os"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/conf"
	"berth.internal/berth/internal/finding"
)

const defaultSecretsDirectory = "/etc/cloud/secrets"

// Config is a cloud config that has been read and checked.
type Config struct {
	// VCenters is empty only when there is no config file.
	VCenters []VCenter
	// ZoneCategory and RegionCategory name tag categories. They count only together.
	ZoneCategory, RegionCategory string
	SecretsDirectory             string
	// NodeLabels go on every Node.
	NodeLabels map[string]string
	// DumpRules are the rules for a VM in a dump, which does not say its vCenter.
	DumpRules *cloud.AddressRules

	// ClusterName is --cluster-name.
	ClusterName string
	// NSX is nil unless Gateway or Balancers is set.
	NSX *NSX
	// Gateway is the path of the tier-1 gateway for pod routes. It is empty without routes.
	Gateway string
	// Balancers is nil without load balancers, and when their sections have mistakes.
	Balancers *Balancers

	// asksForRoutes is true also where Gateway is empty for want of --cluster-cidr.
	asksForRoutes    bool
	balancerMistakes error
	keepNodes        string
	warnings         []finding.Finding
}

// Load reads a cloud config. It makes no call and opens no other file.
func Load(source cloud.Source, options cloud.Options) (*Config, error) {
	file, err := conf.Parse(source)
	if err != nil {
		return nil, err
	}
	root := file.Root()
	labels := root.Section("labels")
	global := root.Section("global")
	c := &Config{
		ZoneCategory:   cmp.Or(os.Getenv("VSPHERE_LABEL_ZONE"), labels.String("zone")),
		RegionCategory: cmp.Or(os.Getenv("VSPHERE_LABEL_REGION"), labels.String("region")),
		SecretsDirectory: cmp.Or(
			os.Getenv("VSPHERE_SECRETS_DIRECTORY"),
			global.String("secretsDirectory|secrets-directory"),
			defaultSecretsDirectory,
		),
		NodeLabels:  options.NodeLabels,
		ClusterName: options.ClusterName,
	}
	if _, set := os.LookupEnv("SKIP_NODE_DELETION"); set {
		c.keepNodes = "the variable SKIP_NODE_DELETION"
	}

	rules := readAddressRules(file)
	c.VCenters = readVCenters(file, rules)
	c.DumpRules = &rules
	if len(c.VCenters) > 0 {
		c.DumpRules = c.VCenters[0].Rules
	} else if source.Name != "" {
		file.Errorf("it names no vCenter; add one under vcenter (YAML) or as [VirtualCenter \"HOST\"] (INI)")
	}

	routesErr := c.readNSXUses(file, options)
	global.Ignore("apiDisable|api-disable", "apiBinding|api-binding")
	ignoreStorageKeys(root, global, labels)
	if err := errors.Join(file.Err(), routesErr); err != nil {
		// These would stop the next start, so they are listed with the others.
		if !options.LeavesServices {
			err = errors.Join(err, c.balancerMistakes)
		}
		return nil, err
	}
	c.warnings = append(file.Warnings(), c.warnings...)
	return c, nil
}

// ignoreStorageKeys accepts what installers write into the same file for volumes: the sections
// of the plugin that Kubernetes once had built in, and the keys of the CSI driver.
func ignoreStorageKeys(root, global, labels *conf.Section) {
	root.Ignore("workspace", "disk", "network", "netPermissions", "snapshot", "topologyCategory")
	global.Ignore("datastore", "working-dir", "vm-uuid", "vm-name", "cluster-id", "cluster-distribution")
	labels.Ignore("topology-categories")
}

// Traits implements part of cloud.Config.
func (c *Config) Traits() cloud.Traits {
	return cloud.Traits{Routes: c.asksForRoutes, KeepNodes: c.keepNodes, RestartOnChange: true}
}

// BalancerMistakes implements cloud.OptionalBalancers.
func (c *Config) BalancerMistakes() error { return c.balancerMistakes }

// Warnings implements part of cloud.Config.
func (c *Config) Warnings() []finding.Finding { return c.warnings }
