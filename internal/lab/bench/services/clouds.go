package services

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/armsim"
	"berth.internal/berth/internal/lab/sim/ec2sim"
	"berth.internal/berth/internal/lab/sim/gcesim"
	"berth.internal/berth/internal/lab/testbed"
)

// Kind is a kind of load balancer.
type Kind string

// The kinds.
const (
	Classic       Kind = "classic"
	Network       Kind = "network"
	AzurePublic   Kind = "azure-public"
	AzureInternal Kind = "azure-internal"
	GCEExternal   Kind = "gce-external"
	GCEInternal   Kind = "gce-internal"
)

// kinds gives each kind's cloud, and the annotations that ask for it.
var kinds = map[Kind]struct {
	cloud       string
	annotations map[string]string
}{
	Classic:       {"aws", nil},
	Network:       {"aws", map[string]string{"service.beta.kubernetes.io/aws-load-balancer-type": "nlb"}},
	AzurePublic:   {"azure", nil},
	AzureInternal: {"azure", map[string]string{"service.beta.kubernetes.io/azure-load-balancer-internal": "true"}},
	GCEExternal:   {"gce", nil},
	GCEInternal:   {"gce", map[string]string{"networking.gke.io/load-balancer-type": "Internal"}},
}

// KindsOf returns the names of a cloud's kinds, sorted.
func KindsOf(cloud string) []string {
	var names []string
	for kind, about := range kinds {
		if about.cloud == cloud {
			names = append(names, string(kind))
		}
	}
	slices.Sort(names)
	return names
}

// platform is what the benchmark needs to know of a cloud.
type platform struct {
	startCloud sim.Start
	// raiseQuotas, when set, makes room for the largest cluster.
	raiseQuotas func(sim.Cloud)
	// configure, when set, changes the simulator's config for both managers.
	configure func([]byte) ([]byte, error)
	// joining adds to the Node that joins.
	joining []testbed.NodeOption

	// The part Memory needs a shape that the cloud allows for thousands of Nodes. configureLarge, when
	// set, replaces configure. selectsBy, when set, is the annotation by which Services select Nodes.
	configureLarge func([]byte) ([]byte, error)
	selectsBy      string

	// instant is true where no write is an operation that a manager waits for.
	instant bool
	// limitsBursts is true where the rate limits set the time of a burst, which is then taken without them too.
	limitsBursts bool

	// membership holds the parts of names that mark a write of a pool's members.
	membership []string
	// visit, when set, ends the name of the one call that berth makes just once as it checks a balancer.
	visit string
	// shared lists the writes to what all Services share.
	shared []sharedWrite

	defaults defaults
}

// defaults are for the Options of the same names.
type defaults struct {
	parts                  []string
	services, burst, nodes int
}

type sharedWrite struct{ what, op string }

var platforms = map[string]platform{
	"aws": {
		startCloud: ec2sim.Start, raiseQuotas: raiseAWSQuotas,
		// A balancer takes 1,000 instances, and a network one 500 targets in a zone, all its ports together.
		selectsBy: "service.beta.kubernetes.io/aws-load-balancer-target-node-labels",
		instant:   true, limitsBursts: true,
		membership: []string{"Register"}, visit: "DescribeLoadBalancerAttributes",
		defaults: defaults{parts: []string{Steady, Burst, Crowded}, services: 48, burst: 12, nodes: fewNodes},
	},
	"azure": {
		startCloud: armsim.Start, raiseQuotas: raiseAzureQuotas, configure: configureAzure, configureLarge: configureAzureByAddress,
		membership: []string{"NetworkInterfaces.", "BackendAddressPools.", "VirtualMachineScaleSet"},
		shared: []sharedWrite{
			{"the balancer", "LoadBalancers.CreateOrUpdate"},
			{"the security group", "SecurityGroups.CreateOrUpdate"},
		},
		defaults: defaults{parts: []string{Restart, Join, Burst}, services: 50, burst: 100, nodes: 100},
	},
	"gce": {
		// An instance group takes 2,000. The simulator spreads machines over three zones, so every Service can have all Nodes.
		startCloud: gcesim.Start,
		joining:    []testbed.NodeOption{withGCEZone},
		membership: []string{"addInstance"},
		defaults:   defaults{parts: []string{Restart, Join, Burst}, services: 50, burst: 50, nodes: fewNodes},
	},
}

// Clouds are those that have load balancers.
var Clouds = []string{"aws", "azure", "gce"}

func (p platform) isMembership(call sim.Call) bool {
	return call.Write && slices.ContainsFunc(p.membership, func(mark string) bool { return strings.Contains(call.Op, mark) })
}

func (p platform) isVisit(call sim.Call) bool { return strings.HasSuffix(call.Op, p.visit) }

func isPoll(call sim.Call) bool { return strings.Contains(call.Op, "Operation") }

// The defaults are 20 and 50 balancers, and 60 rules.
func raiseAWSQuotas(cloud sim.Cloud) {
	cloud.(*ec2sim.Sim).SetQuotas(ec2sim.Quotas{ClassicBalancers: 2 * maxServices, NetworkBalancers: 2 * maxServices, RulesPerGroup: 10 * maxServices})
}

// The rules that a NIC can have are no quota, and bound a cluster at 300 ports.
func raiseAzureQuotas(cloud sim.Cloud) {
	cloud.(*armsim.Sim).SetQuota(armsim.PublicIPs, 2*maxServices)
}

// configureAzure names the machines' kind, or upstream would look for them in scale sets first.
func configureAzure(data []byte) ([]byte, error) {
	return testbed.AzureConfigForUpstream(data, map[string]any{"vmType": "standard"})
}

// configureAzureByAddress has pools hold addresses, and so one write fill them. At the rate that
// Azure allows, writing 5,000 network interfaces takes about half an hour.
func configureAzureByAddress(data []byte) ([]byte, error) {
	var config map[string]any
	if err := json.Unmarshal(data, &config); err != nil {
		return nil, err
	}
	config["loadBalancerBackendPoolConfigurationType"] = "nodeIP"
	return json.Marshal(config)
}

// withGCEZone labels a Node from the start. Upstream puts none in an instance group without its
// zone, and does not look again when the label comes.
func withGCEZone(n *corev1.Node) {
	testbed.WithLabel(corev1.LabelTopologyZone, path.Base(path.Dir(n.Spec.ProviderID)))(n)
}
