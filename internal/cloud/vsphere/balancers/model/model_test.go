package model

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere/config"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
	"berth.internal/berth/internal/finding"
	"berth.internal/berth/internal/plan"
	"berth.internal/berth/internal/plan/serviceplan"
)

// TestPlans starts each case from a balancer as upstream leaves it, and plans it with the real planner.
func TestPlans(t *testing.T) {
	const ownID = "berth_uid-1"
	teardown := []string{
		"delete the virtual server TCP/80", "delete the pool TCP/80", "delete the monitor TCP/80",
		"delete the load balancer service lb", "delete the IP allocation public/a",
	}
	for name, c := range map[string]struct {
		prepare func(*world)
		changes []string
		codes   []finding.Code
	}{
		"upstream's balancer needs nothing": {prepare: func(*world) {}},
		"a new Service": {
			prepare: func(w *world) { w.makeNew(); w.clear() },
			changes: []string{
				"create the IP allocation public/" + ownID, "create the load balancer service " + serviceID(gateway),
				"create the monitor TCP/80", "create the pool TCP/80", "add members to the pool TCP/80", "create the virtual server TCP/80",
			},
		},
		"the address is released last": {prepare: (*world).delete, changes: teardown},
		"a Service whose virtual server was never made": {
			prepare: func(w *world) { w.delete(); w.Servers = nil },
			changes: teardown[1:],
		},
		"someone else's service on the gateway stays": {
			prepare: func(w *world) { w.delete(); w.Services[0].Tags = nil },
			changes: slices.Delete(slices.Clone(teardown), 3, 4),
		},
		"a service that lbServiceId names stays": {
			prepare: func(w *world) { w.delete(); w.config.ServiceID = "lb" },
			changes: slices.Delete(slices.Clone(teardown), 3, 4),
		},
		"a service with someone else's virtual server stays": {
			prepare: func(w *world) { w.delete(); w.Servers = append(w.Servers, Server{Service: w.Services[0].Path}) },
			changes: slices.Delete(slices.Clone(teardown), 3, 4),
		},
		"a second allocation is no reason to write": {prepare: func(w *world) { w.allocate("public", "0", "192.0.2.2") }},
		"a second allocation goes with an edit": {
			prepare: func(w *world) { w.allocate("public", "0", "192.0.2.2"); w.service.Spec.Ports[0].NodePort++ },
			changes: []string{"update the virtual server TCP/80", "update the monitor TCP/80", "delete the IP allocation public/0"},
		},
		"a second pool that no server uses is the leftover": {
			prepare: func(w *world) {
				w.Pools = slices.Insert(w.Pools, 0, Pool{Object: object(PoolsPath, "0", scopePort, "TCP/80")})
			},
		},
		"an address that was released while in use is taken again": {
			prepare: func(w *world) { w.Allocations = nil },
			changes: []string{"update the IP allocation public/" + ownID + "_192.0.2.1"},
		},
		"an allocation whose address NSX does not show is kept": {
			prepare: func(w *world) { delete(w.realized, w.Allocations[0].Path) },
		},
		"a class with another pool is refused": {
			prepare: func(w *world) { w.service.Annotations = map[string]string{AnnotationClass: " internal "} },
			codes:   []finding.Code{finding.LoadBalancerImmutable},
		},
		"a class with the same pool is an edit": {
			prepare: func(w *world) { w.service.Annotations = map[string]string{AnnotationClass: "slow"} },
			changes: []string{"update the virtual server TCP/80"},
		},
		"another pool in the config moves nothing": {
			prepare: func(w *world) { w.config.Classes[config.DefaultClass] = w.config.Classes["internal"] },
		},
		"an unknown class": {
			prepare: func(w *world) { w.service.Annotations = map[string]string{AnnotationClass: "Internal"} },
			codes:   []finding.Code{finding.AnnotationInvalid},
		},
		"an unknown annotation": {
			prepare: func(w *world) { w.service.Annotations = map[string]string{annotationPrefix + "klass": "internal"} },
			codes:   []finding.Code{finding.AnnotationUnknown},
		},
		"its own address, pinned": {prepare: func(w *world) { w.service.Spec.LoadBalancerIP = "192.0.2.1" }},
		"another address, pinned": {
			prepare: func(w *world) { w.service.Spec.LoadBalancerIP = "192.0.2.9" },
			codes:   []finding.Code{finding.LoadBalancerImmutable},
		},
		"ranges on a Service that serves": {
			prepare: func(w *world) { w.service.Spec.LoadBalancerSourceRanges = []string{"10.0.0.0/8"} },
			codes:   []finding.Code{finding.LoadBalancerExposed},
		},
		"ranges and a new port": {
			prepare: func(w *world) {
				w.service.Spec.LoadBalancerSourceRanges = []string{"10.0.0.0/8"}
				w.service.Spec.Ports = append(w.service.Spec.Ports, v1.ServicePort{Port: 22, NodePort: 30022})
			},
			codes: []finding.Code{finding.LoadBalancerUnsupported, finding.LoadBalancerExposed},
		},
		"ranges on a new Service": {
			prepare: func(w *world) { w.makeNew(); w.clear(); w.service.Spec.LoadBalancerSourceRanges = []string{"::/0"} },
			codes:   []finding.Code{finding.LoadBalancerUnsupported},
		},
		"a range of everyone": {prepare: func(w *world) { w.service.Spec.LoadBalancerSourceRanges = []string{"0.0.0.0/0"} }},
		"a Node whose first address is of the other family": {
			prepare: func(w *world) { w.nodeIPs = []string{"fd00::1", "10.0.0.1"} },
		},
		"a Node with no address in the family": {
			prepare: func(w *world) { w.nodeIPs = []string{"fd00::1"} },
			codes:   []finding.Code{finding.LoadBalancerNoBackends, finding.BackendSkipped},
		},
		"a Service with no node port in the family": {
			prepare: func(w *world) {
				w.service.Spec.IPFamilies = []v1.IPFamily{v1.IPv6Protocol}
				w.nodeIPs = []string{"10.0.0.1", "fd00::1"}
			},
			codes: []finding.Code{finding.LoadBalancerUnsupported, finding.LoadBalancerNoBackends, finding.BackendSkipped},
		},
		"SCTP": {
			prepare: func(w *world) { w.service.Spec.Ports[0].Protocol = v1.ProtocolSCTP },
			codes:   []finding.Code{finding.LoadBalancerUnsupported},
		},
		"no node port": {
			prepare: func(w *world) { w.service.Spec.Ports[0].NodePort = 0 },
			codes:   []finding.Code{finding.LoadBalancerUnsupported},
		},
		"another cluster's, made by upstream": {
			prepare: func(w *world) { w.makeNew(); w.leadElsewhere() },
			codes:   []finding.Code{finding.LoadBalancerFailed},
		},
		"another cluster's, for a Service that came with the finalizer": {
			prepare: func(w *world) { w.unpublish(); w.leadElsewhere() },
			codes:   []finding.Code{finding.LoadBalancerFailed},
		},
		"another cluster's, with the same Node addresses behind another gateway": {
			prepare: func(w *world) { w.makeNew(); w.Services[0].Gateway = "/infra/tier-1s/other" },
			codes:   []finding.Code{finding.LoadBalancerFailed},
		},
		"another cluster's, of which only the allocation is upstream's": {
			prepare: func(w *world) { w.makeNew(); w.remakePort("uid-2"); w.leadElsewhere() },
			codes:   []finding.Code{finding.LoadBalancerFailed},
		},
		"another cluster's, half made": {
			prepare: func(w *world) { w.makeNew(); w.madeFor("uid-2"); w.Servers, w.Pools = nil, nil },
			codes:   []finding.Code{finding.LoadBalancerFailed},
		},
		"another cluster's outlasts the Service": {prepare: func(w *world) { w.unpublish(); w.leadElsewhere(); w.delete() }},
		"another cluster's that has got the deleted Service's address": {
			prepare: func(w *world) { w.madeFor("uid-2"); w.leadElsewhere(); w.delete() },
		},
		"an earlier Service's, which leads to the Nodes": {prepare: func(w *world) { w.makeNew(); w.madeFor("uid-2") }},
		"an earlier Service's goes when the type changes": {
			prepare: func(w *world) { w.madeFor("uid-2"); w.unpublish(); w.service.Spec.Type = v1.ServiceTypeClusterIP },
			changes: append(slices.Clone(teardown[:4]), "delete the IP allocation public/berth_uid-2_a"),
		},
		"what was the Service's goes when the type changes, wherever it leads": {
			prepare: func(w *world) {
				w.owned = Owned{"uid-1": {w.Allocations[0].Path}}
				w.leadElsewhere()
				w.unpublish()
				w.service.Spec.Type = v1.ServiceTypeClusterIP
			},
			changes: teardown,
		},
		"an earlier Service's allocation goes after its pools": {
			prepare: func(w *world) {
				w.madeFor("uid-2")
				w.owned = Owned{"uid-1": {w.Allocations[0].Path}}
				w.Servers, w.Pools, w.Monitors, w.Services = nil, nil, nil, nil
				w.unpublish()
				w.delete()
			},
			changes: []string{"delete the IP allocation public/berth_uid-2_a"},
		},
		"another cluster's, with one member that is a Node here": {
			prepare: func(w *world) {
				w.makeNew()
				w.Pools[0].Members = append(w.Pools[0].Members, Member{Address: "10.9.9.9"})
			},
			codes: []finding.Code{finding.LoadBalancerFailed},
		},
		"an address that is asked for again counts only once it is granted": {
			prepare: func(w *world) {
				w.Servers = nil
				w.Allocations[0].Address = "192.0.2.1"
				delete(w.realized, w.Allocations[0].Path)
			},
			changes: []string{"update the IP allocation public/a", "create the virtual server TCP/80"},
		},
		"the address shows a balancer whose Nodes have all been replaced": {
			prepare: func(w *world) { w.madeFor("uid-2"); w.leadElsewhere() },
			changes: []string{"add members to the pool TCP/80", "remove members from the pool TCP/80"},
		},
		"an allocation in error is not taken for released": {
			prepare: func(w *world) { w.realized[w.Allocations[0].Path] = nsx.Realization{State: nsx.Failed} },
			changes: []string{"update the IP allocation public/a"},
		},
		"a virtual server on a second allocation stays": {
			prepare: func(w *world) {
				w.allocate("public", "0", "192.0.2.2")
				w.service.Status.LoadBalancer.Ingress[0].IP = "192.0.2.2"
			},
			codes: []finding.Code{finding.LoadBalancerImmutable},
		},
		"a status that upstream emptied for another class is filled first": {
			prepare: func(w *world) { w.unpublish(); w.service.Annotations = map[string]string{AnnotationClass: "internal"} },
		},
		"what upstream left without a virtual server is used": {
			prepare: func(w *world) { w.makeNew(); w.Servers = nil },
			changes: []string{"create the virtual server TCP/80"},
		},
		"another owner's objects are not the cluster's": {
			prepare: func(w *world) { w.config.Tags[scopeOwner] = "gardener"; w.delete() },
		},
		"a first address waits for the virtual server": {
			prepare: func(w *world) { w.unpublish(); delete(w.realized, w.Servers[0].Path) },
			changes: []string{"update the virtual server TCP/80"},
		},
		"a published one does not": {prepare: func(w *world) { delete(w.realized, w.Servers[0].Path) }},
		"a virtual server in error": {
			prepare: func(w *world) { w.realized[w.Servers[0].Path] = nsx.Realization{State: nsx.Failed} },
			changes: []string{"update the virtual server TCP/80"},
		},
		"two pools of one name": {
			prepare: func(w *world) { w.makeNew(); w.clear(); w.IPPools[1].DisplayName = "Public" },
			codes:   []finding.Code{finding.LoadBalancerFailed},
		},
		"a profile that is missing": {
			prepare: func(w *world) { w.Profiles = nil },
			codes:   []finding.Code{finding.LoadBalancerFailed},
		},
		"lbServiceId on another gateway": {
			prepare: func(w *world) {
				w.Servers = nil
				w.config.ServiceID = "lb"
				w.Services[0].Gateway = "/infra/tier-1s/other"
			},
			codes: []finding.Code{finding.LoadBalancerFailed},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			c.prepare(w)
			result := w.plan()
			var changes []string
			for _, change := range result.Changes {
				changes = append(changes, serviceplan.Describe(change))
			}
			if !slices.Equal(changes, c.changes) {
				t.Errorf("changes:\n%s\nwant:\n%s", strings.Join(changes, "\n"), strings.Join(c.changes, "\n"))
			}
			var codes []finding.Code
			for _, f := range result.Findings {
				codes = append(codes, f.Code)
			}
			if !slices.Equal(codes, c.codes) {
				t.Errorf("findings %v, want %v", result.Findings, c.codes)
			}
		})
	}
}

