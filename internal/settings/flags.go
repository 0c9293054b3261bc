// Package settings turns the command line and the cloud config into a checked
// policy. The controller, explain and diff share it, so that they cannot disagree.
package settings

import (
	"github.com/spf13/pflag"

	"berth.internal/berth/internal/plan"
)

// Stock holds the values of those flags of k8s.io/cloud-provider that shape a plan.
type Stock struct {
	CloudProvider, CloudConfig string
	ClusterName, ClusterCIDR   string
	AllocateNodeCIDRs          bool
	CIDRAllocatorType          string
	ConfigureCloudRoutes       bool
	Controllers                []string
	// Lease is --leader-elect-resource-name.
	Lease string
}

// AddFlags defines the stock flags, for a command that is not the manager.
func (s *Stock) AddFlags(fs *pflag.FlagSet) {
	fs.StringVar(&s.CloudProvider, "cloud-provider", "", "The cloud: aws, azure, gce or vsphere.")
	fs.StringVar(&s.CloudConfig, "cloud-config", "", "The cloud config file, as upstream's manager takes it.")
	fs.StringVar(&s.ClusterName, "cluster-name", "kubernetes", "The cluster's name, as used in the names of routes.")
	fs.StringVar(&s.ClusterCIDR, "cluster-cidr", "", "The range of all pods, or one range of each family.")
	fs.BoolVar(&s.AllocateNodeCIDRs, "allocate-node-cidrs", false, "Assign pod CIDRs (Azure and GCE).")
	fs.StringVar(&s.CIDRAllocatorType, "cidr-allocator-type", rangeAllocator, "RangeAllocator or CloudAllocator.")
	fs.BoolVar(&s.ConfigureCloudRoutes, "configure-cloud-routes", true, "Manage a cloud route for each pod CIDR.")
	fs.StringSliceVar(&s.Controllers, "controllers", []string{"*"}, "The controllers that run: * for all, NAME for one, -NAME to leave one out.")
	fs.StringVar(&s.Lease, "leader-elect-resource-name", UpstreamLease, "The manager's lease. On the lease berth, --controllers=* leaves Services to upstream's manager.")
}

// Flags are all the settings that shape a plan, as typed.
type Flags struct {
	Stock
	// NeedsNoBalancers is set by a command that can do its work without load balancers. Mistakes
	// in the cloud config's sections for them are then a warning.
	NeedsNoBalancers bool

	families, ipCIDRs, excludeCIDRs []string
	serviceCIDRs                    string
	mask, maskIPv4, maskIPv6        int
	gate, gatePods                  string
	nodeDeletion                    string
	gates                           map[string]bool

	multiProject     bool
	l4               l4Flags
	nodeLabels       map[string]string
	dynamicReloading bool
	secret           struct{ name, namespace, key string }
	// lacking holds the values of upstream's flags for features that berth lacks.
	lacking *pflag.FlagSet
}

// AddFlags defines berth's own flags, and those of upstream's pod CIDR allocators.
func (f *Flags) AddFlags(fs *pflag.FlagSet) {
	fs.StringSliceVar(&f.families, "node-ip-families", nil, "The IP families to publish, primary first: ipv4, ipv6 or both. Beats the cloud config.")
	fs.StringSliceVar(&f.ipCIDRs, "node-ip-cidrs", nil, "Take InternalIPs only from these ranges, in this order.")
	fs.StringSliceVar(&f.excludeCIDRs, "node-ip-exclude-cidrs", nil, "Never publish an address in these ranges.")
	fs.StringVar(&f.serviceCIDRs, "service-cluster-ip-range", "", "The range of Services, or one of each family. Gives the cluster's IP families, and is kept out of pod CIDRs.")
	fs.IntVar(&f.mask, "node-cidr-mask-size", 0, "The prefix length of a pod CIDR in a single-stack cluster.")
	fs.IntVar(&f.maskIPv4, "node-cidr-mask-size-ipv4", 0, "The prefix length of an IPv4 pod CIDR (default 24).")
	fs.IntVar(&f.maskIPv6, "node-cidr-mask-size-ipv6", 0, "The prefix length of an IPv6 pod CIDR (default 64).")
	fs.StringVar(&f.gate, "network-gate", string(plan.GateOff), "Hold a new Node until its pod network is up: off, cni (the CNI sets NetworkUnavailable=False) or pods.")
	fs.StringVar(&f.gatePods, "network-gate-pods", "", "With --network-gate=pods, the NAMESPACE/SELECTOR of the pod that must be Ready on the Node.")
	fs.StringVar(&f.nodeDeletion, "node-deletion", plan.DeleteNodes.String(), "What to do with a Node whose instance is gone: delete it, or report it and keep it.")
	f.addGatesFlag(fs)
}

// AddCloudFlags defines the flags that only one of the upstream managers has.
func (f *Flags) AddCloudFlags(fs *pflag.FlagSet) {
	fs.BoolVar(&f.multiProject, "enable-multi-project", false, "GCE: look an instance up in its providerID's project.")
	f.l4.add(fs)
	fs.StringToStringVar(&f.nodeLabels, "node-labels", nil, "vSphere: labels for every new Node, as KEY=VALUE,...")
	fs.BoolVar(&f.dynamicReloading, "enable-dynamic-reloading", false, "Exit to be restarted when the cloud config changes. On vSphere berth always does.")
	fs.StringVar(&f.secret.name, "cloud-config-secret-name", "", "Azure: the Secret that holds the cloud config, when --cloud-config is empty.")
	fs.StringVar(&f.secret.namespace, "cloud-config-secret-namespace", "kube-system", "Azure: that Secret's namespace.")
	fs.StringVar(&f.secret.key, "cloud-config-key", "cloud-config", "Azure: the key in that Secret.")
	f.lacking = lackingFlags()
	fs.AddFlagSet(f.lacking)
}
