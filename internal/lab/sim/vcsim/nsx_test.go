package vcsim

import (
	"net/netip"
	"testing"

	"berth.internal/berth/internal/lab/sim"
)

func TestNSXSeesTheMachinesAsTheyAre(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cloud, err := Start(sim.Options{NSX: true})
	must(err)
	defer cloud.Close()
	router := cloud.(sim.Router)
	id, err := cloud.Add(sim.NumberedMachine(0))
	must(err)
	route := sim.RouteSpec{CIDR: netip.MustParsePrefix("fd00:244::/64"), To: id, NodeUID: "uid"}
	wantRouteTo := func(when, providerID string) {
		t.Helper()
		want := sim.Route{Name: "uid_fd00:244::_64", CIDR: route.CIDR, ProviderID: providerID}
		if got := router.Routes(); len(got) != 1 || got[0] != want {
			t.Errorf("%s: got %v, want %v", when, got, want)
		}
	}

	must(router.PutRoute(route))
	wantRouteTo("at first", id.ProviderID)
	must(cloud.Readdress(id, sim.NumberedMachine(1)))
	wantRouteTo("with a new address that vCenter does not know yet", "")
	must(router.PutRoute(route))
	must(cloud.SetState(id, sim.Stopped))
	wantRouteTo("repaired, and stopped", id.ProviderID)
	must(cloud.SetState(id, sim.Terminated))
	wantRouteTo("deleted", "")
}
