package model

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
)

// Settings returns the JSON fields that berth keeps as a wanted part says. An update changes no others.
// A field whose value is nil is to be left out.
func Settings(part cloud.Part) map[string]any {
	switch part.Key.Kind {
	case KindMonitor:
		return map[string]any{"monitor_port": json.Number(part.Fields[fieldNodePort])}
	case KindPool:
		// Upstream tells an empty list from none, and on taking over would write the pool to remove it.
		if part.Fields[fieldMonitors] == "" {
			return map[string]any{"active_monitor_paths": nil}
		}
		return map[string]any{"active_monitor_paths": strings.Split(part.Fields[fieldMonitors], ",")}
	case KindServer:
		return map[string]any{
			"ip_address":                part.Fields[fieldAddress],
			"ports":                     []string{part.Fields[fieldPort]},
			"default_pool_member_ports": []string{part.Fields[fieldNodePort]},
			"pool_path":                 part.Fields[fieldPool],
			"application_profile_path":  part.Fields[fieldProfile],
			"lb_service_path":           part.Fields[fieldService],
		}
	}
	return map[string]any{}
}

// Body returns the JSON fields of a wanted part's new object. Its names and tags are those that upstream would give it.
func (c Cluster) Body(part cloud.Part) map[string]any {
	name := part.Args[argName]
	body := Settings(part)
	maps.DeleteFunc(body, func(_ string, value any) bool { return value == nil })
	tags := maps.Clone(c.Tags)
	tags[scopeCluster] = c.Name
	if !part.Shared {
		tags[scopeService] = name
	}
	switch part.Key.Kind {
	case KindAllocation:
		if address := part.Args[argAddress]; address != "" {
			body["allocation_ip"] = address
		}
	case KindService:
		body["display_name"] = clipped("cluster:" + c.Name)
		body["size"] = c.Size
		body["enabled"] = true
		body["connectivity_path"] = c.GatewayPath
	case KindMonitor:
		tags[scopePort] = part.Key.Name
		body["resource_type"] = "LBTcpMonitorProfile"
		body["display_name"] = c.displayName(name + ":" + part.Fields[fieldNodePort])
	case KindPool:
		tags[scopePort] = part.Key.Name
		body["display_name"] = c.displayName(name)
		body["snat_translation"] = map[string]string{"type": c.snatType()}
	case KindServer:
		tags[scopePort] = part.Key.Name
		tags[scopeIPPool] = part.Args[argIPPool]
		tags[scopeClass] = part.Args[argClass]
		body["display_name"] = c.displayName(name)
		body["enabled"] = true
	}
	var list nsx.Tags
	for _, scope := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, nsx.Tag{Scope: scope, Tag: tags[scope]})
	}
	body["tags"] = list
	return body
}

// MemberBody returns the JSON fields of a Node as a pool's member.
func (c Cluster) MemberBody(address, node string) map[string]string {
	return map[string]string{"ip_address": address, "admin_state": "ENABLED", "display_name": clipped(c.Name + ":" + node)}
}

func (c Cluster) snatType() string {
	if c.SNATDisabled {
		return "LBSnatDisabled"
	}
	return "LBSnatAutoMap"
}

func (c Cluster) displayName(subject string) string {
	return clipped("cluster:" + c.Name + ":" + subject)
}

// clipped cuts a display name to NSX's limit, which a Node's name alone can come close to.
func clipped(name string) string { return fmt.Sprintf("%.255s", name) }

// NeedsWrite is false for an update that only waits for NSX to realise the object.
func NeedsWrite(change cloud.Change) bool {
	for field, value := range change.Part.Fields {
		if field != fieldState && change.Old.Fields[field] != value {
			return true
		}
	}
	return false
}
