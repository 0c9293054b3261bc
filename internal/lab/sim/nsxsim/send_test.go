package nsxsim

import (
	"maps"
	"net/netip"
	"strings"
	"testing"

	"berth.internal/berth/internal/lab/sim"
)

var packet = sim.Packet{From: netip.MustParseAddr("192.0.2.1"), To: "198.18.0.1", Protocol: "TCP", Port: 80}

func TestSend(t *testing.T) {
	patch := func(at, body string) func(*rig) { return func(r *rig) { r.patch(at, body) } }
	silence := func(silent int32) func(*rig) {
		return func(r *rig) {
			r.SetAnswering(func(id string, port int32) bool { return id != "one" || port != silent })
		}
	}
	hold := func(held string) func(*rig) {
		return func(r *rig) {
			r.SetRealization(func(at string) string { return map[string]string{held: Unrealized}[at] })
		}
	}
	for name, c := range map[string]struct {
		change   func(*rig)
		members  string
		nodePort int32
	}{
		"all is well":            {func(*rig) {}, "one two", 30080},
		"a monitor fails":        {silence(30081), "two", 30080},
		"a node port is closed":  {silence(30080), "two", 30080},
		"a member is disabled":   {patch(poolA, `{"members": [{"ip_address": "10.0.0.1", "admin_state": "DISABLED"}, {"ip_address": "10.0.0.2"}]}`), "two", 30080},
		"a member is a backup":   {patch(poolA, `{"members": [{"ip_address": "10.0.0.1", "backup_member": true}, {"ip_address": "10.0.0.2"}]}`), "two", 30080},
		"a member has a port":    {patch(poolA, `{"members": [{"ip_address": "10.0.0.1", "port": "81"}]}`), "one", 81},
		"a member is no machine": {patch(poolA, `{"members": [{"ip_address": "10.0.0.3"}]}`), "", 0},
		"no member port":         {patch(serverA, serverBody(`, "default_pool_member_ports": []`)), "one two", 80},
		"another protocol":       {patch(serverA, serverBody(`, "application_profile_path": "`+profiles+"/"+UDPProfile+`"`)), "", 0},
		"the server is off":      {patch(serverA, serverBody(`, "enabled": false`)), "", 0},
		"the service is off":     {patch(serviceA, `{"enabled": false, "connectivity_path": "`+GatewayPath+`"}`), "", 0},
		"no gateway":             {patch(serviceA, `{}`), "", 0},
		"the server is held":     {hold(serverA), "", 0},
		"the pool is held":       {hold(poolA), "", 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.addBalancer()
			c.change(r)
			d := r.Send(packet)
			if strings.Join(d.Members, " ") != c.members || d.NodePort != c.nodePort || (d.Stopped == "") == (c.members == "") {
				t.Errorf("got %+v, want %q on port %d", d, c.members, c.nodePort)
			}
		})
	}
}

func TestPoolStatus(t *testing.T) {
	r := newRig(t)
	r.addBalancer()
	r.SetAnswering(func(id string, _ int32) bool { return id == "two" })
	for _, words := range []string{`"ip_address":"10.0.0.1","status":"DOWN"`, `"ip_address":"10.0.0.2","status":"UP"`, "PARTIALLY_UP"} {
		r.get(serviceA+"/lb-pools/a/detailed-status", words)
	}
}

func TestResourcesAreNamedByTheirTags(t *testing.T) {
	r := newRig(t)
	if got := r.BalancerResources(); len(got) > 0 {
		t.Errorf("a new manager has %v", got)
	}
	r.addBalancer()
	must(t, r.Put(allocationsA+"/b", object{"tags": r.Get(allocationsA + "/a")["tags"]}))
	got := r.BalancerResources()
	for key, want := range map[string]string{
		"virtual server default/web: ip_address": "<IP of default/web>",
		"virtual server default/web: pool_path":  "default/web",
		"pool default/web: members":              "{ip_address=10.0.0.1}, {ip_address=10.0.0.2}",
		"allocation default/web (2): tags":       "cluster=kubernetes, service=default/web",
	} {
		if got[key] != want {
			t.Errorf("%s is %q, want %q", key, got[key], want)
		}
	}
}

func TestAnImportRestoresAnExport(t *testing.T) {
	from, to := newRig(t), newRig(t)
	from.addBalancer()
	to.patch(pools+"/b", `{}`)
	data, err := from.ExportBalancers()
	must(t, err)
	must(t, to.ImportBalancers(data))
	if got, want := to.BalancerResources(), from.BalancerResources(); !maps.Equal(got, want) || len(to.Send(packet).Members) != 2 {
		t.Errorf("got %v and %+v\nwant %v", got, to.Send(packet), want)
	}
	to.patch(allocationsA+"/b", `{}`)
	to.get(entitiesOf(allocationsA+"/b"), "198.18.0.2")
}
