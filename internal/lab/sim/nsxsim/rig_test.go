package nsxsim

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"berth.internal/berth/internal/lab/sim"
)

const (
	routeA       = GatewayPath + "/static-routes/a"
	allocationsA = ipPools + "/" + DefaultPoolID + "/ip-allocations"
	serviceA     = services + "/a"
	serverA      = servers + "/a"
	poolA        = pools + "/a"
	monitorA     = monitors + "/a"
	routeBody    = `{"network": "10.244.0.0/24", "next_hops": [{"ip_address": "10.0.0.1"}]}`
)

// rig is a manager with two machines, and a client of it.
type rig struct {
	*Manager
	t      *testing.T
	client *http.Client
	// header goes with each request.
	header http.Header
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRig(t *testing.T) *rig { return newRigWith(t, sim.Options{Instant: true, NoRateLimits: true}) }

func newRigWith(t *testing.T, o sim.Options) *rig {
	o.Dir = t.TempDir()
	m, err := New(o, &sim.Faults{}, func() []Machine {
		return []Machine{
			{"one", []netip.Addr{netip.MustParseAddr("10.0.0.1")}, true},
			{"two", []netip.Addr{netip.MustParseAddr("10.0.0.2")}, true},
		}
	})
	must(t, err)
	t.Cleanup(m.Close)
	r := &rig{Manager: m, t: t, header: http.Header{"Content-Type": {"application/json"}}}
	(&http.Request{Header: r.header}).SetBasicAuth(User, Password)
	r.connect()
	return r
}

func (r *rig) connect(certificates ...tls.Certificate) {
	authority, err := os.ReadFile(r.CAFile())
	must(r.t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	r.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: certificates}}}
}

// send takes a path from the server's root. Its status is 0 if there is no reply.
func (r *rig) send(method, at, body string) (status int, reply string) {
	request, err := http.NewRequestWithContext(r.t.Context(), method, r.URL()+at, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	request.Header = r.header.Clone()
	response, err := r.client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(data)
}

// want makes a call, and wants a status and some words in the reply.
func (r *rig) want(status int, words, method, at, body string) string {
	r.t.Helper()
	got, reply := r.send(method, apiRoot+at, body)
	if got != status || !strings.Contains(reply, words) {
		r.t.Errorf("%s %s: got %d %s\nwant %d with %s", method, at, got, reply, status, words)
	}
	return reply
}

func (r *rig) patch(at, body string) {
	r.t.Helper()
	r.want(http.StatusOK, "", http.MethodPatch, at, body)
}

func (r *rig) get(at, words string) string {
	r.t.Helper()
	return r.want(http.StatusOK, words, http.MethodGet, at, "")
}

func entitiesOf(at string) string { return entitiesPath + "?intent_path=" + at }

// serverBody is that of a server for poolA. more holds further fields, which replace its own.
func serverBody(more string) string {
	return `{"ip_address": "198.18.0.1", "ports": ["80"], "default_pool_member_ports": ["30080"], "pool_path": "` + poolA +
		`", "lb_service_path": "` + serviceA + `", "application_profile_path": "` + profiles + "/" + TCPProfile + `"` + more + `}`
}

func (r *rig) addBalancer() {
	const tags = `"tags": [{"scope": "cluster", "tag": "kubernetes"}, {"scope": "service", "tag": "default/web"}]`
	r.patch(allocationsA+"/a", `{`+tags+`}`)
	r.patch(serviceA, `{"connectivity_path": "`+GatewayPath+`"}`)
	r.patch(monitorA, `{"resource_type": "LBTcpMonitorProfile", "monitor_port": 30081}`)
	r.patch(poolA, `{"active_monitor_paths": ["`+monitorA+`"], "members": [{"ip_address": "10.0.0.1"}, {"ip_address": "10.0.0.2"}], `+tags+`}`)
	r.patch(serverA, serverBody(", "+tags))
}

// setDelay takes the clock out of late realisation: what is pending is due at once.
func (r *rig) setDelay(delay time.Duration) {
	defer r.lock()()
	r.store.delay = delay
	for _, waiting := range []map[string]*resource{r.store.pending, r.store.deleted} {
		for _, resource := range waiting {
			resource.due = time.Time{}
		}
	}
}
