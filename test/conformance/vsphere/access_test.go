package vsphere_test

import (
	"strings"
	"testing"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
	"berth.internal/berth/internal/cloud/vsphere/session"
	"berth.internal/berth/internal/lab/conformance"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/vcsim"
)

func TestEveryOperationHasAGrant(t *testing.T) {
	conformance.Granted(t, vsphere.Driver, session.Operations)
	conformance.Granted(t, vsphere.Driver, nsx.Operations)
	for _, operation := range session.Operations {
		if operation.Writes {
			t.Errorf("%s writes, but berth asks only for the Read-only role", operation.Name)
		}
	}
}

func TestWhatAUserMayRead(t *testing.T) {
	for name, c := range map[string]struct {
		fault    sim.Fault
		old, new string
		on       string
		want     cloud.Decision
	}{
		"VMs":                  {on: session.OnVMs, want: cloud.Allowed},
		"no VM is shown":       {fault: sim.WrongAccount, on: session.OnVMs, want: cloud.Unchecked},
		"a hidden datacenter":  {old: "DC0", new: "DC9", on: session.OnVMs, want: cloud.Denied},
		"a hidden category":    {old: vcsim.ZoneCategory, new: "hidden", on: session.OnTags, want: cloud.Denied},
		"every read is denied": {fault: sim.Forbid, on: session.OnRoot, want: cloud.Denied},
	} {
		t.Run(name, func(t *testing.T) {
			v, _ := start(t, 2)
			v.Faults().Inject(sim.Rule{Fault: c.fault, Match: func(call sim.Call) bool { return !call.Auth }})
			config := strings.Replace(string(v.Config()), c.old, c.new, 1)
			got := map[string]cloud.Verdict{}
			for permission, verdict := range conformance.Verdicts(t, vsphere.Driver, config, cloud.Optional) {
				got[permission.On] = verdict
			}
			if verdict, isTested := got[c.on]; !isTested || verdict.Result != c.want {
				t.Errorf("got %+v", got)
			}
		})
	}
}
