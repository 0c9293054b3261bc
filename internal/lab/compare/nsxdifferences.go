package compare

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/nsxsim"
	"berth.internal/berth/internal/lab/testbed"
)

// nsxDifferencesScenario shows where berth means to differ. It has the simulator's own config.
func nsxDifferencesScenario() Scenario {
	return withRoutesOnNSX(Scenario{
		Name:   "nsx-differences",
		Clouds: []string{"vsphere"},
		Members: []Member{
			ipv4Member(0, "first").withNodeIP(false),
			ipv4Member(1, "misrouted").withNodeIP(false),
			ipv4Member(2, "bare"),
		},
		Services: []Service{
			service("unrealised").deleted(),
			service("sctp", testbed.WithPort(corev1.ProtocolSCTP, 9000)).deleted(),
			service("portless", withoutNodePorts).deleted(),
			service("ranged", fromOffice).deleted(),
			service("namesake").deleted(),
			service("reclassed").edited(inNSXClass(nsxsim.InternalClass)).deleted(),
			service("pinned", at("198.18.1.1")),
			service("repinned").edited(at("198.18.1.2")),
			service("narrowed").edited(annotatedRanges),
		},
		Furnish: func(w *World) error { return leaveAllocation(w, "orphan", "198.18.2.1") },
		Steps:   slices.Concat(routeDifferences(), operatorsServiceDifferences(), refusalDifferences(), lastingDifferences()),
	}, "10.244.0.0/16")
}

func routeDifferences() []Step {
	return []Step{
		joins("first", "misrouted"),
		isRoutedTo("misrouted", "first"),
		{Name: "bare joining", Do: func(ctx context.Context, w *World) error { return w.join(ctx, "bare") }},
		{Name: "bare being initialised", Do: nothing, Done: func(ctx context.Context, w *World) error {
			return w.nodeIs(ctx, "bare", testbed.Initialized)
		}},
		routesAreReconsidered(),
		notes(`route .*: target|allocation default/orphan: IP pool`),
		isRoutedTo("misrouted", "misrouted"),
		leaves("bare"),
		operatorClears(),
	}
}

// operatorsServiceDifferences puts the cluster's only virtual server on an operator's load balancer
// service, where NSX fails to realise it.
func operatorsServiceDifferences() []Step {
	picks := named("unrealised")
	return []Step{
		operator("adding a load balancer service", addOperatorsService),
		operator("breaking the edge", func(w *World) error {
			nsxOf(w.cloud).SetRealization(failVirtualServers)
			return nil
		}),
		servicesAreAttempted(picks),
		notes(`service unrealised: ingress`),
		operator("mending the edge", func(w *World) error {
			nsxOf(w.cloud).SetRealization(nil)
			return nil
		}),
		{Name: "Services being served", Do: nothing, Done: forServices(picks, isServed)},
		servicesAreDeleted(picks),
		notes(`load balancer service .*: size`),
		operatorClears(),
	}
}

func refusalDifferences() []Step {
	refused, reclassed := named("sctp", "portless", "ranged", "namesake"), named("reclassed")
	return []Step{
		operator("running a namesake cluster", addNamesakeCluster),
		servicesAreCreated(reclassed),
		servicesAreAttempted(refused),
		editsAreAttempted(reclassed),
		settles(),
		notes(`service .*: (ingress|condition .*)|virtual server default/reclassed .*: lb_service_path`),
		servicesAreDeleted(refused),
		servicesAreDeleted(reclassed),
		operatorClears(),
	}
}

// lastingDifferences stay to the end, since neither manager writes to NSX for them on taking over.
func lastingDifferences() []Step {
	return []Step{
		servicesAreCreated(named("pinned", "repinned", "narrowed")),
		editsAreAttempted(named("repinned", "narrowed")),
		settles(),
		notesWarnings("narrowed"),
	}
}

func operator(doing string, do func(*World) error) Step {
	return Step{Name: "an operator " + doing, Do: func(_ context.Context, w *World) error { return do(w) }}
}

// operatorClears removes all parts of load balancers, so that both managers go on from the same state.
func operatorClears() Step {
	return operator("clearing up", func(w *World) error { return nsxOf(w.cloud).ImportBalancers([]byte("{}")) })
}

func failVirtualServers(path string) string {
	if strings.HasPrefix(path, "/infra/lb-virtual-servers/") {
		return nsxsim.Failed
	}
	return ""
}

// isRoutedTo gives a Node's route a next hop, and keeps its name and tags.
func isRoutedTo(machine, hop string) Step {
	return operator("editing a route", func(w *World) error {
		m := w.member(machine)
		to := sim.Identity{NodeName: m.id.NodeName, ProviderID: w.member(hop).id.ProviderID}
		return w.cloud.(sim.Router).PutRoute(sim.RouteSpec{CIDR: netip.MustParsePrefix(w.givenRanges(m)[0]), To: to, NodeUID: m.uid})
	})
}

// routesAreReconsidered waits until a manager has listed the routes so often that it has made
// every change that it ever will.
func routesAreReconsidered() Step {
	const enough = 4
	isList := func(call sim.Call) bool { return call.Op == "static-routes.list" || call.Op == "query.list" }
	return Step{
		Name: "the routes being reconsidered",
		Do: func(_ context.Context, w *World) error {
			w.cloud.Faults().ResetCalls()
			return nil
		},
		Done: func(_ context.Context, w *World) error {
			if lists := w.cloud.Faults().Count(isList); lists < enough {
				return fmt.Errorf("they were listed %d times", lists)
			}
			return nil
		},
	}
}

// upstreamsTags returns the tags of an object of the cluster's, with some more as SCOPE=TAG.
func upstreamsTags(more ...string) []object {
	var tags []object
	for _, pair := range append(more, "owner=vsphere-cloud-controller-manager", "cluster="+sim.ClusterName) {
		scope, tag, _ := strings.Cut(pair, "=")
		tags = append(tags, object{"scope": scope, "tag": tag})
	}
	return tags
}

func leaveAllocation(w *World, service, address string) error {
	allocation := object{"allocation_ip": address, "tags": upstreamsTags("service=default/" + service)}
	return nsxOf(w.cloud).Put("/infra/ip-pools/"+nsxsim.DefaultPoolID+"/ip-allocations/"+service, allocation)
}

// addNamesakeCluster adds what a cluster of the same name has on another gateway.
func addNamesakeCluster(w *World) error {
	const gateway, service, address = "/infra/tier-1s/other", "/infra/lb-services/other", "198.18.2.2"
	manager := nsxOf(w.cloud)
	return errors.Join(
		manager.Put(gateway, object{"ha_mode": "ACTIVE_STANDBY"}),
		manager.Put(service, object{"display_name": "the other gateway's", "connectivity_path": gateway, "tags": upstreamsTags()}),
		leaveAllocation(w, "namesake", address),
		manager.Put("/infra/lb-virtual-servers/namesake", object{
			"ip_address": address, "ports": []string{"80"}, "lb_service_path": service, "application_profile_path": patientTCPPath,
			"tags": upstreamsTags("service=default/namesake", "port=TCP/80", "lbclass=default", "ippoolid="+nsxsim.DefaultPoolID),
		}),
	)
}
