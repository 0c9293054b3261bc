package model

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
)

// Realizations holds what NSX has made of some objects, by their paths.
type Realizations map[string]nsx.Realization

// ToRealize returns the paths whose Realizations Parts needs.
func (s *Site) ToRealize(service cloud.Service) []string {
	var paths []string
	named := s.byName[nameOf(service)]
	for _, allocation := range named.allocations {
		paths = append(paths, allocation.Path)
	}
	for _, server := range named.servers {
		paths = append(paths, server.Path)
	}
	return paths
}

// Parts returns what a Service has.
func (s *Site) Parts(service cloud.Service, realized Realizations) []cloud.Part {
	own := s.ownedBy(service, realized)
	// Upstream can leave several objects for one port. The one that packets pass stays.
	var servers, pools, monitors []cloud.Part
	for _, server := range own.servers {
		servers = append(servers, serverPart(server.Tags.Value(scopePort), server, stateOf(len(service.Ingress) > 0, realized[server.Path])))
	}
	servers = withOnePerPort(servers, func(server cloud.Part) bool { return isPublished(service, server.Fields[fieldAddress]) })

	allocations := s.allocationParts(service, own.allocations, servers, realized)
	balancer, _ := find(allocations, func(part cloud.Part) bool { return part.Role == cloud.RoleBalancer })

	for _, pool := range own.pools {
		part := poolPart(pool.Tags.Value(scopePort), pool.Path, pool.Monitors)
		part.Members = MemberIDs(pool.Members)
		user, _ := userOf(part, servers, fieldPool)
		part.Args[argService] = user.Fields[fieldService]
		part.Scope = scopeOf(cmp.Or(user.Fields[fieldAddress], balancer.Fields[fieldAddress]))
		pools = append(pools, part)
	}
	pools = withOnePerPort(pools, isUsedBy(servers, fieldPool))

	for _, monitor := range own.monitors {
		monitors = append(monitors, monitorPart(monitor.Tags.Value(scopePort), monitor.Path, strconv.Itoa(monitor.Port)))
	}
	monitors = withOnePerPort(monitors, isUsedBy(pools, fieldMonitors))

	return link(slices.Concat(allocations, monitors, pools, servers))
}

// stateOf holds a Service's first address back until all is realised. Once it serves only an
// error counts, since NSX realises an object anew after a change to another that it refers to.
func stateOf(serves bool, realization nsx.Realization) string {
	switch {
	case realization.State == nsx.Failed:
		return stateFailed
	case realization.State == nsx.Realized, serves:
		return stateRealized
	}
	return stateUnrealized
}

// MemberIDs returns the Members of a pool's part.
func MemberIDs(members []Member) []string {
	var ids []string
	for _, member := range members {
		if id := member.ID(); id != "" {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return cloud.Share(slices.Compact(ids))
}

// userOf returns the part whose field names another, leftovers aside.
func userOf(part cloud.Part, users []cloud.Part, field string) (cloud.Part, bool) {
	return find(users, func(user cloud.Part) bool {
		return user.Tenure == cloud.Own && slices.Contains(strings.Split(user.Fields[field], ","), PathOf(part))
	})
}

func isUsedBy(users []cloud.Part, field string) func(cloud.Part) bool {
	return func(part cloud.Part) bool {
		_, isUsed := userOf(part, users, field)
		return isUsed
	}
}

// withOnePerPort leaves one part named after each port, a preferred one if there is any. The others
// become leftovers, and come last.
func withOnePerPort(parts []cloud.Part, isPreferred func(cloud.Part) bool) []cloud.Part {
	preferred := slices.DeleteFunc(slices.Clone(parts), func(part cloud.Part) bool { return !isPreferred(part) })
	others := slices.DeleteFunc(slices.Clone(parts), isPreferred)
	var kept, leftovers []cloud.Part
	isTaken := map[string]bool{"": true}
	for _, part := range slices.Concat(preferred, others) {
		if !isTaken[part.Key.Name] {
			isTaken[part.Key.Name] = true
			kept = append(kept, part)
			continue
		}
		part.Key.Name = cmp.Or(part.Key.Name, "for no port") + " (" + path.Base(PathOf(part)) + ")"
		part.Tenure = cloud.Leftover
		leftovers = append(leftovers, part)
	}
	return slices.Concat(kept, leftovers)
}
