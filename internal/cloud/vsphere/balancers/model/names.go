package model

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"berth.internal/berth/internal/cloud"
)

// The protocols.
const (
	tcp = "TCP"
	udp = "UDP"
)

// The scopes of the tags. They are upstream's, and the only way in which it finds an object.
const (
	scopeOwner   = "owner"
	scopeCluster = "cluster"
	scopeService = "service"
	scopePort    = "port"
	scopeIPPool  = "ippoolid"
	scopeClass   = "lbclass"
)

// idPrefix starts the ID of each object that berth makes. Upstream's IDs are random UUIDs.
const idPrefix = "berth_"

func nameOf(service cloud.Service) string { return service.Namespace + "/" + service.Name }

// portName is the value of the tag port, such as TCP/80.
func portName(port cloud.Port) string { return fmt.Sprintf("%s/%d", port.Protocol, port.Port) }

var idSeparators = strings.NewReplacer("/", "-", ":", "-")

// derivedID names one of a Service's objects, so that a write that is sent again makes no second
// one. detail is a port or an address, or empty.
func derivedID(service cloud.Service, detail string) string {
	return strings.TrimSuffix(idPrefix+service.UID+"_"+idSeparators.Replace(detail), "_")
}

// uidIn returns the UID of the Service that berth made an object for. It is empty for upstream's.
func uidIn(id string) string {
	rest, isDerived := strings.CutPrefix(id, idPrefix)
	if !isDerived {
		return ""
	}
	uid, _, _ := strings.Cut(rest, "_")
	return uid
}

// serviceID names the load balancer service that berth makes on a gateway, which can have only one.
func serviceID(gateway string) string {
	sum := sha256.Sum256([]byte(gateway))
	return fmt.Sprintf("%s%x", idPrefix, sum[:8])
}
