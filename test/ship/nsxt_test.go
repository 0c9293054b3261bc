//go:build ship

package ship

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/nsxsim"
	"berth.internal/berth/internal/lab/sim/sims"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

const (
	// withNSX stands among the names of clouds for vSphere with NSX-T.
	withNSX   = "nsx"
	nsxSecret = "nsx-login"
)

func startCloud(t *testing.T, name string) (provider string, cloud sim.Cloud) {
	provider = strings.Replace(name, withNSX, "vsphere", 1)
	start, err := sims.Named(provider)
	bedtest.Check(t, err)
	return provider, bedtest.Cloud(t, func(o sim.Options) (sim.Cloud, error) {
		o.NSX = name == withNSX
		return start(o)
	})
}

// moveNSXLogin returns the simulator's config, with NSX's password in a Secret alone.
func (u upstreamCluster) moveNSXLogin(config string) string {
	u.secret(nsxSecret, map[string]string{"username": nsxsim.User, "password": nsxsim.Password})
	login := fmt.Sprintf("  user: %s\n  password: %s\n", nsxsim.User, nsxsim.Password)
	if !strings.Contains(config, login) {
		u.Fatalf("the config has no login for NSX:\n%s", config)
	}
	return strings.Replace(config, login, fmt.Sprintf("  secretName: %s\n  secretNamespace: %s\n", nsxSecret, u.namespace), 1)
}

// nsxConfig has routes and load balancers, and one host for both vCenter and NSX.
func nsxConfig(host, login string) string {
	_, port, _ := strings.Cut(host, ":")
	return fmt.Sprintf(`
global: {server: 127.0.0.1, port: %s, user: u, password: p, insecureFlag: true}
nsxt: {host: %q, insecureFlag: true, %s}
route: {routerPath: /infra/tier-1s/a}
loadBalancer: {size: SMALL, lbServiceId: a, ipPoolId: b, tcpAppProfileName: c, udpAppProfileName: d}
`, cmp.Or(port, "443"), host, login)
}

// testTrustingNSX wants nothing that is the user's to reach the pod's NSX until the user has named it.
func testTrustingNSX(t *testing.T, berth testbed.Berth) {
	var password atomic.Value
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, sent, isSent := r.BasicAuth(); isSent {
			password.Store(sent)
		}
		http.NotFound(w, r)
	}))
	defer server.Close()
	// This leads to the test's own server too, and is no loopback address.
	const host = "0.0.0.0"
	address := server.Listener.Addr().String()

	u := upstreamCluster{t, berth.Cluster.Client, metav1.NamespacePublic}
	u.configMap("nsx", "conf", nsxConfig(address, "user: u, password: the-clusters"))
	u.workload("deployment", "nsx", fmt.Sprintf(`
containers:
- name: manager
  image: cloud-provider-vsphere
  args: [--cloud-config=/config/conf]
  env: [{name: NSXT_MANAGER_HOST, value: %q}]
  volumeMounts: [{name: config, mountPath: /config}]
volumes: [{name: config, configMap: {name: nsx}}]
`, strings.Replace(address, "127.0.0.1", host, 1)))
	copied, err := berth.Cluster.WriteFile("copy", []byte(nsxConfig(address, "user: u, password: "+neverPrinted)))
	bedtest.Check(t, err)

	check := func(variable string, flags ...string) testbed.Result {
		berth.Env = []string{variable, "NO_PROXY=" + host}
		return bedtest.Run(t, &berth, append([]string{"check", "--from=deploy/" + u.namespace + "/nsx"}, flags...)...)
	}
	expectOutput(t, check("NSXT_PASSWORD="+neverPrinted), 2, "--trust-endpoint="+host)
	expectOutput(t, check("NSXT_PASSWORD=", "--cloud-config="+copied), 2, "--trust-endpoint="+host)
	if sent := password.Load(); sent != nil {
		t.Fatalf("NSX was sent %q before it was trusted", sent)
	}
	expectOutput(t, check("NSXT_PASSWORD="+neverPrinted, "--trust-endpoint="+host), 1, "with your NSXT_ variables")
	if sent := password.Load(); sent != neverPrinted {
		t.Errorf("the trusted NSX was sent %q", sent)
	}
}
