package nsxsim

import (
	"maps"
	"math"
	"path"
)

// The paths of the collections.
const (
	gateways    = "/infra/tier-1s"
	routes      = gateways + "/*/static-routes"
	ipPools     = "/infra/ip-pools"
	allocations = ipPools + "/*/ip-allocations"
	services    = "/infra/lb-services"
	servers     = "/infra/lb-virtual-servers"
	pools       = "/infra/lb-pools"
	monitors    = "/infra/lb-monitor-profiles"
	profiles    = "/infra/lb-app-profiles"
)

// kind is a kind of object.
type kind struct {
	// collection is a pattern, in which a star stands for the parent's ID.
	collection string
	// resourceType is empty where the document must say which of several it is.
	resourceType string
	// entityType is that of the realised entity.
	entityType string
	// noun is its name in BalancerResources, if it shows there.
	noun string
	// fields is nil for a kind that the simulated API only reads.
	fields schema
	// references holds, for each field with paths, the collection that they must be in.
	references map[string]string
}

// setByServer holds the fields that a request may have, and that are then ignored.
var setByServer = []string{
	"id", "path", "parent_path", "relative_path", "remote_path", "unique_id", "realization_id", "owner_id", "origin_site_id",
	"marked_for_delete", "overridden", "_revision", "_create_time", "_create_user", "_last_modified_time", "_last_modified_user",
	"_protection", "_system_owned", "_links", "_schema", "_self",
}

// The names, types and enumerations of the fields are documented, as is the length of a tag. The
// other limits and the defaults are assumed. Layer 7, groups and persistence are left out.
var kinds = []*kind{
	{collection: gateways, resourceType: "Tier1", entityType: "RealizedLogicalRouter"},
	{collection: ipPools, resourceType: "IpAddressPool", entityType: "IpPool"},
	{collection: profiles, entityType: "LbAppProfileDto"},
	{
		collection: routes, resourceType: "StaticRoutes", entityType: "RealizedStaticRoute",
		fields: withCommon(schema{
			"network": cidr.required(),
			"next_hops": listOf(objectOf(schema{
				"ip_address": ip, "admin_distance": integer(1, 255).or(1.0), "scope": listOf(policyPath, 1, 1),
			}), 1, math.MaxInt32).required(),
			"enabled_on_secondary": boolean.or(false),
		}),
	},
	{
		collection: allocations, resourceType: "IpAddressAllocation", entityType: "AllocationIpAddress", noun: "allocation",
		fields: withCommon(schema{"allocation_ip": ip, "allocated_ip": ip, "sync_realization": boolean.or(false)}),
	},
	{
		collection: services, resourceType: "LBService", entityType: "LbServiceDto", noun: "load balancer service",
		references: map[string]string{"connectivity_path": gateways},
		fields: withCommon(schema{
			"connectivity_path":      policyPath,
			"enabled":                boolean.or(true),
			"size":                   oneOf("SMALL", "MEDIUM", "LARGE", "XLARGE", "DLB").or("SMALL"),
			"error_log_level":        oneOf("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL", "ALERT", "EMERGENCY").or("INFO"),
			"access_log_enabled":     boolean,
			"relax_scale_validation": boolean.or(false),
		}),
	},
	{
		collection: servers, resourceType: "LBVirtualServer", entityType: "LbVirtualServerDto", noun: "virtual server",
		references: map[string]string{
			"lb_service_path": services, "pool_path": pools, "sorry_pool_path": pools, "application_profile_path": profiles,
		},
		fields: withCommon(schema{
			"ip_address":                 ip.required(),
			"ports":                      listOf(portOrRange, 1, 14).required(),
			"default_pool_member_ports":  listOf(portOrRange, 0, 14),
			"application_profile_path":   policyPath.required(),
			"lb_service_path":            policyPath,
			"pool_path":                  policyPath,
			"sorry_pool_path":            policyPath,
			"enabled":                    boolean.or(true),
			"access_log_enabled":         boolean.or(false),
			"log_significant_event_only": boolean.or(false),
			"max_concurrent_connections": positive,
			"max_new_connection_rate":    positive,
		}),
	},
	{
		collection: pools, resourceType: "LBPool", entityType: "LbPoolDto", noun: "pool",
		references: map[string]string{"active_monitor_paths": monitors, "passive_monitor_path": monitors},
		fields: withCommon(schema{
			"members": listOf(objectOf(schema{
				"ip_address":                 ip.required(),
				"port":                       portOrRange,
				"display_name":               textUpTo(255),
				"admin_state":                oneOf("ENABLED", "DISABLED", "GRACEFUL_DISABLED").or("ENABLED"),
				"backup_member":              boolean.or(false),
				"weight":                     integer(1, 256).or(1.0),
				"max_concurrent_connections": positive,
			}), 0, math.MaxInt32),
			"active_monitor_paths":     listOf(policyPath, 0, math.MaxInt32),
			"passive_monitor_path":     policyPath,
			"algorithm":                oneOf("ROUND_ROBIN", "WEIGHTED_ROUND_ROBIN", "LEAST_CONNECTION", "WEIGHTED_LEAST_CONNECTION", "IP_HASH").or("ROUND_ROBIN"),
			"min_active_members":       positive.or(1.0),
			"snat_translation":         objectOf(schema{"type": oneOf("LBSnatAutoMap", "LBSnatDisabled").required()}).or(object{"type": "LBSnatAutoMap"}),
			"tcp_multiplexing_enabled": boolean.or(false),
			"tcp_multiplexing_number":  integer(0, math.MaxInt32).or(6.0),
		}),
	},
	{
		collection: monitors, entityType: "LbMonitorDto", noun: "monitor",
		fields: withCommon(schema{
			"resource_type": oneOf("LBTcpMonitorProfile", "LBIcmpMonitorProfile").required(),
			"monitor_port":  integer(0, math.MaxUint16),
			"interval":      positive.or(5.0),
			"timeout":       positive.or(5.0),
			"fall_count":    positive.or(3.0),
			"rise_count":    positive.or(3.0),
			"send":          textUpTo(math.MaxInt32),
			"receive":       textUpTo(math.MaxInt32),
		}),
	},
}

var positive = integer(1, math.MaxInt32)

func withCommon(own schema) schema {
	all := schema{
		"resource_type": textUpTo(255),
		"display_name":  textUpTo(255),
		"description":   textUpTo(1024),
		"tags":          listOf(objectOf(schema{"scope": textUpTo(128).or(""), "tag": textUpTo(256).or("")}), 0, 30),
	}
	for _, name := range setByServer {
		all[name] = anything
	}
	all["_revision"] = integer(0, math.MaxInt32)
	maps.Copy(all, own)
	return all
}

// kindIn returns the kind that a collection holds, or nil.
func kindIn(collection string) *kind {
	for _, k := range kinds {
		if matches(k.collection, collection) {
			return k
		}
	}
	return nil
}

// kindAt returns the kind of the object with a path, or nil.
func kindAt(at string) *kind {
	if at != path.Clean(at) {
		return nil
	}
	return kindIn(path.Dir(at))
}

func matches(pattern, at string) bool {
	// The only error is for a bad pattern, and all are constants.
	isMatch, _ := path.Match(pattern, at)
	return isMatch
}

// parentOf returns the path of the object that holds another, or /infra.
func parentOf(at string) string { return path.Dir(path.Dir(at)) }

func (k *kind) isForRoutes() bool { return k.collection == gateways || k.collection == routes }
