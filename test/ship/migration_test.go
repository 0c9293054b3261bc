//go:build ship

package ship

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.internal/berth/internal/lab/compare"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/ec2sim"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

// migration is one cluster whose operator follows docs/migrating.md.
type migration struct {
	*testing.T
	compare.Host
	// dir is the operator's, and prelude comes before each of their commands.
	dir, prelude string
	// nodeFile, when set, is where the nodes have the cloud config.
	nodeFile     string
	controlPlane string
	// released names ingress-gce's Services, from which berth takes upstream's finalizer.
	released []string

	manager    *testbed.Process
	generation int64
}

var migrations = []struct {
	cloud, scenario, nodeFile string
	install                   func(u upstreamCluster, config string, args []string)
}{
	{"aws", "routes", "", func(u upstreamCluster, _ string, args []string) {
		// As in upstream's chart, there is no config at all.
		u.workload("daemonset", "aws-cloud-controller-manager", upstreamAWSPod, args...)
	}},
	{"aws", "network-balancers", "", func(u upstreamCluster, config string, args []string) {
		u.configMap("aws-config", "cloud.conf", config)
		u.workload("daemonset", "aws-cloud-controller-manager", upstreamAWSPod+upstreamAWSConfig, append(args, "--cloud-config=/etc/aws/cloud.conf")...)
	}},
	{"azure", "routes", "", func(u upstreamCluster, config string, args []string) {
		u.secret("azure-cloud-provider", map[string]string{"cloud-config": config})
		args = append(args, "--cloud-config=", "--cloud-config-secret-name=azure-cloud-provider", "--enable-dynamic-reloading=true")
		u.workload("deployment", "cloud-controller-manager", upstreamAzurePod, args...)
		u.workload("daemonset", "cloud-node-manager", upstreamAzureAgent)
		u.workload("daemonset", "cloud-node-manager-windows", upstreamAzureAgent)
	}},
	{"gce", "routes", "/etc/kubernetes/cloud.config", func(u upstreamCluster, _ string, args []string) {
		u.workload("daemonset", "cloud-controller-manager", upstreamGCEPod, args...)
	}},
	{"gce", "balancers", "/etc/kubernetes/cloud.config", func(u upstreamCluster, _ string, args []string) {
		u.workload("daemonset", "cloud-controller-manager", upstreamGCEPod, args...)
	}},
	{"vsphere", "nodes", "", upstreamCluster.installVSphere},
	{"vsphere", "nsx", "", func(u upstreamCluster, config string, args []string) {
		u.installVSphere(u.moveNSXLogin(config), args)
	}},
}

func TestMigratingByThePage(t *testing.T) {
	t.Parallel()
	for _, from := range migrations {
		t.Run(from.cloud+"/"+from.scenario, func(t *testing.T) {
			t.Parallel()
			scenarios := compare.Scenarios(from.cloud)
			scenario := scenarios[slices.IndexFunc(scenarios, func(s compare.Scenario) bool { return s.Name == from.scenario })]
			record, err := compare.ReadRecord("../compare/testdata", from.cloud, scenario)
			bedtest.Check(t, err)
			world, err := compare.NewWorld(t.Context(), from.cloud, scenario, testbed.Patience)
			bedtest.Check(t, err)
			t.Cleanup(world.Close)
			bedtest.Check(t, world.Restore(t.Context(), record))

			m := &migration{T: t, nodeFile: from.nodeFile, controlPlane: record.Nodes[len(record.Nodes)-1].Name}
			m.Host, err = world.Host()
			bedtest.Check(t, err)
			u := upstreamCluster{t, m.Cluster.Client, metav1.NamespaceSystem}
			u.account(nil)
			u.role()
			from.install(u, string(m.Config), append([]string{"--cluster-name=" + sim.ClusterName, "--configure-cloud-routes=false"}, scenario.Flags...))
			m.prepare()
			upstream := m.workloads()
			facts, err := world.Facts(t.Context())
			bedtest.Check(t, err)

			if from.cloud == "gce" && from.scenario == "balancers" {
				m.released = []string{"rbs", "subsetted"}
			}
			m.follow("1. Look", "2. Save")
			if from.cloud == "aws" && from.scenario == "routes" {
				m.runOnOwnInstance()
			}
			m.follow("3. Switch")
			m.awaitRelease()
			m.follow("4. Check", "5. Let it delete")
			bedtest.Check(t, world.AdmitLatecomer(t.Context(), m.manager))
			m.follow("The way back")

			changes, err := world.ChangesSince(t.Context(), facts)
			bedtest.Check(t, err)
			isForetold := func(d compare.Difference) bool {
				return slices.ContainsFunc(m.released, func(name string) bool { return d.Key == "service "+name+": finalizers" })
			}
			if len(changes) != len(m.released) || len(slices.DeleteFunc(slices.Clone(changes), isForetold)) > 0 {
				t.Errorf("the round trip changed what upstream had left: %+v", changes)
			}
			m.expectWorkloads(upstream)
		})
	}
}