func TestOrphans(t *testing.T) {
	w := newWorld()
	if got := w.site().Orphans([]cloud.Service{serviceplan.Spec(w.service)}); len(got) > 0 {
		t.Errorf("a Service's balancer is listed: %q", got)
	}
	w.Servers = nil
	want := []string{ServicesPath + "/lb", "cluster:kubernetes:default/web"}
	if got := w.site().Orphans(nil); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

const gateway = "/infra/tier-1s/t1"

type world struct {
	Objects
	config   *config.Balancers
	realized Realizations
	owned    Owned
	service  *v1.Service
	nodeIPs  []string
}

// object has the cluster's tags, and more in pairs.
func object(collection, id string, more ...string) nsx.Object {
	o := nsx.Object{ID: id, Path: collection + "/" + id}
	for pair := range slices.Chunk(append(more, scopeOwner, "upstream", scopeCluster, "kubernetes", scopeService, "default/web"), 2) {
		o.Tags = append(o.Tags, nsx.Tag{Scope: pair[0], Tag: pair[1]})
	}
	return o
}

func newWorld() *world {
	byName := config.Reference{Name: "fast"}
	w := &world{
		config: &config.Balancers{
			GatewayPath: gateway,
			Tags:        map[string]string{scopeOwner: "upstream"},
			Classes: map[string]config.Class{
				config.DefaultClass: {Pool: config.Reference{Name: "Public"}, TCPProfile: byName},
				"internal":          {Pool: config.Reference{ID: "private"}, TCPProfile: byName},
				"slow":              {Pool: config.Reference{ID: "public"}, TCPProfile: config.Reference{ID: ProfilesPath + "/slow"}},
			},
		},
		realized: Realizations{},
		nodeIPs:  []string{"10.0.0.1"},
		service: &v1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web", UID: "uid-1", Finalizers: []string{plan.LoadBalancerFinalizer}},
			Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, Ports: []v1.ServicePort{{Port: 80, NodePort: 30080}}},
			Status:     v1.ServiceStatus{LoadBalancer: v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{{IP: "192.0.2.1"}}}},
		},
	}
	w.IPPools = []nsx.Object{{ID: "public", DisplayName: "Public"}, {ID: "private"}}
	w.Profiles = []nsx.Object{
		{Path: ProfilesPath + "/udp", DisplayName: "fast", ResourceType: "LBFastUdpProfile"},
		{Path: ProfilesPath + "/tcp", DisplayName: "fast", ResourceType: "LBFastTcpProfile"},
	}
	w.Services = []Service{{Object: object(ServicesPath, "lb"), Gateway: gateway}}
	w.build("")
	return w
}

