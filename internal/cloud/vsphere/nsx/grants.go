package nsx

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
	"berth.internal/berth/internal/cloud/vsphere/config"
)

// The levels that berth asks for. A role gives one on each feature.
const (
	Read = "read"
	CRUD = "crud"
)

// The features, which NSX's API guide names for each method.
const (
	gatewayFeature    = "policy_t1"
	balancerFeature   = "policy_lb"
	addressFeature    = "policy_ipam"
	statisticsFeature = "policy_statistics"
	// realizationFeature is that of refreshing the realised state. That listing it takes the same is unconfirmed.
	realizationFeature = "infra_admin"
)

// The kinds of place, each of which has one feature. A Place is the manager, as PlaceOf gives it.
const (
	OnRoutes          = "The routes' tier-1 gateway"
	OnRealizedState   = "The realised state"
	OnBalancers       = "The service, profiles, virtual servers, pools and monitors"
	OnIPPools         = "The classes' IP pools"
	OnBalancerGateway = "The load balancers' tier-1 gateway"
	OnPoolStatus      = "The pools' status"
)

// PlaceOf names the manager. It is empty for a config without one.
func PlaceOf(settings *config.NSX) string {
	if settings == nil {
		return ""
	}
	return "NSX " + settings.Host
}

// SplitPermission returns the feature and the level of one of the Grants' permissions.
func SplitPermission(name string) (feature, level string) {
	feature, level, _ = strings.Cut(name, ":")
	return feature, level
}

func toRead(feature string) []string { return []string{feature + ":" + Read} }

// toChange has the read too, since that one can be tested for real.
func toChange(feature string) []string { return append(toRead(feature), feature+":"+CRUD) }

// Grants says what berth needs of each feature, and what for.
func Grants(c *config.Config) []cloud.Grant {
	routes := []cloud.Grant{{
		For: "Routes", Without: "New Nodes get no route, and stay tainted.",
		On: OnRoutes, Permissions: toChange(gatewayFeature),
	}, {
		For: "Whether a route is up", Without: "No new route counts as up, so its Node stays tainted.",
		On: OnRealizedState, Permissions: toRead(realizationFeature),
	}}
	balancers := []cloud.Grant{{
		For: "Load balancers", Without: "They are not made or changed.",
		On: OnBalancers, Permissions: toChange(balancerFeature),
	}, {
		For: "Load balancers' addresses", Without: "None is allocated or released.",
		On: OnIPPools, Permissions: toChange(addressFeature),
	}, {
		For: "Whether a load balancer is up", Without: "A new Service gets no address.",
		On: OnRealizedState, Permissions: toRead(realizationFeature),
	}, {
		For: "A new load balancer service", Without: "`berth check` cannot see that the gateway exists, and NSX may refuse to use it.",
		On: OnBalancerGateway, Permissions: toRead(gatewayFeature), Necessity: cloud.Advised,
		Unused: BalancerGateway(c.Balancers) == "",
	}, {
		For: "Members' health", Without: "`berth explain` does not show it.",
		On: OnPoolStatus, Permissions: toRead(statisticsFeature), Necessity: cloud.Optional,
	}}

	var grants []cloud.Grant
	add := func(some []cloud.Grant, feature cloud.Feature, isConfigured bool) {
		for _, grant := range some {
			grant.Feature, grant.Place = feature, PlaceOf(c.NSX)
			grant.Unused = grant.Unused || !isConfigured
			grants = append(grants, grant)
		}
	}
	add(routes, cloud.ForRoutes, c.Gateway != "")
	add(balancers, cloud.ForBalancers, c.Balancers != nil)
	return grants
}

// BalancerGateway returns the path of the manager's own tier-1 gateway on which berth may have to
// make a load balancer service, if there is one.
func BalancerGateway(b *config.Balancers) string {
	if b == nil || b.ServiceID != "" || !strings.HasPrefix(b.GatewayPath, config.GatewaysPath) {
		return ""
	}
	return b.GatewayPath
}

// getEffectivePermissions is only for `berth check`.
var getEffectivePermissions = &call.Operation{
	Service: policyService, Name: "GetEffectivePermissions", Scope: inNSX, Bucket: perUser, Repeat: call.Safe,
}

// Level returns NSX's own answer to what the caller may do to an object of a feature. That is
// "none" also for a feature that does not go with the path.
func (c *Client) Level(ctx context.Context, feature, path string) (string, error) {
	var answer struct {
		Operation string `json:"operation"`
	}
	query := url.Values{"feature_name": {feature}, "object_path": {path}}
	err := c.do(ctx, getEffectivePermissions, message{method: http.MethodGet, path: "/aaa/effective-permissions", query: query, into: &answer})
	return answer.Operation, err
}
