package manager

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cloud-provider/options"
	"k8s.io/component-base/logs"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/settings"
)

// testConfig is a cloud config as far as the settings look at one.
type testConfig struct {
	cloud.Config
	text string
}

// Connect refuses a config that starts with "unmounted".
func (c testConfig) Connect(cloud.Env) (*cloud.Connection, error) {
	if strings.HasPrefix(c.text, "unmounted") {
		return nil, errors.New("the CA file is missing")
	}
	return &cloud.Connection{Close: func() {}}, nil
}

func (testConfig) Traits() cloud.Traits { return cloud.Traits{Routes: true, Services: testRules{}} }

// testRules are a cloud's rules for Services, of which the settings ask only whether there are any.
type testRules struct{ cloud.ServiceRules }

// testDrivers has one cloud, which refuses a config that starts with "bad".
var testDrivers = []cloud.Driver{{Name: "test", Load: func(source cloud.Source, _ cloud.Options) (cloud.Config, error) {
	if strings.HasPrefix(string(source.Data), "bad") {
		return nil, errors.New("the config is bad")
	}
	return testConfig{text: string(source.Data)}, nil
}}}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// writeKubeconfig names a server that no test here calls.
func writeKubeconfig(t *testing.T, host string) (path string) {
	path = filepath.Join(t.TempDir(), "kubeconfig")
	writeFile(t, path, fmt.Sprintf(`{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
		"clusters": [{"name": "c", "cluster": {"server": "https://%s"}}]}`, host))
	return path
}

// parse returns a manager for the cloud "test" that has read a command line.
func parse(t *testing.T, args ...string) *manager {
	t.Helper()
	stock, err := options.NewCloudControllerManagerOptions()
	if err != nil {
		t.Fatal(err)
	}
	m := &manager{drivers: testDrivers, stock: stock, logs: logs.NewOptions()}
	m.flags = pflag.NewFlagSet("test", pflag.ContinueOnError)
	for _, set := range m.flagSets().FlagSets {
		m.flags.AddFlagSet(set)
	}
	if err := m.flags.Parse(slices.Concat([]string{"--cloud-provider=test"}, args)); err != nil {
		t.Fatal(err)
	}
	return m
}

// parseWithCluster is parse with a --kubeconfig.
func parseWithCluster(t *testing.T, line string) *manager {
	t.Helper()
	return parse(t, append(strings.Fields(line), "--kubeconfig="+writeKubeconfig(t, "127.0.0.1:1"))...)
}

func TestTuning(t *testing.T) {
	type tuning struct {
		workers                  int
		refresh, monitor, routes time.Duration
	}
	for line, want := range map[string]tuning{
		"": {32, 5 * time.Minute, 5 * time.Second, 2 * time.Minute},
		// These are the stock defaults, which count once they are typed.
		"--concurrent-node-syncs=1 --route-reconciliation-period=10s": {1, 5 * time.Minute, 5 * time.Second, 10 * time.Second},
		"--node-status-update-frequency=1m --node-monitor-period=1s":  {32, time.Minute, time.Second, 2 * time.Minute},
	} {
		o := parse(t, strings.Fields(line)...).tuning()
		if got := (tuning{o.Workers, o.Refresh, o.MonitorPeriod, o.RoutePeriod}); got != want {
			t.Errorf("%q: got %+v, want %+v", line, got, want)
		}
	}
}

func TestServiceTuning(t *testing.T) {
	type tuning struct {
		workers int
		period  time.Duration
	}
	for line, want := range map[string]tuning{
		"": {0, 5 * time.Minute},
		// 1 is the stock default, which counts once it is typed.
		"--concurrent-service-syncs=1":            {1, 5 * time.Minute},
		"--load-balancer-reconciliation-period=0": {0, 0},
	} {
		m := parseWithCluster(t, line)
		if _, _, err := m.resolve(t.Context()); err != nil {
			t.Errorf("%q: %v", line, err)
		}
		o := m.tuning()
		if got := (tuning{o.ServiceWorkers, o.BalancerPeriod}); got != want {
			t.Errorf("%q: got %+v, want %+v", line, got, want)
		}
	}
	if _, _, err := parseWithCluster(t, "--controllers=*,-service --concurrent-service-syncs=0").resolve(t.Context()); err != nil {
		t.Errorf("a manager that serves no Service is refused: %v", err)
	}
}

func TestTheClientIsLimitedOnlyOnRequest(t *testing.T) {
	for line, want := range map[string]struct {
		qps   float32
		burst int32
	}{
		"":                                       {-1, 30},
		"--kube-api-burst=5":                     {-1, 5},
		"--kube-api-qps=20":                      {20, 30},
		"--kube-api-qps=200":                     {200, 200},
		"--kube-api-qps=200 --kube-api-burst=10": {200, 10},
	} {
		m := parseWithCluster(t, line)
		_, client, err := m.resolve(t.Context())
		if err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		// The stock manager makes the writer's client from these.
		if got := m.stock.Generic.ClientConnection; got.QPS != want.qps || got.Burst != want.burst {
			t.Errorf("%q: %v a second with a burst of %d, want %+v", line, got.QPS, got.Burst, want)
		}
		readerQPS := float32(-1)
		if limiter := client.CoreV1().RESTClient().GetRateLimiter(); limiter != nil {
			readerQPS = limiter.QPS()
		}
		if readerQPS != want.qps {
			t.Errorf("%q: the reader may make %v requests a second, want %v", line, readerQPS, want.qps)
		}
	}
}

