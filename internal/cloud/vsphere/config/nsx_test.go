package config

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"berth.internal/berth/internal/cloud"
)

const (
	vCenterYAML = "vcenter: {vc: {user: u, password: p}}\n"
	managerYAML = "nsxt: {host: nsx, user: u, password: hunter2}\n"
	routeYAML   = "route: {routerPath: /infra/tier-1s/t1}\n"
	// balancerKeys lack only a pool.
	balancerKeys = "size: SMALL, lbServiceId: lb, tcpAppProfileName: tcp, udpAppProfileName: udp"
	balancerYAML = "loadBalancer: {" + balancerKeys + ", ipPoolName: pool}\n"
)

func load(text string, options cloud.Options) (*Config, error) {
	return Load(cloud.Source{Name: "f", Data: []byte(text)}, options)
}

func mustLoad(t *testing.T, text string) *Config {
	t.Helper()
	c, err := load(text, cloud.Options{Routes: true})
	if err != nil {
		t.Fatal(err)
	}
	if c.BalancerMistakes() != nil || len(c.Warnings()) > 0 {
		t.Fatal(c.BalancerMistakes(), c.Warnings())
	}
	return c
}

// wantMistakes wants one line for each of want, which holds it, and no password.
func wantMistakes(t *testing.T, err error, want ...string) {
	t.Helper()
	var lines []string
	if err != nil {
		lines = strings.Split(err.Error(), "\n")
	}
	if !slices.EqualFunc(lines, want, strings.Contains) || strings.Contains(fmt.Sprint(err), "hunter2") {
		t.Errorf("got  %q\nwant %q", lines, want)
	}
}

func TestEveryKeyInBothFormats(t *testing.T) {
	want := []any{
		&NSX{
			Host: "nsx.example.com:8443", Insecure: true, CAFile: "/etc/nsx/ca.pem", User: "berth", Password: "not-for-printing",
			Secret: SecretName{Namespace: "kube-system", Name: "nsx"}, RemoteAuth: true,
			VMCToken: "not-for-printing", VMCAuthHost: "csp.example.com/am/authorize",
			CertificateFile: "/etc/nsx/tls.crt", KeyFile: "/etc/nsx/tls.key",
		},
		"/infra/tier-1s/pods",
		&Balancers{
			ServiceID: "shared", GatewayPath: "/infra/tier-1s/edge", Size: "MEDIUM", SNATDisabled: true,
			Tags: map[string]string{"owner": "vsphere-cloud-controller-manager", "Team": "shop"},
			Classes: map[string]Class{
				"default":  {Reference{Name: "external"}, Reference{Name: "tcp"}, Reference{ID: "/infra/lb-app-profiles/udp"}},
				"Internal": {Reference{ID: "pool-2"}, Reference{ID: "/infra/lb-app-profiles/slow"}, Reference{Name: "brief"}},
			},
		},
	}
	for _, path := range []string{"testdata/nsxt.yaml", "testdata/nsxt.ini"} {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range []string{string(data), "\ufeff\r\n" + strings.ReplaceAll(string(data), "\n", "\r\n")} {
			c := mustLoad(t, text)
			if diff := cmp.Diff(want, []any{c.NSX, c.Gateway, c.Balancers}); diff != "" {
				t.Errorf("%s (-want +got):\n%s", path, diff)
			}
		}
	}
}

func TestVariablesOverrideTheFile(t *testing.T) {
	for name, value := range map[string]string{
		"MANAGER_HOST": "other", "USERNAME": "user", "PASSWORD": "password", "ALLOW_UNVERIFIED_SSL": "f", "CA_FILE": "ca",
		"CLIENT_AUTH_CERT_FILE": "crt", "CLIENT_AUTH_KEY_FILE": "key", "SECRET_NAME": "name", "SECRET_NAMESPACE": "namespace",
	} {
		t.Setenv("NSXT_"+name, value)
	}
	want := &NSX{
		Host: "other", User: "user", Password: "password", CAFile: "ca", CertificateFile: "crt", KeyFile: "key",
		Secret: SecretName{Namespace: "namespace", Name: "name"},
	}
	for _, section := range []string{"", "nsxt: {host: nsx, user: u, password: p, insecureFlag: true, caFile: file}"} {
		if diff := cmp.Diff(want, mustLoad(t, vCenterYAML+routeYAML+section).NSX); diff != "" {
			t.Errorf("with %q (-want +got):\n%s", section, diff)
		}
	}

	t.Setenv("NSXT_ALLOW_UNVERIFIED_SSL", "perhaps")
	t.Setenv("NSXT_MANAGER_HOST", "https://u:hunter2@nsx")
	_, err := load(vCenterYAML+routeYAML, cloud.Options{Routes: true})
	wantMistakes(t, err, "f: the variable NSXT_ALLOW_UNVERIFIED_SSL is", "f: the variable NSXT_MANAGER_HOST must be")
}

