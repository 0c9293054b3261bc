package vsphere_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere"
	"berth.internal/berth/internal/cloud/vsphere/config"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
	"berth.internal/berth/internal/lab/conformance"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/nsxsim"
	"berth.internal/berth/internal/lab/sim/vcsim"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

const (
	passwordLogin = "user: " + nsxsim.User + ", password: " + nsxsim.Password
	unusedVCenter = "vcenter: {127.0.0.1: {user: u, password: p}}\n"
)

// loneManager is an NSX manager with no vCenter beside it.
type loneManager struct{ *nsxsim.Manager }

func startLoneManager(t *testing.T) loneManager {
	m, err := nsxsim.New(sim.Options{Dir: t.TempDir()}, &sim.Faults{}, nil)
	bedtest.Check(t, err)
	t.Cleanup(m.Close)
	return loneManager{m}
}

func (m loneManager) sections(login string) string {
	return fmt.Sprintf("nsxt: {host: %q, caFile: %q, %s}\nroute: {routerPath: %s}\n", m.Host(), m.CAFile(), login, nsxsim.GatewayPath)
}

func (m loneManager) open(t *testing.T, login string, env cloud.Env) *nsx.Client {
	text := unusedVCenter + m.sections(login)
	c, err := config.Load(cloud.Source{Name: "config", Data: []byte(text)}, cloud.Options{Routes: true})
	bedtest.Check(t, err)
	client, err := nsx.Open(c.NSX, env)
	bedtest.Check(t, err)
	t.Cleanup(client.Close)
	return client
}

func (m loneManager) calls() int { return m.Faults().Count(func(sim.Call) bool { return true }) }

func readGateway(t *testing.T, c *nsx.Client) error {
	return c.Get(t.Context(), nsx.Gateways, nsxsim.GatewayPath, &nsx.Object{})
}

// wantNSXFailure also wants no secret in the text. All of the simulator's start alike.
func wantNSXFailure(t *testing.T, err error, want cloud.Failure, mentions string) {
	t.Helper()
	e := cloud.AsError(err)
	text := e.Cause + " " + e.Fix
	if err == nil || e.Failure != want || e.Fix == "" || !strings.Contains(text, mentions) || strings.Contains(text, "simulated-") {
		t.Errorf("got %s %q, want %s with %q", e.Failure, text, want, mentions)
	}
}

func TestNSXLogins(t *testing.T) {
	m := startLoneManager(t)
	vmc := "vmcAuthHost: '" + m.VMCAuthHost() + "', vmcAccessToken: "
	for login, isRight := range map[string]bool{
		passwordLogin:       true,
		passwordLogin + "x": false,
		"remoteAuth: true, user: " + nsxsim.RemoteUser + ", password: " + nsxsim.Password: true,
		"remoteAuth: true, " + passwordLogin:                                              false,
		"user: u, password: wrong, " + vmc + nsxsim.RefreshToken:                          true,
		vmc + nsxsim.RefreshToken + "x":                                                   false,
	} {
		c := m.open(t, login, cloud.Env{})
		err := readGateway(t, c)
		if isRight {
			bedtest.Check(t, err)
			continue
		}
		wantNSXFailure(t, err, cloud.Unauthenticated, "refused")
		before := m.calls()
		wantNSXFailure(t, readGateway(t, c), cloud.Unauthenticated, "refused")
		if m.calls() != before {
			t.Errorf("%s: refused credentials are sent again at once", login)
		}
	}
}

func TestNSXCredentialsOnlyInASecret(t *testing.T) {
	m := startLoneManager(t)
	text := unusedVCenter + m.sections("secretName: nsx, secretNamespace: kube-system")
	loaded, err := vsphere.Driver.Load(cloud.Source{Name: "config", Data: []byte(text)}, cloud.Options{ClusterName: sim.ClusterName, Routes: true})
	bedtest.Check(t, err)
	var password string
	p, err := loaded.Connect(cloud.Env{Secret: func(_ context.Context, namespace, name string) (map[string][]byte, error) {
		if password == "" || namespace != "kube-system" || name != "nsx" {
			return nil, errors.New("not found")
		}
		return map[string][]byte{"username": []byte(nsxsim.User), "password": []byte(password)}, nil
	}})
	bedtest.Check(t, err)
	defer p.Close()
	_, err = p.Routes.ListRoutes(t.Context())
	wantNSXFailure(t, err, cloud.Unauthenticated, "kube-system/nsx")
	if m.calls() > 0 {
		t.Error("NSX is called before the Secret is read")
	}

	for _, password = range []string{nsxsim.Password, "rotated"} {
		m.SetPassword(password)
		_, err = p.Routes.ListRoutes(t.Context())
		bedtest.Check(t, err)
	}
}

