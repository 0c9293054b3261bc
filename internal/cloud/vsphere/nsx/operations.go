package nsx

import (
	"slices"
	"time"

	"berth.internal/berth/internal/cloud/call"
)

// callTimeout allows for a page of a thousand pools from a busy manager.
const callTimeout = 30 * time.Second

var (
	policyService = &call.Service{Name: "NSX's Policy API", Timeout: callTimeout}
	vmcService    = &call.Service{Name: "VMware Cloud's token service", Timeout: callTimeout}
)

// perUser is NSX's limit of 100 requests a second for each user. With the burst, no second has more.
var perUser = call.Bucket{Name: "user", Limit: call.Limit{PerSecond: 80, Burst: 20}}

// inNSX is the only scope: a connection has one manager.
const inNSX call.Scope = "NSX"

// Kind holds the operations on one kind of object. Those that berth has no use for are nil.
type Kind struct{ List, Get, Write, Delete *call.Operation }

// The kinds of object.
var (
	Gateways       = readOnly("Tier1", "tier-1s")
	StaticRoutes   = writable("StaticRoute", "static-routes")
	IPPools        = readOnly("IpPool", "ip-pools")
	Allocations    = writable("IpAllocation", "ip-allocations")
	Services       = writable("LBService", "lb-services")
	VirtualServers = writable("LBVirtualServer", "lb-virtual-servers")
	Pools          = writable("LBPool", "lb-pools")
	Monitors       = writable("LBMonitorProfile", "lb-monitor-profiles")
	Profiles       = readOnly("LBAppProfile", "lb-app-profiles")
	PoolStatus     = Kind{Get: read("GetLBPoolStatus", "lb-pools")}
	// RealizedEntities is what Realization reads.
	RealizedEntities = Kind{List: read("ListRealizedEntities", "realized-entities")}
)

// getAccessToken is not repeated, as no login is.
var getAccessToken = &call.Operation{Service: vmcService, Name: "GetVMCAccessToken", Scope: inNSX}

// Operations lists every request that the package can make.
var Operations = append(operationsOf(
	Gateways, StaticRoutes, IPPools, Allocations, Services, VirtualServers, Pools, Monitors, Profiles, PoolStatus, RealizedEntities,
), getAccessToken)

func operationsOf(kinds ...Kind) []*call.Operation {
	var all []*call.Operation
	for _, kind := range kinds {
		all = append(all, kind.List, kind.Get, kind.Write, kind.Delete)
	}
	return slices.DeleteFunc(all, func(operation *call.Operation) bool { return operation == nil })
}

// readOnly takes the object's name in metrics, and that of its collection in paths.
func readOnly(name, collection string) Kind {
	return Kind{List: read("List"+name+"s", collection), Get: read("Get"+name, collection)}
}

func writable(name, collection string) Kind {
	kind := readOnly(name, collection)
	kind.Write = write("Write"+name, collection)
	kind.Delete = write("Delete"+name, collection)
	return kind
}

func read(name, collection string) *call.Operation {
	return &call.Operation{
		Service: policyService, Name: name, Scope: inNSX, Bucket: perUser,
		Permission: "read " + collection, Repeat: call.Safe,
	}
}

// write may be repeated: the caller chooses each object's ID, so a second request makes no second object.
func write(name, collection string) *call.Operation {
	return &call.Operation{
		Service: policyService, Name: name, Scope: inNSX, Bucket: perUser,
		Permission: "write " + collection, Writes: true, Repeat: call.Safe,
	}
}
