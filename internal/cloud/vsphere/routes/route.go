package routes

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
)

// The scopes of the tags that upstream writes, and finds its routes by.
const (
	clusterScope = "vsphere.k8s.io/cluster-name"
	nodeScope    = "vsphere.k8s.io/node-name"
)

// defaultCluster is the default of --cluster-name, which many clusters keep.
const defaultCluster = "kubernetes"

// defaultDistance is the admin_distance of a next hop that has none.
const defaultDistance = 1

// staticRoute is what berth reads of a route.
type staticRoute struct {
	nsx.Object
	ModifiedTime int64     `json:"_last_modified_time"`
	Network      string    `json:"network"`
	NextHops     []nextHop `json:"next_hops"`
}

type nextHop struct {
	Address  string `json:"ip_address"`
	Distance int    `json:"admin_distance,omitempty"`
}

// newRoute is all that upstream writes of a route.
type newRoute struct {
	DisplayName string    `json:"display_name"`
	Network     string    `json:"network"`
	NextHops    []nextHop `json:"next_hops"`
	Tags        nsx.Tags  `json:"tags"`
}

// idOf returns upstream's ID for a route. One for IPv6 keeps its colons.
func idOf(t *cloud.RouteTarget) string {
	return strings.ReplaceAll(t.NodeUID+"_"+t.CIDR.String(), "/", "_")
}

func hopOf(t *cloud.RouteTarget) string {
	return t.Instance.Routing.Hop(cloud.FamilyOf(t.CIDR.Addr()))
}

func routeFor(t *cloud.RouteTarget, cluster string) newRoute {
	return newRoute{
		// NSX takes 255 characters, and a Node's name alone may have 253.
		DisplayName: fmt.Sprintf("%.255s", cluster+"_"+t.NodeName+"_"+t.CIDR.String()),
		Network:     t.CIDR.String(),
		NextHops:    []nextHop{{Address: hopOf(t)}},
		Tags:        nsx.Tags{{Scope: clusterScope, Tag: cluster}, {Scope: nodeScope, Tag: t.NodeName}},
	}
}

// convert leaves the route's effect to the caller.
func (s staticRoute) convert(cluster string) cloud.Route {
	route := cloud.Route{Name: s.ID, CIDR: s.destination(), Hop: s.hop()}
	switch {
	case !s.isTaggedFor(cluster):
		route.Owner = cloud.OwnerOther
	case cluster == defaultCluster:
		route.Owner = cloud.OwnerNamesake
		route.NodeName = s.Tags.Value(nodeScope)
		route.NodeUID, _, _ = strings.Cut(s.ID, "_")
	default:
		route.Owner = cloud.OwnerCluster
	}
	return route
}

// isTaggedFor wants the Node's tag too, since an operator may put the cluster's on anything.
func (s staticRoute) isTaggedFor(cluster string) bool {
	return s.Tags.Value(clusterScope) == cluster && s.Tags.Value(nodeScope) != ""
}

// destination is invalid for the other forms that NSX allows: an address, and a span of addresses.
func (s staticRoute) destination() netip.Prefix {
	prefix, err := netip.ParsePrefix(s.Network)
	if err != nil {
		return netip.Prefix{}
	}
	return prefix.Masked()
}

// isFallback reports whether a next hop carries traffic only once a nearer one has failed.
func (s staticRoute) isFallback(hop nextHop) bool {
	return slices.ContainsFunc(s.NextHops, func(other nextHop) bool {
		return cmp.Or(other.Distance, defaultDistance) < cmp.Or(hop.Distance, defaultDistance)
	})
}

// hop names every next hop that carries traffic, so that a route is right only if all of it
// goes to the Node.
func (s staticRoute) hop() string {
	var hops []string
	for _, hop := range s.NextHops {
		if s.isFallback(hop) {
			continue
		}
		if addr, err := cloud.ParseAddr(hop.Address); err == nil {
			hops = append(hops, addr.String())
		} else {
			hops = append(hops, cmp.Or(call.Printable(hop.Address), "an interface"))
		}
	}
	slices.Sort(hops)
	return cmp.Or(strings.Join(slices.Compact(hops), " and "), "nowhere")
}
