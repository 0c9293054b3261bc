//go:build ship

package ship

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/sims"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

// try runs a program at the top of the checkout.
func try(t *testing.T, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = "../.."
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := try(t, program, args...)
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, out)
	}
	return out
}

func render(t *testing.T, args ...string) string {
	return run(t, "helm", append([]string{"template", "berth", "charts/berth", "--namespace=kube-system", "--skip-tests"}, args...)...)
}

var everything = []string{
	"--set=clusterCIDR=10.244.0.0/16,serviceCIDR=10.96.0.0/16,routes=true,allocateNodeCIDRs=true,nodeIPFamilies={ipv6,ipv4},sideBySide=true,lifecycle=false",
	"--set=networkGate.kind=pods,networkGate.selector=app=cni,apiServer.host=10.0.0.1,credentials.envSecret=keys,podLabels.a=b,nodeSelector.a=b",
	"--set=credentials.secrets[0].namespace=default,credentials.secrets[0].name=vc,metrics.serviceMonitor=true,metrics.alerts=true,serviceAccount.annotations.a=b",
	"--set=extraEnv[0].name=A,extraVolumes[0].name=v,extraVolumeMounts[0].name=v,extraVolumeMounts[0].mountPath=/v,extraTolerations[0].key=k,imagePullSecrets[0].name=p",
	"--set=privateCA.configMap=ca,nodeDeletion=report,commonLabels.c=d,annotations.e=f,podAnnotations.g=h,extraEnvFrom[0].configMapRef.name=i",
}

