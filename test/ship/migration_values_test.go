//go:build ship

package ship

import (
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.internal/berth/internal/cli/managerflags"
	"berth.internal/berth/internal/cloud/drivers"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

// neverPrinted is in every secret of these workloads.
const neverPrinted = "hush"

const managedAzureConfig = `{"tenantId": "t", "subscriptionId": "s", "resourceGroup": "g", "location": "westeurope", "useManagedIdentityExtension": true}`

var valuesCases = []struct {
	name, kind string
	install    func(u upstreamCluster)
	// mentions are in the output, and lacks are not.
	mentions, lacks []string
	code            int
}{
	{
		name: "shell", kind: "daemonset", code: 1,
		install: func(u upstreamCluster) {
			u.account(map[string]string{"eks.amazonaws.com/role-arn": "arn:aws:iam::123456789012:role/ccm"})
			u.secret("names", map[string]string{"cluster": neverPrinted})
			u.configMap("ranges", "PODS", "10.244.0.0/16")
			u.configMap("aws-config", "stored", "[Global]\nKubernetesClusterID = "+neverPrinted)
			u.workload("daemonset", "manager", `
containers:
- {name: logs, image: sidecar}
- name: main
  image: aws
  command: [/bin/sh, -ec]
  args:
  - |
    echo starting >&2
    export AWS_PROFILE=`+neverPrinted+`
    exec /bin/aws-cloud-controller-manager --cloud-provider aws --cluster-cidr="$PODS" \
      --cluster-name=$(CLUSTER) --cloud-config /etc/cloud.conf --controllers='*,-service,-cloud-node-lifecycle' \
      --leader-elect-resource-name=ours --node-ip-families=ipv6,ipv4 --logtostderr=true --server=`+neverPrinted+` 2>&1
  envFrom: [{configMapRef: {name: ranges}}]
  env:
  - {name: CLUSTER, valueFrom: {secretKeyRef: {name: names, key: cluster}}}
  - {name: AWS_SECRET_ACCESS_KEY, value: `+neverPrinted+`}
  - {name: HTTPS_PROXY, value: "http://me:`+neverPrinted+`@127.0.0.1"}
  - {name: AWS_REGION, value: us-east-1}
  - {name: ROLE, value: `+neverPrinted+`}
  - {name: AWS_ROLE_ARN, value: $(ROLE)}
  - {name: OTHER, value: `+neverPrinted+`}
  volumeMounts: [{name: all, mountPath: /etc/cloud.conf, subPath: deep/file}]
volumes:
- name: all
  projected: {sources: [{configMap: {name: aws-config, items: [{key: stored, path: deep/file}]}}, {secret: {name: names}}]}
`)
		},
		mentions: []string{
			"--cluster-name=$(CLUSTER)", "us-east-1", "the container logs", "Not carried over: the variable OTHER",
			"Missing: the variable AWS_SECRET_ACCESS_KEY", "Missing: the variable AWS_PROFILE", "Missing: the variable ROLE",
			"role/ccm", "create: false", "Helm release upstream", "--logtostderr", "--server",
		},
	},
	{
		name: "azure", kind: "deployment", code: 1,
		install: func(u upstreamCluster) {
			u.account(nil)
			u.workload("daemonset", "cloud-node-manager", upstreamAzureAgent)
			u.workload("deployment", "manager", upstreamAzurePod,
				"--cloud-config=/etc/kubernetes/azure.json", "--allocate-node-cidrs=true", "--cluster-cidr=10.244.0.0/16", "--node-cidr-mask-size=25")
		},
		mentions: []string{"kind: Deployment", "hostPath: /etc/kubernetes/azure.json", "rootOnly: true", "api://AzureADTokenExchange", "/etc/ssl"},
		lacks:    []string{"-cloud-node", "path: /etc/ssl"},
	},
	{
		name: "federated", kind: "deployment",
		install: func(u upstreamCluster) {
			u.account(map[string]string{"azure.workload.identity/client-id": "the-client"})
			u.secret("config", map[string]string{"cloud-config": managedAzureConfig})
			u.workload("deployment", "manager", upstreamAzurePod, "--cloud-config-secret-name=config", "--cloud-config-secret-namespace=federated")
			label := []byte(`{"spec": {"template": {"metadata": {"labels": {"azure.workload.identity/use": "true"}}}}}`)
			_, err := u.client.AppsV1().Deployments(u.namespace).Patch(u.Context(), "manager", types.MergePatchType, label, metav1.PatchOptions{})
			bedtest.Check(u, err)
		},
		mentions: []string{"workloadIdentity: clientID: the-client enabled: true", "create: false name: cloud-controller-manager"},
		lacks:    []string{"podLabels", "extraVolumes"},
	},
	{
		name: "static", kind: "pod",
		install: func(u upstreamCluster) {
			u.workload("pod", "manager", `
nodeName: first
hostNetwork: true
containers:
- name: cloud-controller-manager
  image: gcp
  args: [--log-file=/var/log/cloud-controller-manager.log, --also-stdout=false, /cloud-controller-manager, --cloud-provider=gce,
    --allocate-node-cidrs, --cidr-allocator-type=CloudAllocator, --configure-cloud-routes=false, --kubeconfig=/etc/kubeconfig]
`)
		},
		mentions: []string{"kind: DaemonSet", "--kubeconfig, which is in no Secret"},
		lacks:    []string{"log-file"},
	},
	{
		name: "hosted", kind: "deployment",
		install: func(u upstreamCluster) {
			u.account(nil)
			u.secret("tenant", map[string]string{"admin.conf": neverPrinted})
			u.secret("login", map[string]string{"127.0.0.1.password": neverPrinted})
			u.secret("config", map[string]string{"conf": "global: {server: 127.0.0.1, caFile: /ca/pem, secretName: login, secretNamespace: hosted}"})
			u.configMap("ca", "pem", neverPrinted)
			u.workload("deployment", "manager", `
containers:
- name: manager
  image: cloud-provider-vsphere
  args: [--cloud-config=/config/conf, --kubeconfig=/tenant/admin.conf, --leader-elect-resource-name=berth, --node-labels=a=b]
  env: [{name: SKIP_NODE_DELETION, value: "true"}]
  volumeMounts: [{name: config, mountPath: /config}, {name: tenant, mountPath: /tenant}, {name: ca, mountPath: /ca}]
volumes: [{name: config, secret: {secretName: config}}, {name: tenant, secret: {secretName: tenant}}, {name: ca, configMap: {name: ca}}]
`)
		},
		mentions: []string{"key: admin.conf", "- name: login", "mountPath: /ca", "sideBySide: true"},
		lacks:    []string{"nsxt"},
	},
	{
		name: "nsx", kind: "daemonset",
		install: func(u upstreamCluster) {
			u.account(nil)
			u.secret("principal", map[string]string{"tls.crt": neverPrinted, "tls.key": neverPrinted, "password": neverPrinted})
			u.configMap("ca", "pem", neverPrinted)
			u.configMap("config", "conf", nsxConfig("127.0.0.1", "secretName: nsx-login, secretNamespace: nsx, clientAuthCertFile: /tls/tls.crt"))
			u.workload("daemonset", "manager", `
containers:
- name: manager
  image: cloud-provider-vsphere
  args: [--cloud-config=/config/conf, --cluster-cidr=10.244.0.0/16, --cluster-name=shop]
  env:
  - {name: NSXT_CA_FILE, value: /ca/pem}
  - {name: NSXT_CLIENT_AUTH_KEY_FILE, value: /tls/tls.key}
  - {name: NSXT_PASSWORD, valueFrom: {secretKeyRef: {name: principal, key: password}}}
  volumeMounts: [{name: config, mountPath: /config}, {name: tls, mountPath: /tls}, {name: ca, mountPath: /ca}]
volumes: [{name: config, configMap: {name: config}}, {name: tls, secret: {secretName: principal}}, {name: ca, configMap: {name: ca}}]
`)
		},
		mentions: []string{"nsxt: true", "routes: true", "- name: nsx-login", "mountPath: /ca", "mountPath: /tls", "value: /ca/pem", "name: NSXT_PASSWORD"},
	},
}

func TestTheValuesEqualTheManagersSettings(t *testing.T) {
	t.Parallel()
	c := bedtest.Cluster(t, testbed.Options{})
	berth := &testbed.Berth{Cluster: c, Binary: bedtest.Binary(t), Kubeconfig: c.Kubeconfig}
	t.Run("whom it finds", func(t *testing.T) { testFindingTheManager(t, berth) })
	t.Run("of the chart's own pod", func(t *testing.T) { testValuesOfTheChart(t, berth) })
	t.Run("whom it trusts", func(t *testing.T) { testTrustingAnEndpoint(t, *berth) })
	t.Run("which NSX it trusts", func(t *testing.T) { testTrustingNSX(t, *berth) })
	for _, tc := range valuesCases {
		t.Run(tc.name, func(t *testing.T) {
			_, err := c.Client.CoreV1().Namespaces().Create(t.Context(), &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: tc.name}}, metav1.CreateOptions{})
			bedtest.Check(t, err)
			tc.install(upstreamCluster{t, c.Client, tc.name})
			source := tc.kind + "/" + tc.name + "/manager"
			result := bedtest.Run(t, berth, "values", "--from", source)
			output := result.Stderr + result.Stdout
			t.Log(output)
			expectOutput(t, result, tc.code, tc.mentions...)
			for _, text := range append([]string{neverPrinted}, tc.lacks...) {
				if strings.Contains(strings.ReplaceAll(output, "cloud-node-manager", ""), text) {
					t.Errorf("the output has %q", text)
				}
			}

			file, err := c.WriteFile("values", []byte(result.Stdout))
			bedtest.Check(t, err)
			manifests := run(t, "helm", "template", tc.name, "charts/berth", "--namespace="+tc.name, "--values="+file, "--no-hooks")
			bedtest.Apply(t, c, manifests, metav1.CreateOptions{})
			kind := strings.Replace(tc.kind, "pod", "daemonset", 1)
			wanted, got := settingsInEffect(t, c, source), settingsInEffect(t, c, kind+"/"+tc.name+"/"+tc.name+"-berth")
			for name := range wanted {
				if !reflect.DeepEqual(got[name], wanted[name]) {
					t.Errorf("the chart's %s is\n%+v, and the manager's\n%+v", name, got[name], wanted[name])
				}
			}
		})
	}
}

