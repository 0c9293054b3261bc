package nsxsim

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"reflect"
	"slices"
	"strings"

	"berth.internal/berth/internal/lab/sim"
)

// BalancerResources implements sim.Balancing, from what has been written. A key is such as
// "virtual server default/web TCP/80: pool_path". It has one of the nouns allocation, load
// balancer service, virtual server, pool and monitor; the tags service and port, or else the
// display name; and a field that differs from its default. Every object has the field tags. The
// name starts with the tag cluster if that is another cluster's, and a second object of one name
// gets "(2)". Lists are sorted, paths are cut to names, and an address that the manager picked
// reads "<IP of default/web>".
func (m *Manager) BalancerResources() map[string]string {
	defer m.lock()()
	picked := map[netip.Addr]string{}
	for _, r := range m.store.all(allocations) {
		if r.address.IsValid() && r.intent["allocation_ip"] == nil {
			picked[r.address] = "<IP of " + nameOf(r.intent) + ">"
		}
	}
	namesakes := map[string][]map[string]string{}
	for _, r := range m.store.where(isBalancerPart) {
		name := r.kind.noun + " " + nameOf(r.intent)
		namesakes[name] = append(namesakes[name], m.store.describe(r, picked))
	}
	all := map[string]string{}
	for name, objects := range namesakes {
		slices.SortFunc(objects, func(a, b map[string]string) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		for i, fields := range objects {
			prefix := name + ": "
			if i > 0 {
				prefix = fmt.Sprintf("%s (%d): ", name, i+1)
			}
			for field, value := range fields {
				all[prefix+field] = value
			}
		}
	}
	return all
}

func isBalancerPart(r *resource) bool { return r.kind.noun != "" && r.intent["_system_owned"] != true }

func nameOf(body object) string {
	if tag(body, "service") == "" {
		return text(body, "display_name")
	}
	name := strings.TrimSpace(tag(body, "service") + " " + tag(body, "port"))
	if cluster := tag(body, "cluster"); cluster != sim.ClusterName {
		return cluster + ":" + name
	}
	return name
}

func (s *store) describe(r *resource, picked map[netip.Addr]string) map[string]string {
	fields := describeFields(r.intent, r.kind.fields)
	for _, name := range setByServer {
		delete(fields, name)
	}
	if r.kind.resourceType != "" {
		delete(fields, "resource_type")
	}
	if r.intent["display_name"] == r.intent["id"] {
		delete(fields, "display_name")
	}
	var tags []string
	for _, t := range items[object](r.intent, "tags") {
		tags = append(tags, text(t, "scope")+"="+text(t, "tag"))
	}
	fields["tags"] = joinSorted(tags)
	for name := range r.kind.references {
		var targets []string
		for _, target := range pathsIn(r.intent, name) {
			targets = append(targets, nameOf(s.intentAt(target)))
		}
		if targets != nil {
			fields[name] = joinSorted(targets)
		}
	}
	if name, wasPicked := picked[address(r.intent, "ip_address")]; wasPicked {
		fields["ip_address"] = name
	}
	if r.kind.collection == allocations {
		fields["IP pool"] = path.Base(parentOf(r.path))
	}
	if r.alarm != "" {
		fields["alarm"] = r.alarm
	}
	return fields
}

func describeFields(body object, of schema) map[string]string {
	fields := map[string]string{}
	for name, value := range body {
		if described := describeValue(value, of[name]); described != "" && !reflect.DeepEqual(value, of[name].fallback) {
			fields[name] = described
		}
	}
	return fields
}

func describeValue(value any, of field) string {
	var parts []string
	switch {
	case of.item != nil:
		for _, item := range value.([]any) {
			parts = append(parts, describeValue(item, *of.item))
		}
		return joinSorted(parts)
	case of.fields != nil:
		fields := describeFields(value.(object), of.fields)
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			parts = append(parts, name+"="+fields[name])
		}
		return "{" + strings.Join(parts, " ") + "}"
	}
	return fmt.Sprint(value)
}

func joinSorted(parts []string) string {
	slices.Sort(parts)
	return strings.Join(parts, ", ")
}
