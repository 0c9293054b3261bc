package vsphere

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/conf"
)

const familyKey = "ipFamily|ip-family"

var (
	hostName   = regexp.MustCompile(`^[\w.-]+$`)
	thumbprint = regexp.MustCompile(`^[0-9A-F]{2}(:[0-9A-F]{2}){19}((:[0-9A-F]{2}){12})?$`)
)

// centerConfig is one vCenter's settings, after inheritance.
type centerConfig struct {
	name, server       string
	port               int
	user, password     string
	datacenters        []string
	insecure           bool
	caFile, thumbprint string
	secret             secretName
	// ownSecret is true for a Secret that the secrets directory does not replace.
	ownSecret bool
	families  []cloud.Family
	rules     *cloud.AddressRules
}

type secretName struct{ namespace, name string }

// pair returns nothing unless both parts are set.
func pair(namespace, name string) secretName {
	if namespace == "" || name == "" {
		return secretName{}
	}
	return secretName{namespace, name}
}

func readCenter(s *conf.Section) centerConfig {
	c := centerConfig{
		name: s.Name, server: s.String("server"), port: s.Int("port", 0, 65535), user: s.Secret("user"), password: s.Secret("password"),
		datacenters: s.List("datacenters"), insecure: s.Bool("insecureFlag|insecure-flag"), caFile: s.String("caFile|ca-file"),
		thumbprint: strings.ToUpper(s.String("thumbprint")), families: s.Families(familyKey),
		secret: pair(s.String("secretNamespace|secret-namespace"), s.String("secretName|secret-name")),
	}
	// Upstream's chart writes the INI spelling into YAML.
	c.caFile = cmp.Or(c.caFile, s.String("ca-file"))
	if c.thumbprint != "" && !thumbprint.MatchString(c.thumbprint) {
		s.Invalid("thumbprint", c.thumbprint, "a SHA-1 or SHA-256 thumbprint with colons, as `govc about.cert -thumbprint` prints it")
	}
	s.Int("soapRoundtripCount|soap-roundtrip-count", 0, 1<<20)
	return c
}

func (c centerConfig) inherit(from centerConfig) centerConfig {
	c.ownSecret = c.secret != secretName{}
	c.port, c.insecure, c.secret = cmp.Or(c.port, from.port), c.insecure || from.insecure, cmp.Or(c.secret, from.secret)
	c.user, c.password = cmp.Or(c.user, from.user), cmp.Or(c.password, from.password)
	c.caFile, c.thumbprint = cmp.Or(c.caFile, from.caFile), cmp.Or(c.thumbprint, from.thumbprint)
	if len(c.datacenters) == 0 {
		c.datacenters = from.datacenters
	}
	if len(c.families) == 0 {
		c.families = from.families
	}
	return c
}

func (c *config) readCenters(file *conf.File) {
	global := readCenter(file.Root().Section("global"))
	global.secret = cmp.Or(pair(cmp.Or(os.Getenv("VSPHERE_SECRET_NAMESPACE"), global.secret.namespace), cmp.Or(os.Getenv("VSPHERE_SECRET_NAME"), global.secret.name)), global.secret)
	global.user, global.password = cmp.Or(global.user, os.Getenv("VSPHERE_USER")), cmp.Or(global.password, os.Getenv("VSPHERE_PASSWORD"))
	for _, s := range file.Root().Sections("vcenter|VirtualCenter") {
		center := readCenter(s).inherit(global)
		center.server = cmp.Or(center.server, center.name)
		c.centers = append(c.centers, center)
	}
	if global.server != "" && !slices.ContainsFunc(c.centers, func(center centerConfig) bool { return center.name == global.server || center.server == global.server }) {
		c.centers = append(c.centers, global)
	}
	c.addFromEnvironment(file, global)
	for i := range c.centers {
		center := &c.centers[i]
		center.port, center.server = cmp.Or(center.port, 443), strings.Trim(center.server, "[]")
		if _, err := cloud.ParseAddr(center.server); err != nil && !hostName.MatchString(center.server) {
			// The value is not repeated, because a URL can hold a password.
			file.Errorf("the server of vCenter number %d must be a host name or an IP address alone, with no https:// and no port", i+1)
		}
		center.rules = new(*c.rules)
		center.rules.Families = center.families
	}
}

// addFromEnvironment adds the vCenters that variables define. As upstream has it, the
// other VSPHERE_ variables reach only these.
func (c *config) addFromEnvironment(file *conf.File, global centerConfig) {
	global = fromEnvironment(file, "VSPHERE_", "VCENTER_PORT", "USER", "DATACENTER").inherit(global)
	variables := os.Environ()
	slices.Sort(variables)
	for _, variable := range variables {
		name, host, _ := strings.Cut(variable, "=")
		id, ok := strings.CutPrefix(name, "VSPHERE_VCENTER_")
		if !ok || id == "PORT" || host == "" {
			continue
		}
		center := fromEnvironment(file, "VCENTER_"+id+"_", "PORT", "USERNAME", "DATACENTERS").inherit(global)
		center.name, center.server = host, cmp.Or(os.Getenv("VCENTER_"+id+"_SERVER"), host)
		c.centers = append(slices.DeleteFunc(c.centers, func(old centerConfig) bool { return old.name == host }), center)
	}
	if host := os.Getenv("VSPHERE_VCENTER"); host != "" && len(c.centers) == 0 {
		global.server, global.ownSecret = host, false
		c.centers = append(c.centers, global)
	}
}

func fromEnvironment(file *conf.File, prefix, portKey, userKey, datacentersKey string) centerConfig {
	get := func(key string) string { return os.Getenv(prefix + key) }
	refuse := func(key, allowed string) {
		file.Errorf("the variable %s%s is %q; it must be %s", prefix, key, get(key), allowed)
	}
	c := centerConfig{
		user: get(userKey), password: get("PASSWORD"), datacenters: commaList(get(datacentersKey)),
		caFile: get("CAFILE"), thumbprint: strings.ToUpper(get("THUMBPRINT")), secret: pair(get("SECRET_NAMESPACE"), get("SECRET_NAME")),
	}
	port, err := strconv.ParseUint(cmp.Or(get(portKey), "0"), 10, 16)
	if c.port = int(port); err != nil {
		refuse(portKey, "a port number")
	}
	var ok bool
	if c.insecure, ok = conf.ParseBool(cmp.Or(get("INSECURE"), "false")); !ok {
		refuse("INSECURE", "true or false")
	}
	for _, word := range commaList(get("IP_FAMILY")) {
		family, ok := cloud.ParseFamily(word)
		if c.families = append(c.families, family); !ok {
			refuse("IP_FAMILY", "ipv4, ipv6 or both")
		}
	}
	return c
}