// testValuesOfTheChart wants the same arguments and volumes from the values of the chart's own pod.
func testValuesOfTheChart(t *testing.T, berth *testbed.Berth) {
	c := berth.Cluster
	u := upstreamCluster{t, c.Client, metav1.NamespaceDefault}
	u.secret("config", map[string]string{"cloud.conf": managedAzureConfig})
	for _, restarts := range []string{"true", "false"} {
		name := "berth-" + restarts
		render := func(values string) {
			manifests := run(t, "helm", "template", name, "charts/berth", "--namespace=default", "--no-hooks", values)
			bedtest.Apply(t, c, manifests, metav1.CreateOptions{})
		}
		podOf := func(name string) v1.PodSpec {
			set, err := c.Client.AppsV1().DaemonSets(u.namespace).Get(t.Context(), name, metav1.GetOptions{})
			bedtest.Check(t, err)
			return set.Spec.Template.Spec
		}
		render("--set=cloud=azure,cloudConfig.secret=config,credentials.envSecret=config,privateCA.configMap=ca," +
			"azure.workloadIdentity.enabled=true,azure.workloadIdentity.clientID=client,restartOnChange=" + restarts)
		wanted := podOf(name)
		result := bedtest.Run(t, berth, "values", "--from=ds/default/"+name)
		expectOutput(t, result, 0)
		// Another release cannot make the same account again.
		file, err := c.WriteFile("values", []byte(strings.Replace(result.Stdout, "serviceAccount:\n", "serviceAccount:\n  create: false\n", 1)))
		bedtest.Check(t, err)
		name += "-again"
		render("--values=" + file)
		if got := podOf(name); !reflect.DeepEqual(got, wanted) {
			t.Errorf("the pod was\n%s\nand is\n%s", wanted.String(), got.String())
		}
	}
}