func TestTheServerAcceptsTheChart(t *testing.T) {
	t.Parallel()
	c, dryRun := bedtest.Cluster(t, testbed.Options{}), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	for i, cloud := range sims.Names() {
		source := []string{"content=x", "secret=s", "configMap=c", "hostPath=/etc/kubernetes/cloud.conf"}[i]
		workload := []string{
			"kind=Deployment,podDisruptionBudget.enabled=true", "azure.workloadIdentity.enabled=true", "kubeconfig.secret=k,apiServer.host=,metrics.unauthenticated=true",
			"cloudConfig.rootOnly=true",
		}[i]
		full := slices.Concat([]string{"--set=cloud=" + cloud + ",cloudConfig." + source}, everything, []string{"--set=" + workload})
		for _, args := range [][]string{{"--set=cloud=" + cloud}, full} {
			run(t, "helm", append([]string{"lint", "--strict", "charts/berth"}, args...)...)
			bedtest.Apply(t, c, render(t, append(args, "--skip-tests=false")...), dryRun)
		}
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	t.Parallel()
	for values, mention := range map[string]string{
		"routes=false": "cloud", "cloud=ibm": "vsphere", "cloud=aws,sidebyside=true": "sidebyside", "cloud=aws,routes=true": "clusterCIDR",
		"cloud=aws,loadBalancers.enabled=no": "loadBalancers", "cloud=aws,loadBalancers.enable=false": "enable",
		"cloud=aws,networkGate.kind=pods": "selector", "cloud=aws,cloudConfig.secret=a,cloudConfig.hostPath=/b": "only one",
		"cloud=aws,clusterCIDR=10.0.0.0": "such as 10.244.0.0/16", "cloud=aws,kind=StatefulSet": "Deployment", "cloud=aws,image.digest=abc": "sha256",
		"cloud=aws,nodeDeletion=off": "report", "cloud=aws,privateCA.secret=a,privateCA.configMap=b": "only one",
		"cloud=aws,azure.workloadIdentity.enabled=true": "cloud=azure", "cloud=aws,podDisruptionBudget.enabled=true": "kind=Deployment",
		"cloud=azure,cloudConfig.rootOnly=true": "hostPath", "cloud=gce,cloudConfig.mountDirectory=true,cloudConfig.hostPath=/etc/gce.conf": "all of /etc",
		"cloud=aws,kubeconfig.secret=a,apiServer.host=b": "in the kubeconfig", "cloud=aws,rbac.only=true": "rbac.subjects",
		"cloud=aws,kubeconfig.secret=a,metrics.serviceMonitor=true": "metrics.unauthenticated",
		"cloud=aws,clusterName=null":                                "clusterName", "cloud=aws,lifecycle=null": "lifecycle", "cloud=aws,networkGate.namespace=null": "namespace",
		"cloud=aws,rbac.subjects[0].kind=ServiceAccount,rbac.subjects[0].name=a": "needs a namespace",
		"cloud=aws,loadBalancers.nsxt=true":                                      "cloud=vsphere",
	} {
		if out, err := try(t, "helm", "template", "charts/berth", "--set="+values); err == nil || !strings.Contains(out, mention) {
			t.Errorf("%s: %v: %s", values, err, out)
		}
	}
}

func TestThePlainManifestsAreCurrent(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	run(t, "sh", "hack/manifests.sh", dir)
	for _, cloud := range sims.Names() {
		want, err := os.ReadFile(filepath.Join(dir, cloud+".yaml"))
		bedtest.Check(t, err)
		if have, _ := os.ReadFile(filepath.Join("../../deploy", cloud+".yaml")); !bytes.Equal(have, want) {
			t.Errorf("deploy/%s.yaml is not what the chart gives; run make manifests", cloud)
		}
	}
}

// startPod runs the DaemonSet's container as a process: its arguments, its
// ServiceAccount, and its config from the chart's own Secret.
func startPod(t *testing.T, c *testbed.Cluster, cloud sim.Cloud, set *appsv1.DaemonSet) *testbed.Process {
	pod := set.Spec.Template.Spec
	user, err := c.ServiceAccount(t.Context(), set.Namespace, pod.ServiceAccountName)
	bedtest.Check(t, err)
	volume := pod.Volumes[0].Secret
	secret, err := c.Client.CoreV1().Secrets(set.Namespace).Get(t.Context(), volume.SecretName, metav1.GetOptions{})
	bedtest.Check(t, err)
	config, err := c.WriteFile("mounted", secret.Data[volume.Items[0].Key])
	bedtest.Check(t, err)
	port, err := testbed.FreePort()
	bedtest.Check(t, err)
	args := slices.Clone(pod.Containers[0].Args)
	args[slices.Index(args, "--cloud-config="+pod.Containers[0].VolumeMounts[0].MountPath+"/"+volume.Items[0].Path)] = "--cloud-config=" + config
	p, err := c.Spawn(testbed.Command{Path: bedtest.Binary(t), Env: cloud.Env(), Args: append(args,
		"--kubeconfig="+user.Kubeconfig, "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port))})
	bedtest.Check(t, err)
	bedtest.Own(t, p)
	return p
}

func TestTheRenderedManagerDoesItsWholeJob(t *testing.T) {
	t.Parallel()
	for name, values := range map[string]string{
		"aws": "routes=true", "azure": "routes=true,allocateNodeCIDRs=true,sideBySide=true", "gce": "routes=true,allocateNodeCIDRs=true",
		withNSX: "routes=true,credentials.secrets[0].namespace=default,credentials.secrets[0].name=" + nsxSecret,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := bedtest.Cluster(t, testbed.Options{Audit: true, ServiceCIDRs: testbed.ServicesDualStack})
			provider, cloud := startCloud(t, name)
			text := string(cloud.Config())
			if name == withNSX {
				text = upstreamCluster{t, c.Client, metav1.NamespaceDefault}.moveNSXLogin(text)
			}
			config, err := c.WriteFile("config", []byte(text))
			bedtest.Check(t, err)
			bedtest.Apply(t, c, render(t, "--set=cloud="+provider+",clusterCIDR=10.244.0.0/16,"+values, "--set-file=cloudConfig.content="+config), metav1.CreateOptions{})
			set, err := c.Client.AppsV1().DaemonSets("kube-system").Get(t.Context(), "berth", metav1.GetOptions{})
			bedtest.Check(t, err)
			router := cloud.(sim.Router)
			join := func(n int) sim.Identity {
				id := bedtest.Add(t, cloud, sim.NumberedMachine(n))
				bedtest.Register(t, c, id, func(node *v1.Node) {
					if name == "aws" || name == withNSX {
						node.Spec.PodCIDR = fmt.Sprintf("10.244.%d.0/24", n)
					}
				})
				bedtest.AwaitNode(t, c, id.NodeName, func(n *v1.Node) bool {
					return testbed.Initialized(n) && len(testbed.Addresses(n, v1.NodeInternalIP)) == 2 &&
						testbed.Condition(n, v1.NodeNetworkUnavailable).Status == v1.ConditionFalse
				})
				return id
			}
			leader := startPod(t, c, cloud, set)
			dead := join(0)
			standby := startPod(t, c, cloud, set)
			if join(1); strings.Contains(standby.Log(), "Controllers are running") {
				t.Error("two replicas lead")
			}
			leader.Kill()
			join(2)

			if name == "aws" || name == withNSX {
				bedtest.CreateService(t, c, "web")
				bedtest.AwaitAddress(t, c, "web")
				bedtest.AwaitServiceEvent(t, c, "web", "EnsuredLoadBalancer")
				bedtest.DeleteService(t, c, "web")
			}

			bedtest.Check(t, cloud.SetState(dead, sim.Terminated))
			bedtest.Check(t, c.UpdateNodeStatus(t.Context(), dead.NodeName, testbed.WithReady(false)))
			bedtest.Eventually(t, func() error {
				if _, err := c.Node(t.Context(), dead.NodeName); !apierrors.IsNotFound(err) || len(router.Routes()) != 2 {
					return errors.New("the dead Node or its route is still there")
				}
				return nil
			})
			requests, err := c.Requests(t.Context())
			bedtest.Check(t, err)
			for _, r := range requests {
				if strings.HasSuffix(r.User, ":berth") && r.Code == 403 {
					t.Errorf("the role lacks %+v", r)
				}
			}
			leases, err := c.Client.CoordinationV1().Leases("kube-system").List(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=cloud-controller-manager"})
			if bedtest.Check(t, err); (len(leases.Items) == 0) != strings.Contains(values, "sideBySide") {
				t.Error("berth must take upstream's lease alone, and leave it side by side")
			}
		})
	}
}