func (w *world) build(prefix string) {
	w.Allocations = nil
	w.allocate("public", prefix+"a", "192.0.2.1")
	w.Monitors = []Monitor{{Object: object(MonitorsPath, prefix+"m", scopePort, "TCP/80"), Port: 30080}}
	w.Pools = []Pool{{
		Object:   object(PoolsPath, prefix+"p", scopePort, "TCP/80"),
		Monitors: []string{w.Monitors[0].Path}, Members: []Member{{Address: "10.0.0.1"}},
	}}
	w.Servers = []Server{{
		Object:  object(ServersPath, prefix+"s", scopePort, "TCP/80", scopeIPPool, "public", scopeClass, config.DefaultClass),
		Address: "192.0.2.1", Ports: []string{"80"}, MemberPorts: []string{"30080"},
		Pool: w.Pools[0].Path, Profile: ProfilesPath + "/tcp", Service: w.Services[0].Path,
	}}
	w.realized[w.Servers[0].Path] = nsx.Realization{State: nsx.Realized}
}

func (w *world) madeFor(uid string) { w.build(idPrefix + uid + "_") }

func (w *world) allocate(ipPool, id, address string) {
	allocation := Allocation{Object: object(AllocationsPath(ipPool), id), IPPool: ipPool}
	w.Allocations = slices.Insert(w.Allocations, 0, allocation)
	w.realized[allocation.Path] = nsx.Realization{State: nsx.Realized, Attributes: map[string]string{attributeAddress: address}}
}

