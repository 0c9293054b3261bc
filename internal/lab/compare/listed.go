package compare

import "regexp"

// Stage is one of the three comparisons of a scenario.
type Stage string

// The stages.
const (
	SideBySide        Stage = "side by side"
	BerthTakesOver    Stage = "berth takes over"
	UpstreamTakesOver Stage = "upstream takes over"
)

// Listed is a difference that berth makes on purpose.
type Listed struct {
	Cloud string
	// Scenario, when set, is the one scenario in which it is expected.
	Scenario string
	// Key, Upstream and Berth are patterns for the whole of a fact's key and its two values.
	Key, Upstream, Berth string
	// Only, when set, is the one stage in which it is expected.
	Only Stage
	// Reason is a quotation from "Differences from upstream" on one of the cloud's pages.
	Reason string
}

const (
	shutdownTaint  = `node .*stopped: taint node.cloudprovider.kubernetes.io/shutdown`
	cleanup        = `service.kubernetes.io/load-balancer-cleanup`
	healthRule     = `kubernetes.io/rule/nlb/health=\(network.*\)`
	checkedRest    = `:10256/livez Interval:20 Timeout:7 HealthyThreshold:3 UnhealthyThreshold:4\}`
	upperCaseCheck = "A classic health check's protocol is sent in upper case"

	securityGroupWrite = `cloud write SecurityGroups\.CreateOrUpdate`
	ownFamilies        = "Opens the first of each of the Service's families"
	deadDestination    = "Takes the frontend's address out, on takeover too"

	nsxDifferences  = "nsx-differences"
	problem         = `: condition CloudProblem`
	anAddress       = `\(address of \w+\)`
	aMachine        = `vsphere://.+`
	pinnedIsGiven   = "A new Service gets its `loadBalancerIP`"
	pinnedIsFixed   = "One that serves on another address keeps that, and gets `LoadBalancerImmutable`"
	rangesRefused   = "A new Service with source ranges is refused"
	classIsFixed    = "Changing a Service's class to one with another IP pool is `LoadBalancerImmutable`, and the address stays"
	namesakeRefused = "A new Service does not take over a load balancer of its name that serves another cluster"
)

