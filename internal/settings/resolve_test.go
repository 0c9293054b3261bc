package settings

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/plan"
)

// testConfig is a cloud config as far as this package looks at one.
type testConfig struct {
	cloud.Config
	traits  cloud.Traits
	options cloud.Options
}

func (c testConfig) Traits() cloud.Traits { return c.traits }

// testDriver refuses a config that says "bad".
func testDriver(name string, traits cloud.Traits) cloud.Driver {
	return cloud.Driver{Name: name, Load: func(source cloud.Source, options cloud.Options) (cloud.Config, error) {
		if string(source.Data) == "bad" {
			return nil, errors.New("the config is bad")
		}
		return testConfig{traits: traits, options: options}, nil
	}}
}

// testDrivers are named for what their clouds can do.
var testDrivers = []cloud.Driver{
	testDriver("plain", cloud.Traits{}),
	testDriver("routing", cloud.Traits{Routes: true}),
	testDriver("carving", cloud.Traits{Routes: true, Allocator: cloud.CarveWithMasks, NodeAgent: "Retire the agent."}),
	testDriver("copying", cloud.Traits{Routes: true, Allocator: cloud.CopyRanges}),
	testDriver("restarting", cloud.Traits{RestartOnChange: true}),
	testDriver("balancing", cloud.Traits{Services: testRules{}}),
}

// testRules are a cloud's rules for Services, of which this package asks only whether there are any.
type testRules struct{ cloud.ServiceRules }

// parse reads a command line, which is for the cloud "plain" unless it says otherwise.
func parse(t *testing.T, line string, more ...string) *Flags {
	t.Helper()
	flags := &Flags{}
	set := pflag.NewFlagSet("test", pflag.ContinueOnError)
	flags.Stock.AddFlags(set)
	flags.AddFlags(set)
	flags.AddCloudFlags(set)
	if err := set.Parse(slices.Concat([]string{"--cloud-provider=plain"}, strings.Fields(line), more)); err != nil {
		t.Fatal(err)
	}
	return flags
}

func mustResolve(t *testing.T, line string, more ...string) *Setup {
	t.Helper()
	setup, err := parse(t, line, more...).Resolve(t.Context(), testDrivers, nil)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return setup
}