func (w *world) makeNew() {
	w.service.Finalizers = nil
	w.unpublish()
}

func (w *world) unpublish() { w.service.Status = v1.ServiceStatus{} }

func (w *world) leadElsewhere() { w.Pools[0].Members = []Member{{Address: "10.9.9.9"}} }

// remakePort keeps the allocation.
func (w *world) remakePort(uid string) {
	allocations := w.Allocations
	w.madeFor(uid)
	w.Allocations = allocations
}

func (w *world) clear() { w.Objects = Objects{IPPools: w.IPPools, Profiles: w.Profiles} }

func (w *world) delete() { w.service.DeletionTimestamp = &metav1.Time{} }

func (w *world) node() cloud.Backend {
	var node cloud.Backend
	for _, ip := range w.nodeIPs {
		node.InternalIPs = append(node.InternalIPs, netip.MustParseAddr(ip))
	}
	return node
}

func (w *world) site() *Site {
	return NewSite(Cluster{Name: "kubernetes", Balancers: w.config}, w.Objects, []cloud.Backend{w.node()}, w.owned)
}

func (w *world) plan() serviceplan.Plan {
	site, spec := w.site(), serviceplan.Spec(w.service)
	own := site.Parts(spec, w.realized)
	return serviceplan.ForService(w.service, serviceplan.Facts{
		Rules:      Rules{Config: w.config},
		Site:       site,
		Own:        own,
		Shared:     site.Shared(spec, own),
		Candidates: []serviceplan.Candidate{{Backend: w.node()}},
	})
}