// AllListed holds every such difference. A test checks the quotations.
var AllListed = []Listed{
	{
		Cloud: "aws", Key: `node two-addresses: InternalIP`, Upstream: `10.0.9.14,10.0.0.14`, Berth: `10.0.0.14,10.0.9.14`,
		Reason: "The primary address of device 0 is first, whatever order EC2 replies in",
	},
	{
		Cloud: "aws", Key: `network load balancer \(network-local\): listener 80|target group k8s-default-networkl-\w+: .*`, Upstream: `.*`, Berth: `.*`,
		Only: SideBySide, Reason: "Load balancers are edited in place where upstream would replace a listener or a target group",
	},
	{
		Cloud: "aws", Key: `(network load balancer|target group) .*: tag team`, Berth: `web`,
		Only: SideBySide, Reason: "Edited extra tags reach a network load balancer and its target groups",
	},
	{
		Cloud: "aws", Key: `security group nodes: rule all from nodes`, Upstream: `revoked`,
		Only: SideBySide, Reason: "Giving a classic load balancer other security groups leaves the Nodes' other rules alone",
	},
	{
		Cloud: "aws", Key: `security group nodes: rule all from operators`, Upstream: `no description`, Berth: `kubernetes.io/rule/clb`,
		Only: SideBySide, Reason: "A rule that admits a group of yours to the Nodes is described as `kubernetes.io/rule/clb`",
	},
	{
		Cloud: "aws", Key: `security group nodes: rule tcp 10256 from .*`, Upstream: healthRule, Berth: healthRule,
		Only: SideBySide, Reason: "A health check rule that several Services need may name any of them",
	},
	{
		Cloud: "aws", Key: `classic load balancer \(checked\): health check`,
		Upstream: `\{Target:http` + checkedRest, Berth: `\{Target:HTTP` + checkedRest, Reason: upperCaseCheck,
	},
	{
		Cloud: "aws", Key: `cloud write elb\.ConfigureHealthCheck`, Upstream: `1`,
		Only: UpstreamTakesOver, Reason: upperCaseCheck,
	},
	{
		Cloud: "aws", Key: `service external: finalizers`, Upstream: cleanup,
		Reason: "A Service of the AWS Load Balancer Controller gets no finalizer, and loses upstream's",
	},
	{
		Cloud: "aws", Upstream: `\d+`,
		Key: `cloud write (elb\.(ModifyLoadBalancerAttributes|AddTags|CreateLoadBalancerPolicy|SetLoadBalancerPoliciesOfListener)|` +
			`elbv2\.(ModifyListener|ModifyTargetGroup))`,
		Only: UpstreamTakesOver, Reason: "A setting that is right already is not written again",
	},
	{
		Cloud: "azure", Key: `node .*: label (failure-domain\.)?beta\.kubernetes\.io/.*`, Berth: `.+`,
		Reason: "The beta labels always are",
	},
	{
		Cloud: "azure", Key: `node .*: InternalIP`, Upstream: `10\.0\.0\.\d+`, Berth: `10\.0\.0\.\d+,2001:db8::\w+`,
		Reason: "With `--use-instance-metadata=false`, cloud-node-manager publishes no IPv6 address",
	},
	{
		Cloud: "azure", Key: `node stopped: taint .*/(shutdown|out-of-service)`, Berth: `NoSchedule|NoExecute`,
		Reason: "A stopped VM outside a scale set gets its taints too",
	},
	{
		Cloud: "azure", Key: securityGroupWrite, Upstream: `\d+`,
		Only: UpstreamTakesOver, Reason: "A security group that is right already is not written",
	},
	{
		Cloud: "azure", Key: `security group .* to 2001:db8::\w+ port 30[26]80`, Upstream: `in force`, Reason: ownFamilies,
	},
	{
		Cloud: "azure", Key: `security rule k8s-azure-lb_allow_IPv6_(8370970b|2dfa2753)\w+: access`, Upstream: `Allow`, Reason: ownFamilies,
	},
	{
		Cloud: "azure", Key: `security group .* to public IP kubernetes-\(grounded\) port 80`, Upstream: `in force`, Reason: deadDestination,
	},
	{
		Cloud: "azure", Scenario: "balancer-edits", Key: securityGroupWrite, Berth: `1`, Only: BerthTakesOver, Reason: deadDestination,
	},
	{
		Cloud: "gce", Key: shutdownTaint, Berth: `NoSchedule`,
		Reason: "A stopped or suspended instance's Node gets the shutdown taint",
	},
	{
		Cloud: "gce", Key: `cloud write addresses\.(insert|delete)`, Upstream: `\d+`,
		Only: UpstreamTakesOver, Reason: "A sync that has nothing to change writes nothing",
	},
	{
		Cloud: "gce", Key: `firewall k8s-\(cluster ID\)-node-http-hc: destinationRanges`, Upstream: `.+`,
		Only: SideBySide, Reason: "The shared `k8s-C-node-http-hc` has no destination",
	},
	{
		Cloud: "gce", Key: `service (rbs|subsetted): finalizers`, Upstream: `(gke.networking.io/l4-ilb-v2,)?` + cleanup, Berth: `(gke.networking.io/l4-ilb-v2)?`,
		Reason: "A Service that is left to ingress-gce gets no finalizer, and loses upstream's",
	},
	{
		Cloud: "vsphere", Key: shutdownTaint, Berth: `NoSchedule`,
		Reason: "A VM that is off gets the shutdown taint",
	},
	{
		Cloud: "vsphere", Key: `(ip-pools|lb-.*): IDs`, Berth: `derived`,
		Only: SideBySide, Reason: "New objects' IDs are made from the Service's UID",
	},
	{
		Cloud: "vsphere", Key: `(load balancer service|virtual server|pool|monitor) .*: description`, Upstream: `.* created by vsphere-cloud-controller-manager`,
		Only: SideBySide, Reason: "New objects have no description",
	},
	{
		Cloud: "vsphere", Scenario: nsxDifferences, Key: `earlier, route 10.244.1.0/24: target`, Upstream: aMachine, Berth: aMachine,
		Only: SideBySide, Reason: "A route's wrong next hop is repaired",
	},
	{
		Cloud: "vsphere", Scenario: nsxDifferences, Key: `earlier, route 10.244.2.0/24: target`, Berth: aMachine,
		Only: SideBySide, Reason: "A Node that registers without an address gets its routes",
	},
	{
		Cloud: "vsphere", Scenario: nsxDifferences, Key: `earlier, allocation default/orphan: IP pool`, Berth: `.+`,
		Only: SideBySide, Reason: "Objects that have no Service are listed, and never deleted",
	},
	{
		Cloud: "vsphere", Scenario: nsxDifferences, Key: `earlier, service unrealised: ingress`, Upstream: anAddress,
		Only: SideBySide, Reason: "A Service's first address is published only once NSX has realised its virtual servers",
	},
	{
		Cloud: "vsphere", Scenario: nsxDifferences, Key: `earlier, load balancer service operators service: size`, Berth: `MEDIUM`,
		Only: SideBySide, Reason: "A load balancer service without the cluster's tags is never deleted",
	},
	{
		Cloud: "vsphere", Scenario: nsxDifferences, Key: `earlier, virtual server default/reclassed TCP/80: lb_service_path`, Upstream: `the other gateway's`, Berth: `cluster:kubernetes`,
		Only: SideBySide, Reason: "A load balancer service with the cluster's tags on another gateway gets no new Service",
	},
	{
		Cloud: "vsphere", Scenario: nsxDifferences, Key: `earlier, service (sctp|portless)` + problem, Berth: `True LoadBalancerUnsupported`,
		Only: SideBySide, Reason: "SCTP, or a port without a node port, is `LoadBalancerUnsupported`",
	},
	{
		Cloud: "vsphere", Scenario: nsxDifferences, Key: `earlier, service ranged` + problem, Berth: `True LoadBalancerUnsupported`,
		Only: SideBySide, Reason: rangesRefused,
	},
	{
		Cloud: "vsphere", Scenario: nsxDifferences, Key: `earlier, service ranged: ingress`, Upstream: anAddress,
		Only: SideBySide, Reason: rangesRefused,
	},
	{
		Cloud: "vsphere", Scenario: nsxDifferences, Key: `earlier, service narrowed: warnings`, Berth: `LoadBalancerExposed`,
		Only: SideBySide, Reason: "one that serves gets `LoadBalancerExposed`",
	},
	{
		Cloud: "vsphere", Scenario: nsxDifferences, Key: `earlier, service namesake` + problem, Berth: `True LoadBalancerFailed`,
		Only: SideBySide, Reason: namesakeRefused,
	},
	{
		Cloud: "vsphere", Scenario: nsxDifferences, Key: `earlier, service namesake: ingress`, Upstream: anAddress,
		Only: SideBySide, Reason: namesakeRefused,
	},
	{
		Cloud: "vsphere", Scenario: nsxDifferences, Key: `earlier, service reclassed` + problem, Berth: `True LoadBalancerImmutable`,
		Only: SideBySide, Reason: classIsFixed,
	},
	{
		Cloud: "vsphere", Scenario: nsxDifferences, Key: `earlier, service reclassed: ingress`, Berth: anAddress,
		Only: SideBySide, Reason: classIsFixed,
	},
	{
		Cloud: "vsphere", Scenario: nsxDifferences, Key: `service pinned: ingress|allocation default/pinned: allocation_ip|virtual server default/pinned TCP/80: ip_address`, Upstream: `|.*pinned.`, Berth: `198\.18\.1\.1`,
		Only: SideBySide, Reason: pinnedIsGiven,
	},
	{
		Cloud: "vsphere", Scenario: nsxDifferences, Key: `service repinned` + problem, Berth: `True LoadBalancerImmutable`,
		Only: SideBySide, Reason: pinnedIsFixed,
	},
	{
		Cloud: "vsphere", Scenario: nsxDifferences, Key: `service (re)?pinned` + problem, Berth: `True LoadBalancerImmutable`,
		Only: BerthTakesOver, Reason: pinnedIsFixed,
	},
}

// Reason returns the words in which the cloud's page lists a difference, if it does.
func Reason(cloud, scenario string, stage Stage, difference Difference) string {
	for _, listed := range AllListed {
		isInScope := listed.Cloud == cloud && (listed.Scenario == "" || listed.Scenario == scenario)
		if isInScope && listed.Covers(stage, difference) {
			return listed.Reason
		}
	}
	return ""
}

// Covers reports whether a difference in a stage of the right cloud and scenario is the listed one.
func (l Listed) Covers(stage Stage, difference Difference) bool {
	if l.Only != "" && l.Only != stage {
		return false
	}
	upstream, berth := difference.Left, difference.Right
	if stage == UpstreamTakesOver {
		upstream, berth = berth, upstream
	}
	return matches(l.Key, difference.Key) && matches(l.Upstream, upstream) && matches(l.Berth, berth)
}

func matches(pattern, text string) bool {
	return regexp.MustCompile("^(?:" + pattern + ")$").MatchString(text)
}