func settingsInEffect(t *testing.T, c *testbed.Cluster, workload string) map[string]any {
	cmd := &cobra.Command{}
	cmd.SetContext(t.Context())
	cmd.SetErr(io.Discard)
	flags := managerflags.Add(cmd, drivers.All())
	bedtest.Check(t, cmd.Flags().Set("from", workload))
	s, err := flags.ResolveLeniently(c.Client)
	bedtest.Check(t, err)
	return map[string]any{
		"cloud": s.Driver.Name, "policy": s.Policy, "config": string(s.Source.Data), "cluster name": flags.ClusterName, "lease": flags.Lease,
		"config on the node": s.Manager.Locate(t.Context(), s.ConfigPath).HostPath, "node selector": s.Manager.Pod.Spec.NodeSelector,
	}
}

func expectOutput(t *testing.T, result testbed.Result, code int, mentions ...string) {
	t.Helper()
	if result.ExitCode != code {
		t.Fatalf("the exit code is not %d: %+v", code, result)
	}
	output := strings.Join(strings.Fields(result.Stderr+result.Stdout), " ")
	for _, text := range mentions {
		if !strings.Contains(output, text) {
			t.Errorf("no %q in %s", text, output)
		}
	}
}

func testFindingTheManager(t *testing.T, berth *testbed.Berth) {
	other := httptest.NewTLSServer(http.NotFoundHandler())
	defer other.Close()
	u := upstreamCluster{t, berth.Cluster.Client, metav1.NamespaceSystem}
	u.account(nil)
	u.workload("daemonset", "cloud-node-manager", upstreamAzureAgent)
	u.workload("daemonset", "hcloud-cloud-controller-manager", upstreamAWSPod, "--cloud-provider=hcloud")
	expectOutput(t, bedtest.Run(t, berth, "values"), 2, "is for the cloud hcloud", "--from KIND/NAME")

	// The other server knows no Node and no ServiceAccount.
	for _, node := range []string{"a", "b"} {
		u.workload("pod", "aws-cloud-controller-manager-"+node, upstreamAWSPod+"nodeName: "+node, "--controllers=service", "--master="+other.URL)
	}
	expectOutput(t, bedtest.Run(t, berth, "values", "-o", "json", "--cluster-name=typed"), 0,
		"pod/kube-system/aws-cloud-controller-manager-a", `"clusterName": "typed"`, `"host": "127.0.0.1"`)

	u.workload("daemonset", "berth", upstreamAWSPod, "--leader-elect-resource-name=berth")
	expectOutput(t, bedtest.Run(t, berth, "values"), 0, "settings of daemonset/kube-system/berth", "runs beside it")

	u.workload("deployment", "second-ccm", upstreamAWSPod, "--cluster-name=$(UNSET)")
	expectOutput(t, bedtest.Run(t, berth, "values"), 2, "--from daemonset/kube-system/berth", "--from deployment/kube-system/second-ccm")
	expectOutput(t, bedtest.Run(t, berth, "values", "--from=deploy/second-ccm"), 2, "--cluster-name", "UNSET")
	expectOutput(t, bedtest.Run(t, berth, "values", "--from=deploy/second-ccm", "--cluster-name=typed"), 0, "clusterName: typed")
	expectOutput(t, bedtest.Run(t, berth, "values", "--from=ds/none"), 2, "there is no daemonset none")

	u.workload("deployment", "unread", upstreamAWSPod+"  env: [{name: SOME, valueFrom: {secretKeyRef: {name: none, key: some}}}]", "--controllers=$(SOME)")
	expectOutput(t, bedtest.Run(t, berth, "values", "--from=deploy/unread"), 2, "cannot read the manager's --controllers", "kube-system/none")

	u.workload("deployment", "more", upstreamAWSPod, "$(MORE)")
	expectOutput(t, bedtest.Run(t, berth, "values", "--from=deploy/more"), 1, "# Missing: the arguments that")

	u.workload("deployment", "azure", upstreamAzurePod)
	for args, want := range map[string]string{
		"--from=deploy/azure":                             "deployment/azure\ndaemonset/cloud-node-manager\n",
		"--from=deploy/azure --controllers=*,-cloud-node": "deployment/azure\n",
		"--from=deploy/second-ccm --cluster-name=on-aws":  "deployment/second-ccm\n",
	} {
		if result := bedtest.Run(t, berth, strings.Fields("values --workloads "+args)...); result.Stdout != want {
			t.Errorf("%s: %+v", args, result)
		}
	}
}
