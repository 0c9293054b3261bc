package model

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/finding"
)

func TestNamesAndDescriptionsAreUpstreams(t *testing.T) {
	const (
		s = `{"kubernetes.io/service-name":"shop/web"}`
		f = `{"kubernetes.io/service-name":"shop/web", "kubernetes.io/service-ip":"203.0.113.7"}`
	)
	for name, c := range map[string]struct {
		options []option
		want    map[string]string
	}{
		"external": {nil, map[string]string{
			"forwarding rule N": s, "target pool N": s, "firewall k8s-fw-N": f,
			"HTTP health check k8s-c1-node": `{"kubernetes.io/service-name":"k8s-c1-node"}`,
			"firewall k8s-c1-node-http-hc":  `{"kubernetes.io/cluster-id":"c1"}`,
		}},
		"external, local and denying": {[]option{local, denying}, map[string]string{
			"forwarding rule N": s, "target pool N": s, "firewall k8s-fw-N": f, "firewall k8s-fw-N-deny": f,
			"HTTP health check N": `{"kubernetes.io/service-name":"` + n + `"}`, "firewall k8s-N-http-hc": f,
		}},
		"internal and sharing": {[]option{internal, sticky, annotated(AnnotationOldShare, "true")}, map[string]string{
			"forwarding rule N": s, "backend service k8s-c1-internal-tcp-nmv1-1668fd70f588116e": "", "firewall k8s-fw-N": f,
			"health check k8s-c1-node": "", "firewall k8s-c1-node-hc": "", "instance group r-1-a/k8s-ig--c1": "",
		}},
		"internal and local, which cannot share": {[]option{internal, local, annotated(AnnotationShare, "true")}, map[string]string{
			"forwarding rule N": s, "backend service N": s, "firewall k8s-fw-N": f,
			"health check N": s, "firewall N-hc": "", "instance group r-1-a/k8s-ig--c1": "",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(c.options...)
			w.serve()
			for key, part := range w.there {
				want, isWanted := c.want[strings.ReplaceAll(key.String(), n, "N")]
				if got := part.Fields[FieldDescription]; !isWanted || got != want {
					t.Errorf("there is the %s, with the description %s", key, got)
				}
				if !part.Shared && !slices.Contains(NamesOf(w.service).Keys(), key) {
					t.Errorf("a cleanup would miss the %s", key)
				}
			}
			if len(w.there) != len(c.want) || len(w.differences()) > 0 {
				t.Errorf("there are %d parts, and still to do is %q", len(w.there), w.differences())
			}
		})
	}
}

func denying(w *world)   { w.config.Options.L4.DenyFirewall = true }
func sharedVPC(w *world) { w.network = "host" }

