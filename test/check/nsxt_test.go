package check_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/nsxsim"
	"berth.internal/berth/internal/lab/sim/vcsim"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

func newNSXRig(t *testing.T, cluster *testbed.Cluster) *rig {
	cloud := bedtest.Cloud(t, func(o sim.Options) (sim.Cloud, error) {
		o.NSX = true
		return vcsim.Start(o)
	})
	return &rig{T: t, cluster: cluster, cloud: cloud, berth: bedtest.Berth(t, cluster, "vsphere", cloud)}
}

// checksNSX follows an operator from the printed role to two logins that are refused at once.
func (r *rig) checksNSX() {
	bedtest.Add(r.T, r.cloud, sim.NumberedMachine(0))
	policy := r.policy("--print-policy", withRoutes)
	bedtest.Check(r.T, r.cloud.Restrict([]byte(policy)))
	r.run(0, withRoutes, "--strict")

	withoutRoutes := r.policy("--print-policy")
	bedtest.Check(r.T, r.cloud.Restrict([]byte(withoutRoutes)))
	r.wantText(r.run(1, withRoutes).Stdout, "denied policy_t1:crud", "allowed policy_lb:crud", "1 denied")
	if alone := r.policy("--print-policy", "--controllers=*,-service"); strings.Contains(alone, "policy_") {
		r.Errorf("with neither routes nor load balancers, the policy is %s", alone)
	}

	r.cloud.Faults().Inject(sim.Rule{Fault: sim.Deny})
	if got := r.report(1, withRoutes); len(got.Findings) != 2 {
		r.Errorf("want a finding each for vCenter and NSX: %+v", got.Findings)
	}
	r.cloud.Faults().Clear()
	text := r.run(1, withRoutes, "--report").Stdout
	var record struct{ Calls []struct{ Operation string } }
	bedtest.Check(r.T, json.Unmarshal([]byte(text), &record))
	if !slices.Contains(record.Calls, struct{ Operation string }{"GetEffectivePermissions"}) {
		r.Errorf("NSX's calls are not recorded: %+v", record.Calls)
	}
	for _, private := range []string{"127.0.0.1", nsxsim.Password, nsxsim.GatewayID, nsxsim.DefaultPoolID} {
		if strings.Contains(text, private) {
			r.Errorf("the record has %q", private)
		}
	}
}
