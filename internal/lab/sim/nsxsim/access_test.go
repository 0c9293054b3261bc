package nsxsim

import (
	"crypto/tls"
	"encoding/json"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"berth.internal/berth/internal/lab/sim"
)

func TestPasswords(t *testing.T) {
	r := newRig(t)
	logIn := func(scheme, user, password string) {
		(&http.Request{Header: r.header}).SetBasicAuth(user, password)
		r.header.Set("Authorization", strings.Replace(r.header.Get("Authorization"), "Basic", scheme, 1))
	}
	wantRefused := func() {
		t.Helper()
		r.want(http.StatusForbidden, `"error_code":403`, "GET", pools, "")
	}
	logIn("Basic", RemoteUser, Password)
	wantRefused()
	logIn("Remote", RemoteUser, Password)
	r.get(pools, "")
	r.SetPassword("new")
	wantRefused()
	logIn("Basic", User, "new")
	r.get(pools, "")
	r.header.Del("Authorization")
	wantRefused()
}

func TestCertificates(t *testing.T) {
	r := newRig(t)
	r.header.Del("Authorization")
	known, err := tls.X509KeyPair(r.ClientCertificate())
	must(t, err)
	r.connect(known)
	r.get(pools, "")
	namesake, err := sim.SelfSigned(known.Leaf.Subject.CommonName)
	must(t, err)
	r.connect(namesake)
	r.want(http.StatusInternalServerError, `"error_code":99`, "GET", pools, "")
}

func TestTokens(t *testing.T) {
	r := newRig(t)
	r.header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	if status, _ := r.send("POST", TokenPath, "refresh_token=wrong"); status != http.StatusBadRequest {
		t.Errorf("a wrong refresh token gets %d", status)
	}
	_, reply := r.send("POST", TokenPath, "refresh_token="+RefreshToken)
	token, err := decode([]byte(reply))
	must(t, err)
	r.header.Set("csp-auth-token", text(token, "access_token"))
	r.get(pools, "")
	r.ExpireTokens()
	r.want(http.StatusUnauthorized, "", "GET", pools, "")
}

func TestARoleLimitsTheCaller(t *testing.T) {
	r := newRig(t)
	if r.Restrict([]byte(`{"features": [{"feature": "unknown", "permission": "read"}]}`)) == nil {
		t.Error("a role may have an unknown feature")
	}
	must(t, r.Restrict([]byte(`{"features": [{"feature": "`+featureOf[pools]+`", "permission": "read"}]}`)))
	r.get(pools, "")
	r.want(http.StatusForbidden, `"error_code":401`, "PATCH", poolA, `{}`)
	r.want(http.StatusForbidden, `"error_code":401`, "GET", ipPools, "")
	r.get(permissionsPath+"?feature_name="+featureOf[pools]+"&object_path="+poolA, `"operation":"read"`)
	r.get(permissionsPath+"?feature_name="+featureOf[pools]+"&object_path="+routeA, `"operation":"none"`)
}

func TestRateLimits(t *testing.T) {
	r := newRigWith(t, sim.Options{})
	r.limits.inFlight.Add(clientConcurrency)
	r.want(http.StatusTooManyRequests, "concurrency", "GET", pools, "")
	r.limits.inFlight.Add(globalConcurrency)
	r.want(http.StatusServiceUnavailable, "", "GET", pools, "")
	r.limits.inFlight.Add(-clientConcurrency - globalConcurrency)

	// However slow the machine, the bucket does not fill again.
	r.limits.rate.SetLimit(rate.Every(time.Hour))
	for range requestsPerSecond {
		r.get(pools, "")
	}
	r.want(http.StatusTooManyRequests, "request rate", "GET", pools, "")
}

func TestFaults(t *testing.T) {
	r := newRig(t)
	for fault, status := range map[sim.Fault]int{sim.Throttle: 429, sim.ServerError: 503, sim.Deny: 403, sim.Forbid: 403, sim.WrongAccount: 404} {
		r.Faults().Inject(sim.Rule{Fault: fault, Times: 1})
		r.want(status, "error_code", "GET", GatewayPath, "")
	}
	r.Faults().Inject(sim.Rule{Fault: sim.Malformed, Times: 1})
	if reply := r.want(http.StatusOK, "", "PATCH", poolA, `{}`); reply == "" || json.Valid([]byte(reply)) || r.Get(poolA) == nil {
		t.Errorf("a malformed write gives %q, and stores %v", reply, r.Get(poolA))
	}
}

func TestCallsSayWhatTheyAreFor(t *testing.T) {
	r := newRig(t)
	var hooks []string
	r.BeforeNextRouteWrite(func() { hooks = append(hooks, r.Paths(routeA)...) })
	r.AfterBalancerWrite(func(sim.Call) { hooks = append(hooks, r.Paths(poolA)...) })
	r.patch(routeA, routeBody)
	r.patch(poolA, `{}`)
	r.get(entitiesOf(routeA), "")
	r.get(entitiesOf(poolA), "")
	r.get(pools+"?cursor=1", "")
	r.get(searchPath+"?query=resource_type:StaticRoutes", `"result_count":1`)
	want := map[sim.Call]int{
		{Op: "static-routes.patch", Write: true, Route: true}:  1,
		{Op: "lb-pools.patch", Write: true, Balancer: true}:    1,
		{Op: "realized-entities.list", Route: true}:            1,
		{Op: "realized-entities.list", Balancer: true}:         1,
		{Op: "lb-pools.list", LaterPage: true, Balancer: true}: 1,
		{Op: "query.list", Route: true}:                        1,
	}
	if got := r.Faults().Calls(); !maps.Equal(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	// The lock orders the server's writes to hooks before this read.
	r.AfterBalancerWrite(nil)
	if len(hooks) != 1 || hooks[0] != poolA {
		t.Errorf("the hooks saw %v, want the pool and not yet the route", hooks)
	}
}
