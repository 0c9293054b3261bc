package model

import (
	"path"
	"slices"
	"strings"

	"berth.internal/berth/internal/cloud"
)

// The kinds of part.
const (
	KindAllocation = "IP allocation"
	KindService    = "load balancer service"
	KindServer     = "virtual server"
	KindPool       = "pool"
	KindMonitor    = "monitor"
)

// The Fields.
const (
	fieldAddress  = "address"
	fieldIPPool   = "IP pool"
	fieldPort     = "port"
	fieldNodePort = "node port"
	fieldPool     = "pool"
	fieldProfile  = "profile"
	fieldService  = "service"
	fieldMonitors = "monitors"
	fieldState    = "state"
)

// The values of fieldState. A write only records an intent, which NSX realises later or never.
const (
	stateRealized   = "realised"
	stateUnrealized = "not realised"
	stateFailed     = "in error"
	// stateReleased is that of an address that virtual servers have, and no allocation holds.
	stateReleased = "released"
)

// The Args.
const (
	argPath = "path"
	// argName is the Service's NAMESPACE/NAME.
	argName   = "name"
	argClass  = "class"
	argIPPool = "ipPool"
	// argAddress is the address to ask for, and argFix what to do if NSX refuses it.
	argAddress = "address"
	argFix     = "fix"
	// argInUse is set on an allocation that must not be given up, whatever its state.
	argInUse = "inUse"
	// argService is the path of the load balancer service on which a pool is used.
	argService = "service"
)

// PathOf returns the policy path of a part's object.
func PathOf(part cloud.Part) string { return part.Args[argPath] }

// StatusPath returns where NSX reports on a pool's members. It is empty for a pool that no virtual server uses.
func StatusPath(pool cloud.Part) string {
	if pool.Args[argService] == "" {
		return ""
	}
	return pool.Args[argService] + "/lb-pools/" + path.Base(PathOf(pool)) + "/detailed-status"
}

func newPart(kind, name string, role cloud.PartRole, objectPath string) cloud.Part {
	return cloud.Part{
		Key:    cloud.PartKey{Kind: kind, Name: name},
		Role:   role,
		Fields: map[string]string{},
		Args:   map[string]string{argPath: objectPath},
	}
}

// allocationPart is named after its object, since a Service's spec does not say which one has its address.
func allocationPart(ipPool, id string) cloud.Part {
	part := newPart(KindAllocation, ipPool+"/"+id, cloud.RoleBalancer, AllocationsPath(ipPool)+"/"+id)
	part.Args[argIPPool] = ipPool
	return part
}

func servicePart(servicePath string) cloud.Part {
	part := newPart(KindService, path.Base(servicePath), cloud.RoleAttachment, servicePath)
	part.Shared = true
	return part
}

func monitorPart(port, objectPath, nodePort string) cloud.Part {
	part := newPart(KindMonitor, port, cloud.RoleHealthCheck, objectPath)
	part.Fields[fieldNodePort] = nodePort
	return part
}

func poolPart(port, objectPath string, monitors []string) cloud.Part {
	part := newPart(KindPool, port, cloud.RolePool, objectPath)
	part.Fields[fieldMonitors] = strings.Join(monitors, ",")
	part.NamesMembers = true
	return part
}

func serverPart(port string, server Server, state string) cloud.Part {
	part := newPart(KindServer, port, cloud.RoleListener, server.Path)
	part.Fields = map[string]string{
		fieldAddress:  canonical(server.Address),
		fieldPort:     strings.Join(server.Ports, ","),
		fieldNodePort: strings.Join(server.MemberPorts, ","),
		fieldPool:     server.Pool,
		fieldProfile:  server.Profile,
		fieldService:  server.Service,
		fieldState:    state,
	}
	part.Args[argClass] = server.Tags.Value(scopeClass)
	part.Args[argIPPool] = server.Tags.Value(scopeIPPool)
	part.Disabled = server.Enabled != nil && !*server.Enabled
	return part
}

func ofKind(parts []cloud.Part, kind string) []cloud.Part {
	return slices.DeleteFunc(slices.Clone(parts), func(part cloud.Part) bool { return part.Key.Kind != kind })
}

// find returns the first item that matches.
func find[T any](items []T, matches func(T) bool) (T, bool) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i], true
	}
	var none T
	return none, false
}

// link fills in what each part Uses. Every part uses the allocations, so that an address is
// released only when nothing else is left.
func link(parts []cloud.Part) []cloud.Part {
	for i := range parts {
		part := &parts[i]
		if part.Key.Kind == KindAllocation {
			continue
		}
		references := append(strings.Split(part.Fields[fieldMonitors], ","), part.Fields[fieldPool])
		for _, other := range parts {
			if other.Key.Kind == KindAllocation || slices.Contains(references, PathOf(other)) {
				part.Uses = append(part.Uses, other.Key)
			}
		}
		if service := part.Fields[fieldService]; service != "" {
			part.Uses = append(part.Uses, servicePart(service).Key)
		}
	}
	return parts
}
