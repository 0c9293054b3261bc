// Package aws is the adapter for Amazon EC2.
package aws

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/conf"
	"berth.internal/berth/internal/finding"
)

// Driver is the aws cloud provider.
var Driver = cloud.Driver{Name: "aws", Load: load, IsDump: isDump}

var (
	regionPrefix = regexp.MustCompile(`^([a-z]+-)+\d+`)
	regionName   = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)
	// defaultTopologyTypes matches the accelerated and HPC types, such as p5en.48xlarge.
	defaultTopologyTypes = regexp.MustCompile(`^(hpc|trn|p)\d+[a-z]*(-[a-z0-9]+)?\.[a-z0-9-]+$`)
)

type config struct {
	// region, clusterID and vpc are empty when the manager's own instance is to tell.
	region, clusterID, vpc string
	routeTable             string
	role                   arn.ARN
	sourceARN              string
	topologyTypes          *regexp.Regexp
	overrides              []override
	rules                  *cloud.AddressRules
	warnings               []finding.Finding
}

// override is a [ServiceOverride] section. service is in lower case.
type override struct {
	service, region, url, signingRegion, signingName string
}

func regionOf(zone string) string { return regionPrefix.FindString(zone) }

func load(src cloud.Source, _ cloud.Options) (cloud.Config, error) {
	file, err := conf.Parse(src)
	if err != nil {
		return nil, err
	}
	global := file.Root().Section("Global")
	c := &config{
		region:        readRegion(global),
		clusterID:     readClusterID(global),
		vpc:           readID(global, "VPC", "vpc-"),
		routeTable:    readID(global, "RouteTableID", "rtb-"),
		topologyTypes: defaultTopologyTypes,
		rules: &cloud.AddressRules{
			DefaultFamilies: []cloud.Family{cloud.IPv4}, Families: global.Families("NodeIPFamilies"), FamiliesSetting: "NodeIPFamilies",
		},
	}
	c.role = readARN(global, "RoleARN", "a role's ARN, such as arn:aws:iam::123456789012:role/berth")
	if source := readARN(global, "SourceARN", "an ARN, such as arn:aws:eks:us-east-1:123456789012:cluster/demo"); source.Service != "" {
		c.sourceARN = source.String()
	}
	const patternKey = "SupportedTopologyInstanceTypePattern"
	if pattern := global.String(patternKey); pattern != "" {
		if c.topologyTypes, err = regexp.Compile(pattern); err != nil {
			global.Invalid(patternKey, pattern, "a Go regular expression, such as ^(p5|trn2)")
		}
	}
	global.Ignore("SubnetID", "DisableSecurityGroupIngress", "ElbSecurityGroup", "NLBSecurityGroupMode", "DisableStrictZoneCheck",
		"ClusterServiceLoadBalancerHealthProbeMode", "ClusterServiceSharedLoadBalancerHealthProbePort", "ClusterServiceSharedLoadBalancerHealthProbePath")
	for _, s := range file.Root().Sections("ServiceOverride") {
		c.readOverride(s)
	}
	if err := file.Err(); err != nil {
		return nil, err
	}
	c.warnings = file.Warnings()
	return c, nil
}

func readRegion(s *conf.Section) string {
	region, zone := s.String("Region"), s.String("Zone")
	if region != "" && !regionName.MatchString(strings.ToLower(region)) {
		s.Invalid("Region", region, "a region such as us-east-1")
	}
	ofZone := regionOf(strings.ToLower(zone))
	if zone != "" && ofZone == "" {
		s.Invalid("Zone", zone, "an availability zone such as us-east-1a")
	}
	return cmp.Or(ofZone, strings.ToLower(region))
}

func readClusterID(s *conf.Section) string {
	id, old := s.String("KubernetesClusterID"), s.String("KubernetesClusterTag")
	if id != "" && old != "" && id != old {
		s.Errorf("KubernetesClusterTag", "is %q, but KubernetesClusterID is %q; they are one setting, so remove one", old, id)
	}
	return cmp.Or(id, old)
}

func readID(s *conf.Section, key, prefix string) string {
	value := s.String(key)
	id := strings.ToLower(value)
	if rest, ok := strings.CutPrefix(id, prefix); value != "" && (!ok || !regionName.MatchString(rest)) {
		s.Invalid(key, value, "an ID such as "+prefix+"0123456789abcdef0")
	}
	return id
}

func readARN(s *conf.Section, key, allowed string) arn.ARN {
	value := s.String(key)
	parsed, err := arn.Parse(value)
	if value != "" && (err != nil || parsed.Service == "" || strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' })) {
		s.Invalid(key, value, allowed)
	}
	return parsed
}

func (c *config) readOverride(s *conf.Section) {
	for _, key := range []string{"Service", "Region", "URL", "SigningRegion"} {
		if s.String(key) == "" {
			s.Errorf(key, "is required in each ServiceOverride; add it, or remove the section")
		}
	}
	o := override{
		service: strings.ToLower(s.String("Service")), region: strings.ToLower(s.String("Region")), url: s.String("URL"),
		signingRegion: strings.ToLower(s.String("SigningRegion")), signingName: s.String("SigningName"),
	}
	s.Ignore("SigningMethod")
	// The value is not repeated, because a URL can hold a password.
	if u, err := url.Parse(o.url); o.url != "" && (err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "") {
		s.Errorf("URL", "is not a URL; it must start with https:// or http://")
	}
	for _, earlier := range c.overrides {
		if o.service != "" && earlier.service == o.service && earlier.region == o.region {
			s.Errorf("Service", "%q has two overrides for the region %q; remove one", o.service, o.region)
		}
	}
	c.overrides = append(c.overrides, o)
}

// overrideFor returns the override of a service. An empty region matches any.
func (c *config) overrideFor(service, region string) (override, bool) {
	for _, o := range c.overrides {
		if o.service == service && (region == "" || o.region == region) {
			return o, true
		}
	}
	return override{}, false
}

// Traits implements cloud.Config.
func (c *config) Traits() cloud.Traits { return cloud.Traits{Routes: true} }

// Warnings implements cloud.Config.
func (c *config) Warnings() []finding.Finding { return c.warnings }
