package config

import (
	"cmp"
	"regexp"
	"unicode/utf8"

	"berth.internal/berth/internal/conf"
)

// DefaultClass is the class of a Service that names none.
const DefaultClass = "default"

const (
	sizeKey      = "size"
	serviceIDKey = "lbServiceId|lb-service-id"
	gatewayKey   = "tier1GatewayPath|tier1-gateway-path"

	// distributedSize is the size whose service is attached to a group, and not to a gateway.
	distributedSize = "DLB"
	idAllowed       = "an ID alone, with no slash, of at most 255 characters"
)

var (
	gatewayPath = regexp.MustCompile(`^/(global-)?` + GatewaysPath[1:] + idForm + `$`)
	policyPath  = regexp.MustCompile(`^/(global-)?infra(/` + idForm + `){2,}$`)
	profilePath = regexp.MustCompile(`^/(global-)?infra/lb-app-profiles/` + idForm + `$`)
)

// Balancers are the settings for load balancers.
type Balancers struct {
	// ServiceID names a load balancer service that exists. Without it, one of Size is made on GatewayPath.
	ServiceID, GatewayPath, Size string
	SNATDisabled                 bool
	// Tags go on every object, by scope, and always have "owner". Where an object has a tag
	// of its own with the same scope, such as "cluster", that one counts.
	Tags map[string]string
	// Classes are after inheritance, and always have DefaultClass.
	Classes map[string]Class
}

// Class is what a Service's class chooses.
type Class struct{ Pool, TCPProfile, UDPProfile Reference }

// Reference names an object in NSX. Exactly one field is set. A profile's ID is its path.
type Reference struct{ ID, Name string }

// referenceKeys are the two keys that can name one object.
type referenceKeys struct {
	id, name string
	form     *regexp.Regexp
	allowed  string
}

const profileAllowed = "the path of an application profile, as in /infra/lb-app-profiles/ID"

var (
	poolKeys = referenceKeys{"ipPoolId|ip-pool-id", "ipPoolName|ip-pool-name", plainID, idAllowed}
	tcpKeys  = referenceKeys{"tcpAppProfilePath|tcp-app-profile-path", "tcpAppProfileName|tcp-app-profile-name", profilePath, profileAllowed}
	udpKeys  = referenceKeys{"udpAppProfilePath|udp-app-profile-path", "udpAppProfileName|udp-app-profile-name", profilePath, profileAllowed}
)

func (k referenceKeys) read(s *conf.Section) Reference {
	return Reference{ID: readFormed(s, k.id, k.form, k.allowed), Name: s.String(k.name)}
}

// readClass returns a class as it is written, so a Reference may have both fields or neither.
func readClass(s *conf.Section) Class {
	return Class{Pool: poolKeys.read(s), TCPProfile: tcpKeys.read(s), UDPProfile: udpKeys.read(s)}
}

// readBalancers returns nil unless the sections ask for load balancers.
func readBalancers(file *conf.File, clusterName string) *Balancers {
	s := file.Root().Section("loadBalancer|LoadBalancer")
	b := &Balancers{
		ServiceID:    readFormed(s, serviceIDKey, plainID, idAllowed),
		Size:         s.Enum(sizeKey, "SMALL", "MEDIUM", "LARGE", "XLARGE", distributedSize),
		SNATDisabled: s.Bool("snatDisabled|snat-disabled"),
		Tags:         readTags(file, s),
	}
	if b.Size == distributedSize {
		b.GatewayPath = readFormed(s, gatewayKey, policyPath, "the path of a group, as in /infra/domains/default/groups/ID")
	} else {
		b.GatewayPath = readFormed(s, gatewayKey, gatewayPath, gatewayAllowed)
	}
	shared := readClass(s)
	isAskedFor := s.String(sizeKey) != "" || b.ServiceID != "" || b.GatewayPath != "" || shared.Pool != Reference{}

	written := map[string]Class{}
	for _, section := range file.Root().Sections("loadBalancerClass|LoadBalancerClass") {
		written[section.Name] = readClass(section)
		isAskedFor = isAskedFor || written[section.Name] != Class{}
		if utf8.RuneCountInString(section.Name) > longestTag {
			file.Root().Errorf("loadBalancerClass|LoadBalancerClass",
				"has a name that is too long for a tag; use at most %d characters", longestTag)
		}
	}
	if !isAskedFor {
		return nil
	}
	b.Classes = inheritClasses(shared, written)
	b.checkComplete(s, shared)
	checkClusterName(file, clusterName)
	return b
}

// checkComplete asks for what upstream does, so that a config which berth takes can be handed back.
func (b *Balancers) checkComplete(s *conf.Section, shared Class) {
	if b.ServiceID == "" && b.GatewayPath == "" {
		s.Errorf(gatewayKey, "is missing; set it, or name a load balancer service that exists in %s", s.Setting(serviceIDKey))
	}
	if s.String(sizeKey) == "" {
		s.Errorf(sizeKey, "is missing; set it to SMALL, MEDIUM, LARGE, XLARGE or DLB")
	}
	if shared.TCPProfile == (Reference{}) {
		s.Errorf(tcpKeys.name, "is missing; set it, as to default-tcp-lb-app-profile, or set %s", s.Setting(tcpKeys.id))
	}
	if shared.UDPProfile == (Reference{}) {
		s.Errorf(udpKeys.name, "is missing; set it, as to default-udp-lb-app-profile, or set %s", s.Setting(udpKeys.id))
	}
	if b.Classes[DefaultClass].Pool == (Reference{}) {
		s.Errorf(poolKeys.name, "is missing; set it or %s, here or in the class %s", s.Setting(poolKeys.id), DefaultClass)
	}
	if shared.Pool.ID != "" && shared.Pool.Name != "" {
		s.Errorf(poolKeys.name, "is set beside %s; remove one of the two", s.Setting(poolKeys.id))
	}
}

// inheritClasses fills in what each class leaves empty: the default class from the section, and
// the others from the default class. A pool comes from the section first, one key at a time, so
// the section's ID beats a class's name. Existing addresses were allocated by that rule.
func inheritClasses(shared Class, written map[string]Class) map[string]Class {
	inherit := func(own, from Class) Class {
		pool := Reference{ID: cmp.Or(own.Pool.ID, shared.Pool.ID), Name: cmp.Or(own.Pool.Name, shared.Pool.Name)}
		return Class{
			Pool:       cmp.Or(pool, from.Pool).preferID(),
			TCPProfile: cmp.Or(own.TCPProfile, from.TCPProfile).preferID(),
			UDPProfile: cmp.Or(own.UDPProfile, from.UDPProfile).preferID(),
		}
	}
	defaults := inherit(written[DefaultClass], shared)
	classes := map[string]Class{DefaultClass: defaults}
	for name, own := range written {
		classes[name] = inherit(own, defaults)
	}
	return classes
}

func (r Reference) preferID() Reference {
	if r.ID != "" {
		return Reference{ID: r.ID}
	}
	return r
}
