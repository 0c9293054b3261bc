package config

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/conf"
	"berth.internal/berth/internal/finding"
)

// GatewaysPath starts the path of each of a manager's own tier-1 gateways.
const GatewaysPath = "/infra/tier-1s/"

// gatewayAllowed words that for a mistake.
const gatewayAllowed = "the path of a tier-1 gateway, as in " + GatewaysPath + "ID"

// idForm keeps an ID to one step of a URL's path.
const idForm = `\.*[^/.\pC][^/\pC]{0,254}`

var (
	plainID = regexp.MustCompile(`^` + idForm + `$`)
	// Upstream takes the last step of any path. One of another kind would name the wrong gateway.
	routerPath = regexp.MustCompile(`^(` + GatewaysPath + `)?` + idForm + `$`)
)

// readNSXUses reads the sections for routes and load balancers, and the one that both need. A
// section's mistakes stop only what would use it, so it returns those that stop the routes, and
// keeps those that stop the load balancers. Those of a section that turns nothing on are warnings.
func (c *Config) readNSXUses(file *conf.File, options cloud.Options) error {
	var manager *NSX
	var gateway string
	var balancers *Balancers
	managerErr := file.Apart(func() { manager = readNSX(file) })
	routesErr := file.Apart(func() { gateway = readGateway(file, options.ClusterName) })
	balancersErr := file.Apart(func() { balancers = readBalancers(file, options.ClusterName) })

	c.asksForRoutes = options.Routes && gateway != ""
	if c.asksForRoutes && !options.LacksClusterCIDR {
		c.Gateway = gateway
		routesErr = errors.Join(routesErr, managerErr)
	} else {
		if options.Routes {
			c.warnOf(routesErr)
		}
		routesErr = nil
	}
	switch {
	case balancers == nil:
		c.warnOf(balancersErr)
	case c.Gateway == "":
		c.balancerMistakes = errors.Join(balancersErr, managerErr)
	default:
		c.balancerMistakes = balancersErr
	}
	if c.balancerMistakes == nil {
		c.Balancers = balancers
	}
	if c.Gateway != "" || c.Balancers != nil {
		c.NSX = manager
		c.NSX.Idle = c.Gateway == "" && options.LeavesServices
	}
	return routesErr
}

func (c *Config) warnOf(mistakes error) {
	if mistakes == nil {
		return
	}
	for mistake := range strings.SplitSeq(mistakes.Error(), "\n") {
		c.warnings = append(c.warnings,
			finding.New(finding.ConfigKeyUnknown, "", mistake, "Correct the section or remove it. It turns nothing on, and is ignored"))
	}
}

// readGateway returns the path of the gateway for pod routes, if there is one.
func readGateway(file *conf.File, clusterName string) string {
	path := readFormed(file.Root().Section("route"), "routerPath|router-path", routerPath, gatewayAllowed)
	if path == "" {
		return ""
	}
	checkClusterName(file, clusterName)
	return GatewaysPath + strings.TrimPrefix(path, GatewaysPath)
}

// readFormed returns a value, and notes a mistake unless it is empty or has a form.
func readFormed(s *conf.Section, key string, form *regexp.Regexp, allowed string) string {
	value := s.String(key)
	if value != "" && !form.MatchString(value) {
		s.Invalid(key, value, allowed)
	}
	return value
}

func checkClusterName(file *conf.File, name string) {
	if utf8.RuneCountInString(name) > longestTag {
		file.Errorf("--cluster-name goes into a tag, and NSX allows %d characters there; use a shorter name", longestTag)
	}
}
