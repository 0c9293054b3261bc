package compare

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"berth.internal/berth/internal/lab/compare"
)

func prefixed(prefix, names string) []string {
	var keys []string
	for name := range strings.FieldsSeq(names) {
		keys = append(keys, prefix+name)
	}
	return keys
}

const sourceRanges = "service.beta.kubernetes.io/load-balancer-source-ranges"

// awsSettings are all that cloud-provider-aws reads at the records' commit. They leave out VPC and
// SubnetID, which the simulator's own config has.
var awsSettings = slices.Concat(
	prefixed("service.beta.kubernetes.io/aws-load-balancer-", `
		type internal subnets eip-allocations private-ipv4-addresses additional-resource-tags target-node-labels
		security-groups extra-security-groups ssl-cert ssl-ports ssl-negotiation-policy backend-protocol proxy-protocol
		cross-zone-load-balancing-enabled access-log-enabled access-log-s3-bucket-name access-log-s3-bucket-prefix
		access-log-emit-interval connection-draining-enabled connection-draining-timeout connection-idle-timeout
		healthcheck-protocol healthcheck-port healthcheck-path healthcheck-interval healthcheck-timeout
		healthcheck-healthy-threshold healthcheck-unhealthy-threshold target-group-attributes`),
	strings.Fields(`
		DisableSecurityGroupIngress ElbSecurityGroup NLBSecurityGroupMode ClusterServiceLoadBalancerHealthProbeMode
		ClusterServiceSharedLoadBalancerHealthProbePort ClusterServiceSharedLoadBalancerHealthProbePath`),
)

// azureSettings leave out what berth refuses by name, and vnetName and subnetName, which the
// simulator's own config has.
var azureSettings = slices.Concat(
	prefixed("service.beta.kubernetes.io/azure-load-balancer-", `
		internal internal-subnet ipv4 ipv6 resource-group tcp-idle-timeout disable-tcp-reset enable-high-availability-ports
		health-probe-request-path health-probe-protocol health-probe-interval health-probe-num-of-probe`),
	prefixed("service.beta.kubernetes.io/azure-", `
		pip-name pip-name-ipv6 pip-prefix-id pip-prefix-id-ipv6 pip-tags pip-ip-tags dns-label-name additional-public-ips
		allowed-ip-ranges allowed-service-tags deny-all-except-load-balancer-source-ranges
		disable-load-balancer-floating-ip disable-load-balancer-nsg-rule
		pls-create pls-name pls-resource-group pls-fqdns pls-visibility pls-auto-approval pls-proxy-protocol
		pls-ip-configuration-subnet pls-ip-configuration-ip-address-count pls-ip-configuration-ip-address`),
	prefixed("service.beta.kubernetes.io/port_N_", `
		no_lb_rule no_probe_rule health-probe_protocol health-probe_request-path health-probe_interval
		health-probe_num-of-probe health-probe_port`),
	strings.Fields(`
		securityGroupName securityGroupResourceGroup vnetResourceGroup loadBalancerSku loadBalancerName loadBalancerResourceGroup
		excludeMasterFromStandardLB disableOutboundSNAT tags tagsMap systemTags loadBalancerBackendPoolConfigurationType
		clusterServiceLoadBalancerHealthProbeMode clusterServiceSharedLoadBalancerHealthProbePort
		clusterServiceSharedLoadBalancerHealthProbePath preConfiguredBackendPoolLoadBalancerTypes
		privateLinkServiceResourceGroup extendedLocationName extendedLocationType
		loadBalancerCacheTTLInSeconds nsgCacheTTLInSeconds plsCacheTTLInSeconds publicIPCacheTTLInSeconds`),
)

// gceSettings leave out subnetwork-name and network-project-id, which the simulator's own config has
// where they apply, and --cloud-provider-gce-lb-src-cidrs, which upstream's binary lacks.
var gceSettings = slices.Concat(
	prefixed("networking.gke.io/", "load-balancer-type internal-load-balancer-allow-global-access internal-load-balancer-subnet"),
	prefixed("cloud.google.com/", "load-balancer-type load-balancer-backend-share network-tier"),
	prefixed("--enable-", "l4-lb-annotations l4-deny-firewall l4-deny-firewall-rollback-cleanup l4-ilb-fine-grained-lock rbs-default-l4-netlb"),
	strings.Fields("alpha.cloud.google.com/load-balancer-backend-share node-tags node-instance-prefix multizone regional alpha-features"),
)

// nsxSettings are the keys for routes and load balancers in YAML, and then in INI. They leave out
// lbServiceId and snatDisabled, which a scenario sets in INI.
var nsxSettings = strings.Fields(`
	loadbalancer.vmware.io/class
	routerPath size tier1GatewayPath tags ipPoolName ipPoolId
	tcpAppProfileName tcpAppProfilePath udpAppProfileName udpAppProfilePath
	router-path lb-service-id tier1-gateway-path snat-disabled ip-pool-name ip-pool-id
	tcp-app-profile-name tcp-app-profile-path udp-app-profile-name udp-app-profile-path`)

var portNumber = regexp.MustCompile(`/port_\d+_`)

func TestTheScenariosUseEveryAnnotationConfigKeyAndFlag(t *testing.T) {
	for cloud, settings := range map[string][]string{"aws": awsSettings, "azure": azureSettings, "gce": gceSettings, "vsphere": nsxSettings} {
		used := map[string]bool{}
		for _, scenario := range compare.Scenarios(cloud) {
			for _, setting := range slices.Concat(scenario.Config, scenario.Flags) {
				used[strings.TrimSuffix(strings.Fields(setting)[0], ":")] = true
			}
			for _, service := range scenario.Services {
				// Only what is there at the end is compared.
				if service.IsDeleted || service.IsElsewhere {
					continue
				}
				for key := range service.Final().Annotations {
					used[portNumber.ReplaceAllString(key, "/port_N_")] = true
				}
			}
		}
		for _, key := range append(settings, sourceRanges) {
			if !used[key] {
				t.Errorf("no scenario of %s uses %s", cloud, key)
			}
		}
	}
}