// wantEach wants one text for each of want, in order, which holds it.
func wantEach(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.EqualFunc(got, want, strings.Contains) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func writeConfig(t *testing.T, text string) (path string) {
	path = filepath.Join(t.TempDir(), "cloud.conf")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRefusals(t *testing.T) {
	const carve = "--cloud-provider=carving --allocate-node-cidrs "
	const carveIPv4, carveBoth = carve + "--cluster-cidr=10.244.0.0/16 ", carve + "--cluster-cidr=10.244.0.0/16,fd00::/48 "
	const podsGate = "--network-gate=pods --network-gate-pods="
	for _, c := range []struct{ line, want string }{
		{"--cloud-provider=", "--cloud-provider is required; use one of plain, routing, carving, copying, restarting"},
		{"--cloud-provider=external", `--cloud-provider: "external" is not a cloud that berth has; use one of plain,`},

		{"--controllers=*,nodes", `--controllers: "nodes" is no controller`},
		{"--controllers=-*", `--controllers: "-*" is no controller`},
		{"--controllers=service", "Keep upstream's manager running with --controllers=service"},
		{"--controllers=*,service-lb-controller", "asks for the Service load balancer controller"},
		{"--controllers=*,gke-service", "asks for the Service load balancer controller"},

		{"--node-ip-families=ipv4,dual", `--node-ip-families: "dual" is not an IP family`},
		{"--node-ip-cidrs=10.0.0.1", `--node-ip-cidrs: "10.0.0.1" is not a CIDR`},
		{"--node-ip-exclude-cidrs=::ffff:10.0.0.0/104", `--node-ip-exclude-cidrs: "::ffff:10.0.0.0/104" is not a CIDR`},
		{"--node-ip-cidrs=10.1.0.0/16 --node-ip-exclude-cidrs=10.0.0.0/8", "all of 10.1.0.0/16 is excluded"},

		{"--cluster-cidr=10.244.0.0/33", `--cluster-cidr: "10.244.0.0/33" is not a CIDR`},
		{"--cluster-cidr=10.1.0.0/16,10.2.0.0/16", "has two ranges of one family"},
		{"--service-cluster-ip-range=fd00::/112,fd01::/112", "--service-cluster-ip-range: "},
		{"--cluster-cidr=10.96.0.0/16 --service-cluster-ip-range=10.96.0.0/12", "leaves nothing for pods"},

		{"--network-gate=on", `--network-gate: "on" is no gate`},
		{"--network-gate-pods=kube-system/app=cni", "--network-gate-pods is set, but --network-gate is off"},
		{"--network-gate=cni --network-gate-pods=kube-system/app=cni", "but --network-gate is cni"},
		{"--network-gate=cni --controllers=*,-cloud-node", "--controllers leaves out cloud-node"},
		{podsGate, "is not NAMESPACE/SELECTOR"},
		{podsGate + "kube-system/", "is not NAMESPACE/SELECTOR"},
		{podsGate + "/app=cni", "is not NAMESPACE/SELECTOR"},
		{podsGate + "kube-system/app=(", "is not NAMESPACE/SELECTOR"},
		{podsGate + "app.kubernetes.io/name=cni", "is not NAMESPACE/SELECTOR"},

		{"--cidr-allocator-type=IPAMFromCloud", "berth does not have the legacy allocator IPAMFromCloud"},
		{"--cidr-allocator-type=IPAMFromCluster", "berth does not have the legacy allocator IPAMFromCluster"},
		{"--cidr-allocator-type=Range", `"Range" is no allocator`},
		{carve, "--allocate-node-cidrs needs --cluster-cidr"},
		{carve + "--cidr-allocator-type=CloudAllocator", "--allocate-node-cidrs needs --cluster-cidr"},
		// A template that joins two empty values leaves the comma.
		{carve + "--cluster-cidr=,", "--allocate-node-cidrs needs --cluster-cidr"},
		{carve + "--cluster-cidr=pods", `--cluster-cidr: "pods" is not a CIDR`},
		{carve + "--cluster-cidr=10.244.0.0/25", "--node-cidr-mask-size-ipv4: a pod CIDR of /24 does not fit"},
		{carveIPv4 + "--node-cidr-mask-size=15", "--node-cidr-mask-size: a pod CIDR of /15 does not fit"},
		{carveIPv4 + "--node-cidr-mask-size-ipv4=32", "use 16 to 31"},
		{carveIPv4 + "--node-cidr-mask-size-ipv4=-1", "use 16 to 31"},
		{carveBoth + "--node-cidr-mask-size-ipv6=128", "--node-cidr-mask-size-ipv6: a pod CIDR of /128 does not fit"},
	} {
		t.Run(c.line, func(t *testing.T) {
			setup, err := parse(t, c.line).Resolve(t.Context(), testDrivers, nil)
			if err == nil || setup != nil {
				t.Fatalf("not refused: %+v", setup)
			}
			wantEach(t, strings.Split(err.Error(), "\n"), []string{c.want})
		})
	}
}

func TestAllMistakesAreReportedAtOnce(t *testing.T) {
	flags := parse(t, "--controllers=a --node-ip-families=b --cluster-cidr=c --network-gate=d --cidr-allocator-type=e",
		"--cloud-config="+writeConfig(t, "bad"))
	_, err := flags.Resolve(t.Context(), testDrivers, nil)
	if err == nil {
		t.Fatal("not refused")
	}
	wantEach(t, strings.Split(err.Error(), "\n"), []string{`"a"`, `"b"`, `"c"`, `"d"`, "the config is bad", `"e"`})
}

func TestRoutesAndAllocation(t *testing.T) {
	const pods, allocate = " --cluster-cidr=10.244.0.0/16", " --allocate-node-cidrs"
	const byCloud = " --cidr-allocator-type=cloudallocator"
	for _, c := range []struct {
		line       string
		routes     bool
		allocation plan.Allocation
		notices    []string
	}{
		{line: "plain"},
		{line: "plain" + pods, notices: []string{"this cloud config has none"}},
		{line: "routing", notices: []string{"because --cluster-cidr is not set"}},
		{line: "routing --configure-cloud-routes=false"},
		{line: "routing" + pods, routes: true},
		{line: "routing" + pods + " --configure-cloud-routes=false"},
		{line: "routing" + pods + " --controllers=-route"},
		{line: "routing" + pods + allocate, routes: true, notices: []string{"berth assigns no pod CIDRs on routing"}},
		{line: "plain" + allocate + byCloud, notices: []string{"berth assigns no pod CIDRs on plain"}},

		{line: "carving" + pods, routes: true},
		{line: "carving" + pods + allocate, routes: true, allocation: plan.Carve},
		{line: "carving" + pods + allocate + byCloud, routes: true, allocation: plan.CarveByCloud},
		{line: "carving" + pods + allocate + " --controllers=-node-ipam", routes: true},

		{line: "copying" + pods + byCloud, routes: true},
		{line: "copying" + pods + allocate, routes: true, allocation: plan.Carve},
		{line: "copying" + allocate + byCloud + " --configure-cloud-routes=false", allocation: plan.Copy},
		{line: "copying" + pods + allocate + byCloud, routes: true, allocation: plan.Copy},
	} {
		t.Run(c.line, func(t *testing.T) {
			setup := mustResolve(t, "--controllers=*,-service --cloud-provider="+c.line)
			if got := setup.Policy; got.Routes != c.routes || got.Allocation != c.allocation {
				t.Errorf("routes %t and allocation %v, want %t and %v", got.Routes, got.Allocation, c.routes, c.allocation)
			}
			wantEach(t, setup.Notices, c.notices)
		})
	}
}

func TestWhatTheAdapterIsTold(t *testing.T) {
	for line, want := range map[string]cloud.Options{
		"": {ClusterName: "kubernetes", Routes: true, LacksClusterCIDR: true},
		"--cloud-provider=PLAIN --cluster-cidr=10.244.0.0/16": {ClusterName: "kubernetes", Routes: true},
		"--configure-cloud-routes=false":                      {ClusterName: "kubernetes"},
		"--controllers=cloud-node --cluster-name=demo --enable-multi-project --node-labels=a=b": {
			ClusterName: "demo", LeavesServices: true, MultiProject: true, NodeLabels: map[string]string{"a": "b"},
		},
	} {
		if diff := cmp.Diff(want, mustResolve(t, line).Config.(testConfig).options); diff != "" {
			t.Errorf("%s (-want +got):\n%s", line, diff)
		}
	}
}

func TestRestartOnChange(t *testing.T) {
	for line, want := range map[string]bool{"": false, "--enable-dynamic-reloading": true, "--cloud-provider=restarting": true} {
		if got := mustResolve(t, line).RestartOnChange; got != want {
			t.Errorf("%q: got %t", line, got)
		}
	}
}

func TestAnEmptyConfigIsPointedOut(t *testing.T) {
	const quiet = "--controllers=*,-service"
	path := writeConfig(t, " \n")
	setup := mustResolve(t, quiet, "--cloud-config="+path)
	wantEach(t, setup.Notices, []string{path + " is empty"})
	wantEach(t, setup.Notices, []string{setup.Empty})

	for _, flag := range []string{"--cloud-config=", "--cloud-config=" + writeConfig(t, "key: value")} {
		if setup := mustResolve(t, quiet, flag); setup.Empty != "" || len(setup.Notices) > 0 {
			t.Errorf("%s: %q, %q", flag, setup.Empty, setup.Notices)
		}
	}
}

func TestFlagsOfFeaturesThatBerthLacksAreNamed(t *testing.T) {
	for line, want := range map[string][]string{
		"":                                   nil,
		"--enable-multi-networking=false":    nil,
		"--tags=":                            nil,
		"--tags=a=b":                         {"--tags has no effect: berth does not have AWS instance tagging."},
		"--enable-node-filtering --tags=a=b": {"berth.internal/ignore=true", "--tags has no effect"},
		"--enable-rbs-default-l4-netlb=true": nil,
		"--enable-discrete-port-forwarding":  {"discrete port forwarding"},
		"--cloud-provider-gce-lb-src-cidrs=192.0.2.0/24": nil,
		"--cloud-provider-gce-lb-src-cidrs=192.0.2.0":    {`"192.0.2.0" is no range`},
		"--enable-l4-deny-firewall":                      {"add --enable-l4-deny-firewall-rollback-cleanup"},
		"--enable-vpc-mode --pod-ip-pool-type=Private":   {"paravirtual", "paravirtual"},
		"--tagging-controller-rate-limit=0.5":            {"--tagging-controller-rate-limit has no effect"},
	} {
		wantEach(t, mustResolve(t, "--controllers=*,-service "+line).Notices, want)
	}
}
