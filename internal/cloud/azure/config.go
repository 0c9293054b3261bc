// Package azure is the adapter for Azure Resource Manager.
package azure

import (
	"cmp"
	"net/url"
	"os"
	"strings"
	"time"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/conf"
	"berth.internal/berth/internal/finding"
)

// Driver is the azure cloud provider.
var Driver = cloud.Driver{Name: "azure", Load: load, IsDump: isDump}

const stackCloud = "AzureStackCloud"

var rules = &cloud.AddressRules{DefaultFamilies: []cloud.Family{cloud.IPv4, cloud.IPv6}, NodeNameIsHostname: true, RequestKeepsOthers: true}

type config struct {
	cloudName, endpoint string
	subscription, group string
	// seekVMs and seekMembers say where a name is sought: among standalone and
	// flexible VMs, and in uniform scale sets.
	seekVMs, seekMembers bool
	// vmNameFirst prefers a VM's own name to its computer name.
	vmNameFirst bool
	table       resource
	// tableTenant is empty unless the table is in another tenant.
	tableTenant string
	identity
	userAgent string
	grace     time.Duration
	warnings  []finding.Finding
}

// identity is who berth signs in as.
type identity struct {
	tenant, client, secret    string
	certificate, certPassword string
	tokenFile                 string
	federated, managed        bool
	assignedID, dataPlaneFile string
}

// ignoredKeys concern load balancers, or caches and pauses that berth does not have.
var ignoredKeys = strings.Fields(`
	vnetName vnetResourceGroup subnetName securityGroupName securityGroupResourceGroup extendedLocationName extendedLocationType
	primaryAvailabilitySetName primaryScaleSetName loadBalancerSku loadBalancerName loadBalancerResourceGroup
	preConfiguredBackendPoolLoadBalancerTypes excludeMasterFromStandardLB disableOutboundSNAT maximumLoadBalancerRuleCount
	loadBalancerBackendPoolConfigurationType loadBalancerBackendPoolUpdateIntervalInSeconds putVMSSVMBatchSize
	privateLinkServiceResourceGroup enableMigrateToIPBasedBackendPoolAPI enableIPTagMutationForExistingPublicIP
	multipleStandardLoadBalancerConfigurations clusterServiceLoadBalancerHealthProbeMode clusterServiceSharedLoadBalancerHealthProbePort
	clusterServiceSharedLoadBalancerHealthProbePath serviceGatewayEnabled location useInstanceMetadata auxiliaryTokenProvider
	routeUpdateIntervalInSeconds routeUpdateWaitingInSeconds tags tagsMap systemTags enableMinimumRetryAfter
	cloudProviderBackoff cloudProviderBackoffMode cloudProviderBackoffRetries cloudProviderBackoffExponent cloudProviderBackoffDuration
	cloudProviderBackoffJitter cloudProviderRateLimitQPS cloudProviderRateLimitBucket cloudProviderRateLimitQPSWrite
	cloudProviderRateLimitBucketWrite disableAPICallCache listVmssVirtualMachinesWithoutInstanceView disableAzureStackCloud`)

func load(src cloud.Source, options cloud.Options) (cloud.Config, error) {
	file, err := conf.Parse(src)
	if err != nil {
		return nil, err
	}
	s := file.Root()
	c := &config{
		cloudName: s.String("cloud"), endpoint: s.String("resourceManagerEndpoint"), userAgent: s.String("userAgent"),
		subscription: readName(s, "subscriptionId"), group: readName(s, "resourceGroup"),
		grace:    time.Duration(s.Int("nodeInstanceNotFoundGracePeriodInSeconds", 0, 1<<30)) * time.Second,
		identity: readIdentity(s),
	}
	c.checkCloud(s)
	c.readVMType(s)
	c.table = resource{
		subscription: cmp.Or(readName(s, "networkResourceSubscriptionID"), c.subscription),
		group:        cmp.Or(readName(s, "routeTableResourceGroup"), c.group), name: s.String("routeTableName"),
	}
	if c.table.name != "" && !resourceName.MatchString(c.table.name) {
		s.Invalid("routeTableName", c.table.name, "the name of a route table, not its ID")
	}
	if tenant := s.String("networkResourceTenantID"); !strings.EqualFold(tenant, c.tenant) {
		c.tableTenant = tenant
	}
	if options.Routes && c.table.name != "" && c.tableTenant != "" && c.managed && !c.federated {
		s.Errorf("networkResourceTenantID", "names a second tenant, where a managed identity cannot sign in; "+
			"use a secret, a certificate or a workload identity, or set --configure-cloud-routes=false")
	}
	s.Enum("cloudConfigType", "file", "secret", "merge")
	s.Ignore(ignoredKeys...)
	for _, key := range s.Keys() {
		if lower := strings.ToLower(key); strings.HasSuffix(lower, "ratelimit") || strings.HasSuffix(lower, "cachettlinseconds") {
			s.Ignore(key)
		}
	}
	if err := file.Err(); err != nil {
		return nil, err
	}
	c.warnings = file.Warnings()
	return c, nil
}