func TestANewNSXCertificateNeedsNoRestart(t *testing.T) {
	m := startLoneManager(t)
	certificateFile, keyFile := filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	mount := func(certificate, key []byte) {
		bedtest.Check(t, os.WriteFile(certificateFile, certificate, 0o600))
		bedtest.Check(t, os.WriteFile(keyFile, key, 0o600))
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey("stranger", nil, nil)
	bedtest.Check(t, err)
	mount(certificate, key)
	c := m.open(t, fmt.Sprintf("clientAuthCertFile: %q, clientAuthKeyFile: %q", certificateFile, keyFile), cloud.Env{})
	wantNSXFailure(t, readGateway(t, c), cloud.Unreachable, "an internal fault, or does not trust the client certificate")

	mount(m.ClientCertificate())
	bedtest.Check(t, readGateway(t, c))
}

func TestAVMCTokenIsSharedAndReplaced(t *testing.T) {
	m := startLoneManager(t)
	c := m.open(t, "vmcAuthHost: '"+m.VMCAuthHost()+"', vmcAccessToken: "+nsxsim.RefreshToken, cloud.Env{})
	// Each burst is wider than NSX allows, and together they pass its rate.
	m.Faults().SetLatency(20 * time.Millisecond)
	for round := 1; round <= 2; round++ {
		var burst sync.WaitGroup
		for range 60 {
			burst.Go(func() {
				if err := readGateway(t, c); err != nil {
					t.Error(err)
				}
			})
		}
		burst.Wait()
		if issued := m.Faults().Count(func(c sim.Call) bool { return c.Auth }); issued != round {
			t.Errorf("%d tokens by round %d", issued, round)
		}
		m.ExpireTokens()
	}
}

func TestNSXErrorClasses(t *testing.T) {
	const (
		monitor = "/infra/lb-monitor-profiles/m"
		pool    = "/infra/lb-pools/p"
	)
	type body = map[string]any
	m := startLoneManager(t)
	c := m.open(t, passwordLogin, cloud.Env{})
	ctx := t.Context()
	put := func(b body) error { return c.Put(ctx, nsx.Pools, pool, b, nil) }

	bedtest.Check(t, m.Put(monitor, body{"resource_type": "LBTcpMonitorProfile"}))
	bedtest.Check(t, put(body{"active_monitor_paths": []string{monitor}}))
	wantNSXFailure(t, c.Delete(ctx, nsx.Monitors, monitor), cloud.InUse, pool)
	wantNSXFailure(t, put(body{}), cloud.Conflict, pool)
	wantNSXFailure(t, put(body{"_revision": 7}), cloud.Conflict, pool)
	wantNSXFailure(t, put(body{"_revision": 0, "no_such_field": 1}), cloud.Rejected, "no_such_field")

	bedtest.Check(t, m.Put(pool, body{"_protection": "REQUIRE_OVERRIDE"}))
	wantNSXFailure(t, c.Delete(ctx, nsx.Pools, pool), cloud.Rejected, "principal identity")
	bedtest.Check(t, m.Delete(pool))
	wantNSXFailure(t, put(body{"_revision": 1}), cloud.Conflict, pool)
	if err := c.Get(ctx, nsx.Pools, pool, &nsx.Object{}); !nsx.IsNotFound(err) {
		t.Errorf("a pool that is gone gives %v", err)
	}

	// None of these pauses the password. Throttling pauses all calls, so it comes last.
	for _, each := range []struct {
		fault sim.Fault
		want  cloud.Failure
	}{{sim.Forbid, cloud.Forbidden}, {sim.ServerError, cloud.Unreachable}, {sim.Malformed, cloud.Unreachable}, {sim.Throttle, cloud.Throttled}} {
		bedtest.Check(t, readGateway(t, c))
		remove := m.Faults().Inject(sim.Rule{Fault: each.fault})
		wantNSXFailure(t, readGateway(t, c), each.want, "NSX")
		remove()
	}
}

func TestAnNSXThatHangsHoldsUpNoNode(t *testing.T) {
	v := conformance.Simulate[*vcsim.VCenter](t, vcsim.Start)
	id := conformance.Add(t, v, sim.NumberedMachine(0))
	m := startLoneManager(t)
	m.Faults().Inject(sim.Rule{Fault: sim.Hang})
	p := conformance.Connect(t, vsphere.Driver, string(v.Config())+m.sections(passwordLogin))
	conformance.Ask(t, p, id, cloud.Found)
	if m.calls() > 0 {
		t.Error("NSX is called at start-up, or for a Node")
	}

	ctx, cancel := context.WithCancel(t.Context())
	var listing sync.WaitGroup
	defer listing.Wait()
	defer cancel()
	listing.Go(func() {
		if _, err := p.Routes.ListRoutes(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("the list has ended before the look-up: %v", err)
		}
	})
	bedtest.Eventually(t, func() error {
		if m.calls() == 0 {
			return errors.New("the list has not reached NSX")
		}
		return nil
	})
	conformance.Ask(t, p, id, cloud.Found)
}