func TestListsOfNodesShareTheLimitOfOtherReads(t *testing.T) {
	_, client, err := parseWithCluster(t, "--kube-api-qps=0.0001 --kube-api-burst=1").resolve(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	client.CoreV1().RESTClient().GetRateLimiter().Accept()

	// The limiter refuses at once when a request's turn is beyond its deadline.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := client.nodes.List(ctx, metav1.ListOptions{}); err == nil || !strings.Contains(err.Error(), "rate limiter") {
		t.Errorf("with the burst used up, a list of Nodes gives %v", err)
	}
}

// explain and diff define the stock flags anew, and would otherwise show another plan
// than the manager carries out.
func TestStockFlagsMeanTheSameAsInExplain(t *testing.T) {
	config := filepath.Join(t.TempDir(), "cloud.conf")
	writeFile(t, config, "good")
	for _, args := range [][]string{
		{"--cloud-provider=test"},
		{
			"--cloud-provider=test", "--cloud-config=" + config, "--cluster-name=demo", "--cluster-cidr=10.244.0.0/16",
			"--allocate-node-cidrs", "--cidr-allocator-type=CloudAllocator", "--configure-cloud-routes=false",
			"--controllers=*,-service", "--controllers=-nodeipam", "--leader-elect-resource-name=berth",
		},
	} {
		var want settings.Stock
		explain := pflag.NewFlagSet("explain", pflag.ContinueOnError)
		want.AddFlags(explain)
		if err := explain.Parse(args); err != nil {
			t.Fatal(err)
		}
		m := parse(t, append(args, "--master=https://127.0.0.1:1")...)
		if _, _, err := m.resolve(t.Context()); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, m.own.Stock); diff != "" {
			t.Errorf("%v (-explain +manager):\n%s", args, diff)
		}
		if m.stock.KubeCloudShared.CloudProvider.Name != "test" || !slices.Equal(m.stock.Generic.Controllers, want.Controllers) {
			t.Errorf("%v: checking the stock flags has changed them", args)
		}
	}
}

func TestEachMistakeIsReportedOnce(t *testing.T) {
	for line, want := range map[string][]string{
		"--node-status-update-frequency=-1s":        {"--node-status-update-frequency: -1s is no period"},
		"--node-monitor-period=0s":                  {"--node-monitor-period: 0s is no period"},
		"--route-reconciliation-period=0s":          {"--route-reconciliation-period: 0s is no period"},
		"--concurrent-service-syncs=0":              {"--concurrent-service-syncs: 0 workers would do nothing"},
		"--load-balancer-reconciliation-period=-1s": {"--load-balancer-reconciliation-period: -1s is no period"},
		"--secure-port=70000":                       {"--secure-port 70000"},
		"--cloud-provider=":                         {"--cloud-provider is required"},
		"--controllers=nodes":                       {`--controllers: "nodes" is no controller`},
		"--concurrent-node-syncs=0":                 {"--concurrent-node-syncs: 0 workers would do nothing"},
		"--node-status-update-frequency=0s":         {"--node-status-update-frequency: 0s is no period"},
		"--network-gate=on --secure-port=-1 --node-monitor-period=0s": {
			"--network-gate", "--secure-port", "--node-monitor-period",
		},
	} {
		t.Run(line, func(t *testing.T) {
			_, _, err := parseWithCluster(t, line).resolve(t.Context())
			if err == nil || !slices.EqualFunc(strings.Split(err.Error(), "\n"), want, strings.Contains) {
				t.Errorf("got:\n%v\nwant %q", err, want)
			}
		})
	}
}

func TestWhichClusterIsMeant(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBECONFIG", writeKubeconfig(t, "127.0.0.1:1"))
	kubeconfig := "--kubeconfig=" + writeKubeconfig(t, "127.0.0.1:2")
	for name, c := range map[string]struct {
		args []string
		// host is empty where no cluster is to be found.
		host string
	}{
		"the shell's cluster is never written to": {nil, ""},
		"a dry run reads the shell's cluster":     {[]string{"--dry-run"}, "127.0.0.1:1"},
		"--kubeconfig beats the shell":            {[]string{"--dry-run", kubeconfig}, "127.0.0.1:2"},
		"--master beats --kubeconfig":             {[]string{kubeconfig, "--master=https://127.0.0.1:3"}, "127.0.0.1:3"},
		"a missing file is no cluster":            {[]string{"--dry-run", kubeconfig + "-absent"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			_, client, err := parse(t, c.args...).resolve(t.Context())
			if c.host == "" {
				if err == nil || !strings.Contains(err.Error(), "give it --kubeconfig") {
					t.Errorf("got %v, want the advice to give --kubeconfig", err)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			if got := client.CoreV1().RESTClient().Get().URL().Host; got != c.host {
				t.Errorf("got %s, want %s", got, c.host)
			}
		})
	}
}