func readName(s *conf.Section, key string) string {
	value := s.String(key)
	if value != "" && !groupName.MatchString(value) {
		s.Invalid(key, value, "a plain name or GUID, with no slash or space")
	}
	return strings.ToLower(value)
}

// readIdentity lets the environment beat the file, as upstream does.
func readIdentity(s *conf.Section) identity {
	id := identity{
		tenant: cmp.Or(os.Getenv("AZURE_TENANT_ID"), s.String("tenantId")), client: cmp.Or(os.Getenv("AZURE_CLIENT_ID"), s.String("aadClientId")),
		secret:      cmp.Or(os.Getenv("AZURE_CLIENT_SECRET"), s.Secret("aadClientSecret")),
		certificate: s.String("aadClientCertPath"), certPassword: s.Secret("aadClientCertPassword"),
		tokenFile: cmp.Or(os.Getenv("AZURE_FEDERATED_TOKEN_FILE"), s.String("aadFederatedTokenFile")),
		federated: s.Bool("useFederatedWorkloadIdentityExtension") || os.Getenv("AZURE_FEDERATED_TOKEN_FILE") != "",
		managed:   s.Bool("useManagedIdentityExtension"), assignedID: s.String("userAssignedIdentityID"),
		dataPlaneFile: s.String("aadMSIDataPlaneIdentityPath"),
	}
	if strings.EqualFold(s.String("identitySystem"), "adfs") {
		id.tenant = "adfs"
	}
	return id
}

func (c *config) isStack() bool { return strings.EqualFold(c.cloudName, stackCloud) }

// checkCloud refuses a name that upstream would take for the public cloud, where the
// credentials would then be sent.
func (c *config) checkCloud(s *conf.Section) {
	_, builtIn := knownClouds[strings.ToLower(c.cloudName)]
	if c.endpoint == "" {
		if !builtIn && !c.isStack() {
			s.Invalid("cloud", c.cloudName, "AzurePublicCloud, AzureChinaCloud, AzureUSGovernmentCloud or AzureStackCloud, or come with a resourceManagerEndpoint")
		}
		return
	}
	u, err := url.Parse(c.endpoint)
	if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "https" && (u.Scheme != "http" || !c.isStack()) {
		s.Errorf("resourceManagerEndpoint", "is not usable; it must be an https:// URL with no user name (http:// only for AzureStackCloud)")
	}
}

func (c *config) readVMType(s *conf.Section) {
	vmType := cmp.Or(s.Enum("vmType", "vmss", "vmssflex", "standard"), "vmss")
	onlySets, flexible := s.Bool("disableAvailabilitySetNodes"), s.Bool("enableVmssFlexNodes")
	if onlySets && vmType != "vmss" {
		s.Errorf("disableAvailabilitySetNodes", "is true, but vmType is %s; it goes only with vmss", vmType)
	}
	c.seekVMs, c.seekMembers, c.vmNameFirst = !onlySets || flexible, vmType == "vmss", vmType == "standard"
}

// Traits implements cloud.Config.
func (c *config) Traits() cloud.Traits {
	return cloud.Traits{
		Routes: c.table.name != "", Allocator: cloud.CarveWithMasks, OutOfService: true, NewNodeGrace: c.grace,
		NodeAgent: "To retire the cloud-node-manager DaemonSet, delete it first, and then take -cloud-node out of --controllers: the two must never run together.",
	}
}

// Warnings implements cloud.Config.
func (c *config) Warnings() []finding.Finding { return c.warnings }
