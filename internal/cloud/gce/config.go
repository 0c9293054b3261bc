// Package gce is the adapter for Google Compute Engine.
package gce

import (
	"cmp"
	"net/url"
	"os"
	"regexp"
	"strings"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/conf"
	"berth.internal/berth/internal/finding"
)

// Driver is the gce cloud provider.
var Driver = cloud.Driver{Name: "gce", Load: load, IsDump: isDump}

// defaultCredentials is the token-url that asks for Application Default Credentials.
const defaultCredentials = "nil"

type config struct {
	options cloud.Options
	// project, zone and network are empty when the metadata server is to be asked.
	project, zone, network string
	// networkProject is empty when the network is in the instances' project.
	networkProject string
	endpoint       string
	tokenURL       string
	tokenBody      string
	metadataHost   string
	podRangeName   string
	// nodeTags and nodePrefix mark the cluster's instances. They never exclude one.
	nodeTags   []string
	nodePrefix string
	rules      *cloud.AddressRules
	warnings   []finding.Finding
}

func load(src cloud.Source, options cloud.Options) (cloud.Config, error) {
	file, err := conf.Parse(src)
	if err != nil {
		return nil, err
	}
	global := file.Root().Section("global")
	c := &config{
		options:        options,
		project:        readProject(global, "project-id"),
		networkProject: readProject(global, "network-project-id"),
		zone:           readName(global, "local-zone", zoneName, "a zone such as us-central1-b"),
		endpoint:       readEndpoint(global),
		tokenURL:       readTokenURL(global),
		tokenBody:      global.Secret("token-body"),
		metadataHost:   os.Getenv("GCE_METADATA_HOST"),
		podRangeName:   readName(global, "secondary-range-name", resourceName, "the name of a subnet's secondary range, such as pods"),
		nodeTags:       global.List("node-tags"),
		nodePrefix:     global.String("node-instance-prefix"),
		rules:          &cloud.AddressRules{DefaultFamilies: []cloud.Family{cloud.IPv4, cloud.IPv6}, OrderSetting: "stack-type"},
	}
	c.readNetwork(global)
	if global.Enum("stack-type", "IPV4", "IPV4_IPV6", "IPV6") == "IPV6" {
		c.rules.Order = []cloud.Family{cloud.IPv6, cloud.IPv4}
	}
	// The whole region is searched whatever these say, so they are only checked.
	global.Bool("multizone")
	global.Bool("regional")
	global.Ignore("subnetwork-name", "alpha-features", "container-api-endpoint")
	if err := file.Err(); err != nil {
		return nil, err
	}
	c.warnings = file.Warnings()
	return c, nil
}

func readName(s *conf.Section, key string, form *regexp.Regexp, allowed string) string {
	value := s.String(key)
	if value != "" && !form.MatchString(strings.ToLower(value)) {
		s.Invalid(key, value, allowed)
	}
	return strings.ToLower(value)
}

func readProject(s *conf.Section, key string) string {
	return readName(s, key, projectName, "a project's ID or number, such as my-project")
}

// readNetwork takes a name, a path or a URL. A project in it is the network's.
func (c *config) readNetwork(s *conf.Section) {
	const key = "network-name"
	value := s.String(key)
	if value == "" {
		return
	}
	project, name, ok := parseNetwork(strings.ToLower(value))
	if !ok {
		s.Invalid(key, value, "a network's name, or a path or URL that ends in global/networks/NAME")
		return
	}
	if c.options.Routes && differ(project, c.networkProject) {
		s.Errorf(key, "is in the project %s, but network-project-id is %s; make them agree", project, c.networkProject)
	}
	c.network, c.networkProject = name, cmp.Or(c.networkProject, project)
}

// differ reports whether two projects are known to be different ones.
func differ(a, b string) bool { return a != "" && b != "" && a != b && isNumber(a) == isNumber(b) }

func parseURL(value string) (*url.URL, bool) {
	u, err := url.Parse(value)
	return u, err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Hostname() != ""
}

func readEndpoint(s *conf.Section) string {
	const key, allowed = "api-endpoint", "the whole base URL, such as https://compute.googleapis.com/compute/v1/"
	value := s.String(key)
	if value == "" {
		return ""
	}
	u, ok := parseURL(value)
	switch {
	case strings.ContainsAny(value, "@?"):
		s.Errorf(key, "holds a user name or a query; it must be %s", allowed)
	case !ok || strings.Trim(u.Path, "/") == "":
		s.Invalid(key, value, allowed)
	}
	// Without the closing slash, the version would be dropped from every request.
	return strings.TrimSuffix(strings.TrimSuffix(value, "/"), "/projects") + "/"
}

// readTokenURL never prints the value, which may hold a key.
func readTokenURL(s *conf.Section) string {
	value := s.String("token-url")
	if strings.EqualFold(value, defaultCredentials) {
		return defaultCredentials
	}
	if _, ok := parseURL(value); value != "" && !ok {
		s.Errorf("token-url", "is not a URL; it must be an https:// URL, the word nil for Application Default Credentials, or empty for the metadata server")
	}
	return value
}

// Traits implements cloud.Config.
func (c *config) Traits() cloud.Traits {
	return cloud.Traits{Routes: true, Allocator: cloud.CopyRanges, PodRangeName: c.podRangeName, PodRangeSetting: "secondary-range-name"}
}

// Warnings implements cloud.Config.
func (c *config) Warnings() []finding.Finding { return c.warnings }