func TestWhatAnEditChanges(t *testing.T) {
	const traffic, probes = "k8s-fw-" + n, "k8s-c1-node-http-hc"
	joins := func(backend cloud.Backend) option { return func(w *world) { w.members = append(w.members, backend) } }
	reserved := edited(KindAddress, "users", FieldAddress, givenIP, FieldScheme, External, FieldTier, Premium)
	for name, c := range map[string]struct {
		before, edit []option
		want         []string
	}{
		// What upstream accepts is adopted.
		"larger timings":             {edit: []option{edited(KindLegacyCheck, "k8s-c1-node", FieldInterval, "30")}},
		"an ancient pool":            {edit: []option{sticky, edited(KindPool, n, FieldAffinity, "", FieldCheck, "")}},
		"a check under an older ID":  {edit: []option{edited(KindPool, n, FieldCheck, "k8s-c0-node")}},
		"another tier, unasked":      {edit: []option{edited(KindRule, n, FieldTier, Standard)}},
		"another Service's address":  {edit: []option{edited(KindFirewall, probes, FieldDestinations, "192.0.2.1")}},
		"other tags that reach all":  {edit: []option{edited(KindFirewall, traffic, FieldTags, "node,old")}},
		"an internal one's priority": {[]option{internal}, []option{edited(KindFirewall, traffic, FieldPriority, "5")}, nil},
		"a subnet under the number":  {[]option{internal}, []option{edited(KindRule, n, FieldSubnet, "projects/1/regions/r-1/subnetworks/main")}, nil},
		"no Node is left":            {[]option{internal, noTags}, []option{func(w *world) { w.members = nil }}, nil},

		"smaller timings":         {nil, []option{edited(KindLegacyCheck, "k8s-c1-node", FieldInterval, "2")}, []string{"~ HTTP health check k8s-c1-node: interval"}},
		"a port within the range": {[]option{ports("TCP", 80, 90)}, []option{ports("TCP", 80, 85, 90)}, []string{"~ firewall k8s-fw-N: allowed"}},
		"source ranges": {
			nil, []option{func(w *world) { w.service.Sources = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")} }},
			[]string{"~ firewall k8s-fw-N: source ranges"},
		},
		"the protocol":         {nil, []option{ports("UDP", 80)}, []string{"! forwarding rule N: protocol", "+ reserved address N", "~ firewall k8s-fw-N: allowed"}},
		"a reserved address":   {nil, []option{reserved, ports("TCP", 81)}, []string{"! forwarding rule N: ports", "~ firewall k8s-fw-N: allowed"}},
		"external affinity":    {nil, []option{sticky}, []string{"! target pool N: session affinity", "+ reserved address N"}},
		"internal affinity":    {[]option{internal}, []option{sticky}, []string{"~ backend service N: session affinity"}},
		"a hold of another IP": {nil, []option{sticky, edited(KindAddress, n, FieldAddress, "192.0.2.1")}, []string{"! target pool N: session affinity", "~ reserved address N: address"}},
		"a hold and no rule": {
			nil, []option{removed(KindRule, n), edited(KindAddress, n, FieldAddress, givenIP, FieldScheme, External)}, []string{"+ forwarding rule N"},
		},
		"a reservation and no rule": {nil, []option{removed(KindRule, n), reserved}, []string{"+ forwarding rule N"}},
		"a Node with a new tag": {
			[]option{noTags}, []option{joins(node("r-1-a", "gpu-1", "gpu"))},
			[]string{"~ firewall k8s-c1-node-http-hc: target tags", "~ firewall k8s-fw-N: target tags"},
		},
		"a new zone": {
			[]option{internal}, []option{joins(node("r-1-b", "node-2"))},
			[]string{"+ instance group r-1-b/k8s-ig--c1", "~ backend service N: instance groups"},
		},
		"groups that something else manages": {
			[]option{internal},
			[]option{
				func(w *world) { w.config.Balancers.SkipsGroups = true }, joins(node("r-1-b", "node-2")),
				edited(KindGroup, "r-1-a/k8s-ig--c1-2"),
			},
			[]string{"~ backend service N: instance groups"},
		},
		"the deny firewall waits for an administrator": {
			[]option{sharedVPC}, []option{denying}, []string{"~ firewall k8s-c1-node-http-hc: priority", "~ firewall k8s-fw-N: priority"},
		},
		"priorities wait for the deny firewall to go": {
			[]option{denying}, []option{func(w *world) { w.config.Options.L4 = cloud.L4Options{DenyCleanup: true} }}, nil,
		},
		"another Service's address, for a pool that gives up its own check": {
			nil, []option{edited(KindLegacyCheck, n), edited(KindFirewall, probes, FieldDestinations, "192.0.2.1")},
			[]string{"~ firewall k8s-c1-node-http-hc: destination ranges"},
		},
		"a priority that a pool out of sight may need": {
			nil, []option{func(w *world) { w.unlisted = KindPool }, edited(KindFirewall, probes, FieldPriority, overDenyPriority)}, nil,
		},
		"other probe ranges": {
			nil, []option{func(w *world) {
				w.config.Options.L4.ProbeRanges = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
			}},
			[]string{"~ firewall k8s-c1-node-http-hc: source ranges"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(c.before...)
			w.serve()
			w.change(c.edit...)
			wantObjection(t, w.want().Objections, "", "")
			if got := w.differences(); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestNodeTagsThatSelectNoNodeCloseNoFirewall(t *testing.T) {
	for _, scheme := range []string{"External", "Internal"} {
		w := newWorld(annotated(AnnotationType, scheme))
		w.serve()
		w.config.NodeTags = []string{"typo"}
		wanted := w.want()
		wantObjection(t, wanted.Objections, finding.BackendSkipped, "node-1 has none of the node-tags (typo)")
		for _, part := range wanted.Parts {
			if got := Setting(part, FieldTags); part.Key.Kind == KindFirewall && got != "nodes" {
				t.Errorf("%s: the %s would get the tags %q", scheme, part.Key, got)
			}
		}
	}
}

func TestARuleMovesOnlyToASubnetThatIsKnownToExist(t *testing.T) {
	w := newWorld(internal)
	w.unlisted = "subnet"
	w.serve()
	wantObjection(t, w.want().Objections, "", "")
	w.change(annotated(AnnotationSubnet, "other"))
	wantObjection(t, w.want().Objections, finding.AnnotationInvalid, "may not list the subnets")
}

func TestWhichEditsWiden(t *testing.T) {
	from := func(cidr string) option {
		return func(w *world) { w.service.Sources = []netip.Prefix{netip.MustParsePrefix(cidr)} }
	}
	for name, c := range map[string]struct {
		edit option
		want bool
	}{
		"fewer ports":    {ports("TCP", 81), false},
		"another port":   {ports("TCP", 80, 82), true},
		"other protocol": {ports("UDP", 80), true},
		"fewer sources":  {from("192.0.2.0/25"), false},
		"more sources":   {from("192.0.2.0/23"), true},
	} {
		w := newWorld(ports("TCP", 80, 81), from("192.0.2.0/24"))
		w.serve()
		w.change(c.edit)
		if got := index(w.want().Parts)[Key(KindFirewall, "k8s-fw-"+n)].Widens; got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestACheckKeepsItsPortOpenUntilItHasMoved(t *testing.T) {
	for name, c := range map[string]struct {
		asked                 int32
		probed, allowed, want string
	}{
		"before the firewall's write": {32000, "31000", "tcp:31000", "tcp:31000,tcp:32000"},
		"before the check's write":    {32000, "31000", "tcp:31000,tcp:32000", "tcp:31000,tcp:32000"},
		"after the check's write":     {32000, "32000", "tcp:31000,tcp:32000", "tcp:32000"},
		"two ports in one range":      {31001, "31000", "tcp:31000-31001", "tcp:31000-31001"},
		"a port that is closed":       {31000, "22", "tcp:31000", "tcp:31000"},
	} {
		w := newWorld(internal, local)
		w.serve()
		w.service.HealthPort = c.asked
		w.change(edited(KindCheck, n, FieldPorts, c.probed), edited(KindFirewall, n+"-hc", FieldAllowed, c.allowed))
		if got := index(w.want().Parts)[Key(KindFirewall, n+"-hc")].Fields[FieldAllowed]; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhatOnlyTheCloudShows(t *testing.T) {
	const ip = "192.0.2.1"
	reserved := edited(KindAddress, "users", FieldAddress, ip, FieldScheme, External, FieldTier, Premium)
	rival := func(ports string) option {
		return edited(KindRule, "theirs", FieldAddress, ip, FieldProtocol, "TCP", FieldPorts, ports)
	}
	onInstance := func(w *world) { w.there[Key(KindAddress, "users")].Args[ArgUsers] = "projects/p/zones/z/instances/vm" }
	for name, c := range map[string]struct {
		options []option
		code    finding.Code
		words   string
	}{
		"a shared address":      {options: []option{pinned(ip), reserved, rival("81-90")}},
		"a port that is taken":  {[]option{pinned(ip), reserved, rival("1-90")}, finding.AnnotationInvalid, "forwarding rule theirs"},
		"an instance's address": {[]option{pinned(ip), reserved, onInstance}, finding.AnnotationInvalid, "instances/vm"},
		"the other scheme":      {[]option{pinned(ip), reserved, internal}, finding.AnnotationInvalid, "an external address"},
		"the other tier":        {[]option{pinned(ip), reserved, annotated(AnnotationTier, "Standard")}, finding.AnnotationInvalid, "tier PREMIUM"},
		"a missing subnet":      {[]option{internal, func(w *world) { w.config.Balancers.Subnet = "gone" }}, finding.LoadBalancerFailed, "main, other"},
		"no Node and no tags":   {[]option{noTags, func(w *world) { w.members = nil }}, finding.LoadBalancerNoBackends, "node-tags"},
		"capitals on an internal one from before finalizers": {
			[]option{annotated(AnnotationType, "INTERNAL"), edited(KindRule, n, FieldScheme, Internal)}, finding.AnnotationInvalid, "INTERNAL",
		},
	} {
		t.Run(name, func(t *testing.T) { wantObjection(t, newWorld(c.options...).want().Objections, c.code, c.words) })
	}
}

func TestASharedPartGoesWithItsLastUser(t *testing.T) {
	theirs := func(w *world) {
		pool := NewPart(Key(KindPool, "theirs"), nil)
		pool.Uses = []cloud.PartKey{Key(KindLegacyCheck, "k8s-c1-node")}
		w.there[pool.Key] = pool
	}
	for name, c := range map[string]struct {
		options []option
		hasPool bool
		want    cloud.Tenure
	}{
		"still using it":               {[]option{theirs}, true, cloud.Own},
		"another uses it":              {[]option{theirs}, false, cloud.Borrowed},
		"the survey shows its old use": {nil, false, cloud.Leftover},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			w.serve()
			w.change(c.options...)
			var own []cloud.Part
			if c.hasPool {
				own = append(own, w.there[Key(KindPool, n)])
			}
			shared := index(w.site().Shared(w.service, own))
			for _, key := range []cloud.PartKey{Key(KindLegacyCheck, "k8s-c1-node"), Key(KindFirewall, "k8s-c1-node-http-hc")} {
				if !shared.has(key) || shared[key].Tenure != c.want {
					t.Errorf("the %s is %+v, want the tenure %v", key, shared[key], c.want)
				}
			}
		})
	}
}

func TestIngressGCEKeepsTheGroupsOfItsServices(t *testing.T) {
	group := Key(KindGroup, "r-1-a/k8s-ig--c1")
	for finalizer, want := range map[string]cloud.Tenure{finalizerSubsetting: cloud.Borrowed, FinalizerInternal: cloud.Leftover} {
		w := newWorld(internal, finalized(finalizer), edited(KindGroup, group.Name))
		if got := index(w.site().Shared(w.service, nil))[group].Tenure; got != want {
			t.Errorf("with %s the tenure is %v, want %v", finalizer, got, want)
		}
	}
}

func TestAUsersReservationUnderTheHoldsName(t *testing.T) {
	for ip, code := range map[string]finding.Code{givenIP: "", "192.0.2.1": finding.LoadBalancerFailed} {
		w := newWorld()
		w.serve()
		w.change(ports("TCP", 81), edited(KindAddress, n, FieldAddress, ip, FieldScheme, External))
		site := w.site()
		have := site.Own(w.service, site.surveyed(w.service))
		wantObjection(t, site.Want(w.service, w.members, have).Objections, code, "cannot hold "+givenIP)
	}
}

func TestAnUnusableIDNamesNoGroup(t *testing.T) {
	w := newWorld(internal)
	w.serve()
	site := w.site()
	site.ID = StoredID(nil)
	for _, part := range site.Follow(w.service, w.members, nil) {
		if existing, exists := w.there[part.Key]; part.Key != configMapKey && (!exists || len(Differing(part, existing)) > 0) {
			t.Errorf("the %s would be written", part.Key)
		}
	}
}

func TestOrphans(t *testing.T) {
	w := newWorld()
	w.serve()
	w.change(edited(KindPool, "a"+strings.Repeat("f", 31), FieldDescription, describe("another/cluster")))
	if got := w.site().Orphans([]cloud.Service{w.service}); len(got) > 0 {
		t.Errorf("beside its Service, got %q", got)
	}
	if got := w.site().Orphans(nil); !slices.Equal(got, []string{n}) {
		t.Errorf("without its Service, got %q", got)
	}
	w.change(removed(KindRule, n), removed(KindPool, n), removed(KindLegacyCheck, "k8s-c1-node"))
	if got := w.site().Orphans(nil); !slices.Equal(got, []string{"firewall k8s-c1-node-http-hc"}) {
		t.Errorf("with only the shared firewall, got %q", got)
	}
}

func TestPlace(t *testing.T) {
	labelled := node("r-1-a", "n")
	labelled.Labels = map[string]string{subnetLabel: "other"}
	oneZone := func(w *world) { w.config.Balancers.AllZones = false }
	for name, c := range map[string]struct {
		options             []option
		backend             cloud.Backend
		id                  string
		isUnfit, unselected bool
	}{
		"with no instance yet":          {nil, cloud.Backend{ProviderID: "gce://p/r-1-b/n.example"}, "r-1-b/n", false, false},
		"in another region":             {nil, node("r-2-a", "n"), "", true, false},
		"another zone's, for a pool":    {[]option{oneZone}, node("r-1-b", "n"), "r-1-b/n", true, false},
		"another zone's, for a group":   {[]option{oneZone, internal}, node("r-1-b", "n"), "r-1-b/n", false, false},
		"another subnet's, for a pool":  {nil, labelled, "r-1-a/n", false, false},
		"another subnet's, for a group": {[]option{internal}, labelled, "r-1-a/n", false, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(c.options...)
			got := w.site().Place(w.service, c.backend)
			if got.ID != c.id || (got.Unfit != nil) != c.isUnfit || got.Unselected != c.unselected {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestTheCommandKeepsTextAsText(t *testing.T) {
	firewall := NewPart(Key(KindFirewall, "fw"), map[string]string{
		FieldDenied: All, FieldSources: everywhere, FieldDescription: `it's "$(x)"`,
	})
	old := NewPart(firewall.Key, map[string]string{FieldDestinations: givenIP, FieldTags: "kept"})
	got := newWorld(sharedVPC).site().Command(cloud.Change{Action: cloud.Update, Part: firewall, Old: old})
	const want = `gcloud compute firewall-rules update fw --project=host --rules=all --source-ranges=0.0.0.0/0 ` +
		`--destination-ranges='' --description='it'\''s "$(x)"'`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestPortsCompareHoweverTheyAreWritten(t *testing.T) {
	got := Admitted("TCP", []string{"443", "81", "80", "82-90", "85", "9"})
	if want := []string{"tcp:9", "tcp:80-90", "tcp:443"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
