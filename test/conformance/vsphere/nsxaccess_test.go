package vsphere_test

import (
	"maps"
	"strings"
	"testing"

	"berth.internal/berth/internal/check"
	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere"
	"berth.internal/berth/internal/lab/conformance"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/nsxsim"
	"berth.internal/berth/internal/lab/sim/vcsim"
	"berth.internal/berth/internal/lab/testbed/bedtest"
	"berth.internal/berth/internal/plan"
)

// checkWithNSX returns what is not allowed, by permission, and whether vCenter and NSX each had a result.
func checkWithNSX(t *testing.T, text string) (others map[string]check.Line, answered map[string]bool, err error) {
	config, err := vsphere.Driver.Load(cloud.Source{Name: "config", Data: []byte(text)}, cloud.Options{ClusterName: sim.ClusterName, Routes: true})
	bedtest.Check(t, err)
	grants := check.Grants(config, plan.Policy{Routes: true, Balancers: true}, cloud.Optional)
	part, err := check.Cloud(t.Context(), conformance.Connect(t, vsphere.Driver, text).Tester, grants)
	others, answered = map[string]check.Line{}, map[string]bool{}
	for _, line := range part.Permissions {
		service, _, _ := strings.Cut(line.Place, " ")
		answered[service] = answered[service] || line.Result != cloud.Unchecked
		if service == "NSX" && line.Result != cloud.Allowed && !line.Optional {
			others[line.Name] = line
		}
	}
	return others, answered, err
}

func startToCheck(t *testing.T) *vcsim.WithNSX {
	return bedtest.Cloud(t, func(o sim.Options) (sim.Cloud, error) {
		o.NSX = true
		return vcsim.Start(o)
	}).(*vcsim.WithNSX)
}

func TestWhatAUserMayDoInNSX(t *testing.T) {
	const role = `{"features": [{"feature": "policy_t1", "permission": "crud"}, {"feature": "policy_lb", "permission": "crud"},
		{"feature": "policy_ipam", "permission": "crud"}, {"feature": "infra_admin", "permission": "read"}]}`
	v := startToCheck(t)
	bedtest.Check(t, v.NSX.Put("/infra/lb-app-profiles/twin-1", map[string]any{"resource_type": "LBFastUdpProfile", "display_name": "twin"}))
	bedtest.Check(t, v.NSX.Put("/infra/lb-app-profiles/twin-2", map[string]any{"resource_type": "LBFastUdpProfile", "display_name": "twin"}))
	// denied holds a part of the reason for each permission.
	type denied = map[string]string
	for name, c := range map[string]struct {
		// old is replaced in both the role and the config.
		old, new string
		want     denied
	}{
		"the least role":               {},
		"routes that may only be read": {`policy_t1", "permission": "crud`, `policy_t1", "permission": "read`, denied{"policy_t1:crud": "may only read"}},
		"no addresses": {`policy_ipam", "permission": "crud`, `policy_ipam", "permission": "none`,
			denied{"policy_ipam:read": "denied", "policy_ipam:crud": "denied"}},
		"no realised state":         {`"read"`, `"none"`, denied{"infra_admin:read": "denied"}},
		"no routes' gateway":        {"routerPath: " + nsxsim.GatewayPath, "routerPath: gone", denied{"policy_t1:read": "tier-1s/gone"}},
		"no balancers' gateway":     {"GatewayPath: " + nsxsim.GatewayPath, "GatewayPath: /infra/tier-1s/gone", denied{"policy_lb:read": "tier-1s/gone"}},
		"no service":                {"size: ", "lbServiceId: gone\n  size: ", denied{"policy_lb:read": "no load balancer service"}},
		"a class with no pool":      {nsxsim.InternalPoolName, "gone", denied{"policy_ipam:read": "no IP pool named"}},
		"a pool by its ID":          {"ipPoolName: " + nsxsim.DefaultPoolName, "ipPoolId: " + nsxsim.DefaultPoolID, nil},
		"a profile of another type": {nsxsim.TCPProfile, nsxsim.UDPProfile, denied{"policy_lb:read": "no LBFastTcpProfile named"}},
		"two profiles of one name":  {nsxsim.UDPProfile, "twin", denied{"policy_lb:read": "more than one"}},
		"no profile at a path":      {"tcpAppProfileName: ", "tcpAppProfilePath: /infra/lb-app-profiles/no-", denied{"policy_lb:read": "no application profile"}},
	} {
		t.Run(name, func(t *testing.T) {
			bedtest.Check(t, v.NSX.Restrict([]byte(strings.Replace(role, c.old, c.new, 1))))
			got, _, err := checkWithNSX(t, strings.Replace(string(v.Config()), c.old, c.new, 1))
			bedtest.Check(t, err)
			isAsWanted := func(line check.Line, reason string) bool {
				return line.Result == cloud.Denied && strings.Contains(line.Reason, reason)
			}
			if !maps.EqualFunc(got, c.want, isAsWanted) {
				t.Errorf("got %+v", got)
			}
		})
	}

	t.Run("an NSX that will not say", func(t *testing.T) {
		bedtest.Check(t, v.NSX.Restrict([]byte(role)))
		v.Faults().Inject(sim.Rule{Fault: sim.Forbid, Match: func(c sim.Call) bool { return strings.Contains(c.Op, "permissions") }})
		got, _, err := checkWithNSX(t, string(v.Config()))
		bedtest.Check(t, err)
		for _, name := range []string{"policy_t1:crud", "policy_lb:crud", "policy_ipam:crud"} {
			if line, isListed := got[name]; !isListed || line.Result != cloud.Unchecked || len(got) != 3 {
				t.Errorf("%s in %+v", name, got)
			}
		}
	})
	if n := v.Faults().Count(func(c sim.Call) bool { return c.Write }); n > 0 {
		t.Errorf("the tests wrote: %v", v.Faults().Calls())
	}
}

func TestNeitherVCenterNorNSXHidesTheOther(t *testing.T) {
	v := startToCheck(t)
	for failing, password := range map[string]string{"vCenter": vcsim.Password, "NSX": nsxsim.Password} {
		_, answered, err := checkWithNSX(t, strings.Replace(string(v.Config()), password, "wrong", 1))
		want := map[string]bool{"vCenter": true, "NSX": true}
		want[failing] = false
		if err == nil || !strings.Contains(err.Error(), failing) || !maps.Equal(answered, want) {
			t.Errorf("with a wrong password for %s: %v, and results from %v", failing, err, answered)
		}
	}
}
