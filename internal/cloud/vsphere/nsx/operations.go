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
	Gateways       = readOnly("Tier1", gatewayFeature)
	StaticRoutes   = writable("StaticRoute", gatewayFeature)
	IPPools        = readOnly("IpPool", addressFeature)
	Allocations    = writable("IpAllocation", addressFeature)
	Services       = writable("LBService", balancerFeature)
	VirtualServers = writable("LBVirtualServer", balancerFeature)
	Pools          = writable("LBPool", balancerFeature)
	Monitors       = writable("LBMonitorProfile", balancerFeature)
	Profiles       = readOnly("LBAppProfile", balancerFeature)
	PoolStatus     = Kind{Get: read("GetLBPoolStatus", statisticsFeature)}
	// RealizedEntities is what Realization reads.
	RealizedEntities = Kind{List: read("ListRealizedEntities", realizationFeature)}
)

// getAccessToken is not repeated, as no login is.
var getAccessToken = &call.Operation{Service: vmcService, Name: "GetVMCAccessToken", Scope: inNSX}

// Operations lists every request that needs a permission.
var Operations = operationsOf(
	Gateways, StaticRoutes, IPPools, Allocations, Services, VirtualServers, Pools, Monitors, Profiles, PoolStatus, RealizedEntities,
)

func operationsOf(kinds ...Kind) []*call.Operation {
	var all []*call.Operation
	for _, kind := range kinds {
		all = append(all, kind.List, kind.Get, kind.Write, kind.Delete)
	}
	return slices.DeleteFunc(all, func(operation *call.Operation) bool { return operation == nil })
}

// readOnly takes the object's name in metrics, and the feature by which a role allows it.
func readOnly(name, feature string) Kind {
	return Kind{List: read("List"+name+"s", feature), Get: read("Get"+name, feature)}
}

func writable(name, feature string) Kind {
	kind := readOnly(name, feature)
	kind.Write = write("Write"+name, feature)
	kind.Delete = write("Delete"+name, feature)
	return kind
}

func read(name, feature string) *call.Operation {
	return &call.Operation{
		Service: policyService, Name: name, Scope: inNSX, Bucket: perUser,
		Permission: feature + ":" + Read, Repeat: call.Safe,
	}
}

// write may be repeated: the caller chooses each object's ID, so a second request makes no second object.
func write(name, feature string) *call.Operation {
	return &call.Operation{
		Service: policyService, Name: name, Scope: inNSX, Bucket: perUser,
		Permission: feature + ":" + CRUD, Writes: true, Repeat: call.Safe,
	}
}