func TestWhatTurnsNothingOn(t *testing.T) {
	for name, text := range map[string]string{
		"no section":      vCenterYAML,
		"a manager alone": vCenterYAML + "nsxt: {host: 'https://half-written'}",
		"nulls":           vCenterYAML + "nsxt:\nroute:\nloadBalancer:\nloadBalancerClass:\n",
		"empty values": vCenterYAML + "nsxt: {host: '', user: '', insecureFlag: false}\nroute: {routerPath: ''}\n" +
			"loadBalancer: {size: '', ipPoolName: '', snatDisabled: false, tags: {}}\nloadBalancerClass: {default: {ipPoolId: ''}}",
		"profiles and tags alone": vCenterYAML + "loadBalancer: {tcpAppProfileName: tcp, tags: {a: b}}",
		"empty INI":               "[VirtualCenter \"vc\"]\n[NSXT]\n[Route]\nrouter-path=\n[LoadBalancer]\ntags=\"\"\n[LoadBalancerClass]\n",
	} {
		t.Run(name, func(t *testing.T) {
			if c := mustLoad(t, text); c.NSX != nil || c.Gateway != "" || c.Balancers != nil {
				t.Errorf("got %+v", c)
			}
		})
	}
}

func TestMistakesInWhatTurnsNothingOnOnlyWarn(t *testing.T) {
	for text, options := range map[string]cloud.Options{
		"loadBalancer: false":        {},
		`loadBalancer: {tags: "{}"}`: {},
		"loadBalancerClass: none":    {},
		"route: false":               {Routes: true},
		"route: {routerPath: /a/b}":  {Routes: true, LacksClusterCIDR: true},
	} {
		c, err := load(vCenterYAML+text, options)
		if err != nil || c.BalancerMistakes() != nil || c.NSX != nil || len(c.Warnings()) != 1 {
			t.Errorf("%s gives %+v, %v", text, c, err)
		}
	}
}

