package nsxsim

import (
	"net/http"
	"net/netip"
	"testing"
	"time"
)

func TestARouteLeadsSomewhereOnceItIsRealized(t *testing.T) {
	r := newRig(t)
	wantRouteTo := func(providerID, state string) {
		t.Helper()
		r.get(entitiesOf(routeA), state)
		if got := r.Routes(); len(got) != 1 || got[0].ProviderID != providerID {
			t.Errorf("got %v, want a route to %q", got, providerID)
		}
	}
	r.setDelay(time.Hour)
	r.patch(routeA, routeBody)
	wantRouteTo("", `"results":[]`)
	r.setDelay(time.Hour)
	wantRouteTo("one", `"state":"REALIZED"`)

	r.patch(routeA, `{"network": "10.244.0.0/24", "next_hops": [{"ip_address": "10.0.0.2"}]}`)
	wantRouteTo("one", `"state":"UNREALIZED"`)
	r.SetRealization(func(string) string { return Failed })
	r.setDelay(time.Hour)
	wantRouteTo("one", "PolicyAlarmResource")
	r.SetRealization(nil)
	wantRouteTo("two", `"state":"REALIZED"`)

	r.want(http.StatusOK, "", "DELETE", routeA, "")
	r.want(http.StatusBadRequest, "500045", "PATCH", routeA, routeBody)
	r.setDelay(0)
	r.patch(routeA, routeBody)
	wantRouteTo("one", `"state":"REALIZED"`)
}

func TestAllocations(t *testing.T) {
	r := newRig(t)
	r.AddIPPool(DefaultPoolID, DefaultPoolName, netip.MustParsePrefix("198.18.0.0/31"))
	for _, c := range []struct{ id, body, realized string }{
		{"any", `{}`, `"values":["198.18.0.1"]`},
		{"any", `{"allocation_ip": "198.18.0.0"}`, `"values":["198.18.0.1"]`},
		{"taken", `{"allocation_ip": "198.18.0.1"}`, "already allocated"},
		{"outside", `{"allocation_ip": "198.18.0.2"}`, "does not belong"},
		{"chosen", `{"allocation_ip": "198.18.0.0"}`, `"values":["198.18.0.0"]`},
		{"late", `{}`, "exhausted"},
	} {
		r.patch(allocationsA+"/"+c.id, c.body)
		r.get(entitiesOf(allocationsA+"/"+c.id), c.realized)
	}
	if shown := r.Get(allocationsA + "/any")["allocation_ip"]; shown != nil {
		t.Errorf("the allocation itself shows %v", shown)
	}
	r.SetFillsAllocationIP(true)
	r.get(allocationsA+"/any", `"allocation_ip":"198.18.0.1"`)
	must(t, r.Delete(allocationsA+"/chosen"))
	r.patch(allocationsA+"/next", `{}`)
	r.get(allocationsA+"/next", `"allocation_ip":"198.18.0.0"`)
}