// prepare gives the operator a folder with the chart, and a PATH with no other cloud tool.
func (m *migration) prepare() {
	m.dir = m.TempDir()
	charts, err := filepath.Abs("../../charts")
	bedtest.Check(m, err)
	bedtest.Check(m, os.Symlink(charts, filepath.Join(m.dir, "charts")))
	for name, program := range map[string]string{"berth": bedtest.Binary(m), "kubectl": "kubectl", "helm": "helm"} {
		path, err := exec.LookPath(program)
		bedtest.Check(m, err)
		bedtest.Check(m, os.Symlink(path, filepath.Join(m.dir, name)))
	}
	label := []byte(`{"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}`)
	_, err = m.Cluster.Client.CoreV1().Nodes().Patch(m.Context(), m.controlPlane, types.MergePatchType, label, metav1.PatchOptions{})
	bedtest.Check(m, err)
	if m.nodeFile == "" {
		return
	}
	if result := m.shell("berth diff"); result.ExitCode != 2 || !strings.Contains(result.Stderr, m.nodeFile+" on the node "+m.controlPlane) {
		m.Fatalf("diff must name the file that it cannot read: %+v", result)
	}
	// The page says to add a copy. This one leaves out what a VM's metadata would tell.
	config := regexp.MustCompile(`(?m)^(project-id|local-zone|network-name) = .*\n`).ReplaceAll(m.Config, nil)
	bedtest.Check(m, os.WriteFile(filepath.Join(m.dir, "copy"), config, 0o600))
	m.prelude = `berth() { case $1 in check|diff|values) command berth "$@" --cloud-config=copy;; *) command berth "$@";; esac; }; `
}

// runOnOwnInstance gives the pod an instance's metadata, which the operator's commands did without.
func (m *migration) runOnOwnInstance() {
	node, err := m.Cluster.Node(m.Context(), m.controlPlane)
	bedtest.Check(m, err)
	m.Env = append(m.Env, "AWS_EC2_METADATA_DISABLED=false")
	bedtest.Check(m, m.Cloud.(*ec2sim.Sim).SetSelf(sim.Identity{NodeName: node.Name, ProviderID: node.Spec.ProviderID}))
}

// awaitRelease allows for the seconds in which a new leader lets go of no Service.
func (m *migration) awaitRelease() {
	for _, name := range m.released {
		bedtest.Check(m, m.manager.Await(m.Context(), func() error {
			service, err := m.Cluster.Service(m.Context(), name)
			if err == nil && testbed.HasFinalizer(service) {
				return fmt.Errorf("%s still has upstream's finalizer", name)
			}
			return err
		}))
	}
}

// follow runs the commands of some sections of the page, but not those of their subsections.
func (m *migration) follow(headings ...string) {
	page, err := os.ReadFile("../../docs/migrating.md")
	bedtest.Check(m, err)
	for _, heading := range headings {
		_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n##")
		var commands string
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
			commands += block[1]
		}
		if commands == "" {
			m.Fatalf("the page has no commands under %q", heading)
		}
		for command := range strings.Lines(commands) {
			result := m.shell(command)
			m.Logf("$ %s%s%s", command, result.Stderr, result.Stdout)
			if heading == "1. Look" && command == "berth diff\n" && len(m.released) > 0 {
				expectOutput(m.T, result, 1, append([]string{"remove the finalizer"}, m.released...)...)
			} else if result.ExitCode != 0 {
				m.Fatalf("that exits with %d", result.ExitCode)
			}
		}
	}
}

// shell runs a command as the cluster's administrator, and keeps the cluster going meanwhile.
func (m *migration) shell(line string) testbed.Result {
	env := append([]string{"PATH=" + m.dir, "KUBECONFIG=" + m.Cluster.Kubeconfig, "IMAGE=registry.example/berth"}, m.Env...)
	command := testbed.Command{Path: "/bin/sh", Args: []string{"-c", m.prelude + line}, Env: env, Dir: m.dir}
	var result testbed.Result
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = command.Run(m.Context())
		done <- err
	}()
	ticker := time.NewTicker(300 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case err := <-done:
			bedtest.Check(m, err)
			m.actAsCluster()
			return result
		case <-ticker.C:
			// Helm makes a workload after its roles, so a pod that starts now has them.
			m.actAsCluster()
		}
	}
}

func (m *migration) expectWorkloads(wanted map[string]migratedWorkload) {
	present := m.workloads()
	if len(present) != len(wanted) {
		m.Errorf("there are %d workloads, and upstream had %d", len(present), len(wanted))
	}
	for name, w := range wanted {
		if present[name].kind != w.kind || !reflect.DeepEqual(present[name].pod, w.pod) {
			m.Errorf("%s is not as it was: %+v", name, present[name])
		}
	}
}