func TestRoutesWithoutAClusterCIDRNeedNoNSX(t *testing.T) {
	c, err := load(vCenterYAML+routeYAML+"nsxt: {caFile: /missing}", cloud.Options{Routes: true, LacksClusterCIDR: true})
	if err != nil || c.NSX != nil || !c.Traits().Routes {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestHosts(t *testing.T) {
	for host, isValid := range map[string]bool{
		"nsx": true, "nsx.example.com:443": true, "192.0.2.1/": true, "[2001:db8::1]": true, "[2001:db8::1]:8443": true,
		"nsx.example.com/vmc/reverse-proxy/api/orgs/1-a/sks-nsxt-manager": true,

		"https://nsx": false, "u:hunter2@nsx": false, "nsx:0": false, "nsx:65536": false, "nsx:https": false, "2001:db8::1": false,
		"[nsx]": false, "nsx?a=b": false, "nsx#a": false, "nsx/../a": false, "nsx/a%2Fb": false, "n sx": false, ":443": false, "/a": false,
	} {
		_, err := load(vCenterYAML+routeYAML+fmt.Sprintf("nsxt: {host: %q, user: u, password: p}", host), cloud.Options{Routes: true})
		if (err == nil) != isValid || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s: %v", host, err)
		}
	}
}

func TestLogins(t *testing.T) {
	for keys, want := range map[string][]string{
		"user: u, password: hunter2":                    nil,
		"secretName: s, secretNamespace: ns":            nil,
		"clientAuthCertFile: c, clientAuthKeyFile: k":   nil,
		"vmcAccessToken: hunter2, vmcAuthHost: csp/a/b": nil,
		"user: u, password: hunter2, secretName: s":     nil,

		"password: hunter2":              {"f:3: nsxt.user is missing, and there is no other login"},
		"user: u":                        {"f:3: nsxt.password is required with user"},
		"secretName: s":                  {"nsxt.secretNamespace is required with secretName"},
		"secretNamespace: ns":            {"nsxt.secretName is required with secretNamespace"},
		"clientAuthKeyFile: k":           {"nsxt.clientAuthCertFile is required"},
		"clientAuthCertFile: c, user: u": {"nsxt.clientAuthKeyFile is required", "nsxt.password is required"},
		"vmcAccessToken: hunter2":        {"nsxt.vmcAuthHost is required"},
		"vmcAccessToken: t, vmcAuthHost: 'csp/a?refresh_token=hunter2'": {"nsxt.vmcAuthHost must be a host and a path"},
	} {
		t.Run(keys, func(t *testing.T) {
			_, err := load(vCenterYAML+routeYAML+"nsxt: {host: nsx, "+keys+"}", cloud.Options{Routes: true})
			wantMistakes(t, err, want...)
		})
	}
}

func TestGateways(t *testing.T) {
	for path, want := range map[string]string{
		"/infra/tier-1s/t1": "t1", "t1": "t1", "/infra/tier-1s/my gateway": "my gateway",
		"/infra/tier-0s/t0": "", "/infra/tier-1s/": "", "/infra/tier-1s/..": "", "/infra/tier-1s/a/b": "", "/infra/tier-1s/a\x1b": "",
	} {
		c, err := load(vCenterYAML+managerYAML+fmt.Sprintf("route: {routerPath: %q}", path), cloud.Options{Routes: true})
		if want == "" {
			wantMistakes(t, err, "f:3: route.routerPath is")
		} else if err != nil || c.Gateway != "/infra/tier-1s/"+want {
			t.Errorf("%q gives %+v, %v", path, c, err)
		}
	}
}

func TestMistakesStopWhatWouldUseThem(t *testing.T) {
	const (
		badManager  = "nsxt: {user: u, password: hunter2}\n"
		badRoute    = "route: {routerPath: /a/b}\n"
		badBalancer = "loadBalancer: {" + balancerKeys + "}\n"
		host, path  = "nsxt.host", "route.routerPath"
		pool        = "loadBalancer.ipPoolName"
	)
	routes, routesAlone := cloud.Options{Routes: true}, cloud.Options{Routes: true, LeavesServices: true}
	for name, c := range map[string]struct {
		text             string
		options          cloud.Options
		fatal, balancers []string
	}{
		"a route that is not used":    {text: badManager + badRoute},
		"a route":                     {text: managerYAML + badRoute, options: routes, fatal: []string{path}},
		"the manager, for both":       {text: badManager + routeYAML + balancerYAML, options: routes, fatal: []string{host}},
		"the manager, for balancers":  {text: badManager + routeYAML + balancerYAML, balancers: []string{host}},
		"balancers beside a route":    {text: managerYAML + routeYAML + badBalancer, options: routes, balancers: []string{pool}},
		"balancers and their manager": {text: badManager + badBalancer, options: routes, balancers: []string{pool, host}},
		"all at once": {
			text: "global: {port: x}\n" + badManager + badRoute + badBalancer, options: routes, fatal: []string{"global.port", path, host, pool},
		},
		"all but what is not used": {text: badManager + badRoute + badBalancer, options: routesAlone, fatal: []string{path, host}},
	} {
		t.Run(name, func(t *testing.T) {
			config, err := load(vCenterYAML+c.text, c.options)
			wantMistakes(t, err, c.fatal...)
			if err != nil {
				return
			}
			wantMistakes(t, config.BalancerMistakes(), c.balancers...)
			if config.Balancers != nil || (config.NSX != nil) != (config.Gateway != "") {
				t.Errorf("got %+v", config)
			}
		})
	}
}

func TestNSXIsIdleWhileNothingNeedsIt(t *testing.T) {
	for _, options := range []cloud.Options{{}, {Routes: true, LeavesServices: true}, {LeavesServices: true}} {
		c, err := load(vCenterYAML+managerYAML+routeYAML+balancerYAML, options)
		if err != nil || c.NSX.Idle != (options.LeavesServices && !options.Routes) {
			t.Errorf("%+v gives %+v, %v", options, c, err)
		}
	}
}

func TestUnknownKeysWarn(t *testing.T) {
	c, err := load(vCenterYAML+"nsxt: {hots: a}\nroute: {router-path: b}\nloadBalancer: {sise: c}\nloadBalancerClass: {a: {size: d}}", cloud.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, warning := range c.Warnings() {
		got = append(got, warning.Fix)
	}
	if want := []string{"Write host", "Write routerPath", "Write size", "Move it to loadBalancer.size"}; !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("got %q", got)
	}
}
