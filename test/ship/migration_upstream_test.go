//go:build ship

package ship

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"berth.internal/berth/internal/lab/sim/vcsim"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

// upstreamAccount is the ServiceAccount of each of upstream's managers.
const upstreamAccount = "cloud-controller-manager"

// upstreamCluster makes upstream's objects in one namespace.
type upstreamCluster struct {
	*testing.T
	client    kubernetes.Interface
	namespace string
}

// ofUpstreamsRelease marks an object as Helm does.
func ofUpstreamsRelease(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Annotations: map[string]string{"meta.helm.sh/release-name": "upstream"}}
}

func (u upstreamCluster) configMap(name, key, text string) {
	object := &v1.ConfigMap{ObjectMeta: ofUpstreamsRelease(name), Data: map[string]string{key: text}}
	_, err := u.client.CoreV1().ConfigMaps(u.namespace).Create(u.Context(), object, metav1.CreateOptions{})
	bedtest.Check(u, err)
}

func (u upstreamCluster) secret(name string, data map[string]string) {
	object := &v1.Secret{ObjectMeta: ofUpstreamsRelease(name), StringData: data}
	_, err := u.client.CoreV1().Secrets(u.namespace).Create(u.Context(), object, metav1.CreateOptions{})
	bedtest.Check(u, err)
}

func (u upstreamCluster) account(annotations map[string]string) {
	object := &v1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: upstreamAccount, Annotations: annotations}}
	_, err := u.client.CoreV1().ServiceAccounts(u.namespace).Create(u.Context(), object, metav1.CreateOptions{})
	bedtest.Check(u, err)
}

// role grants what the roles of upstream's four managers have in common.
func (u upstreamCluster) role() {
	rule := func(group, resources, verbs string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: strings.Fields(resources), Verbs: strings.Fields(verbs)}
	}
	meta := metav1.ObjectMeta{Name: "system:cloud-controller-manager"}
	_, err := u.client.RbacV1().ClusterRoles().Create(u.Context(), &rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
		rule("", "events", "create patch update"),
		rule("", "nodes", "get list watch patch update"),
		rule("", "nodes/status services/status", "patch"),
		rule("", "services", "list watch update"),
		rule("", "serviceaccounts", "create"),
		rule("coordination.k8s.io", "leases", "create get update"),
	}}, metav1.CreateOptions{})
	bedtest.Check(u, err)
	_, err = u.client.RbacV1().ClusterRoleBindings().Create(u.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: meta.Name},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: u.namespace, Name: upstreamAccount}},
	}, metav1.CreateOptions{})
	bedtest.Check(u, err)
}

// workload makes one of a kind from a pod's spec in YAML. Its first container gets some more arguments.
func (u upstreamCluster) workload(kind, name, spec string, args ...string) {
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"k8s-app": name}}
	pod := v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels}}
	bedtest.Check(u, yaml.UnmarshalStrict([]byte(spec), &pod.Spec))
	pod.Spec.Containers[0].Args = append(pod.Spec.Containers[0].Args, args...)
	if kind != "pod" {
		pod.Spec.ServiceAccountName = upstreamAccount
	}
	selector := &metav1.LabelSelector{MatchLabels: meta.Labels}
	var err error
	switch kind {
	case "daemonset":
		object := &appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: pod}}
		_, err = u.client.AppsV1().DaemonSets(u.namespace).Create(u.Context(), object, metav1.CreateOptions{})
	case "deployment":
		object := &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Selector: selector, Template: pod}}
		_, err = u.client.AppsV1().Deployments(u.namespace).Create(u.Context(), object, metav1.CreateOptions{})
	default:
		meta.Annotations = map[string]string{v1.MirrorPodAnnotationKey: "hash"}
		_, err = u.client.CoreV1().Pods(u.namespace).Create(u.Context(), &v1.Pod{ObjectMeta: meta, Spec: pod.Spec}, metav1.CreateOptions{})
	}
	bedtest.Check(u, err)
}

// These have the commands, arguments, placement and volumes of upstream's charts, and of its manifest for GCE.
const (
	upstreamPlacement = `
hostNetwork: true
nodeSelector: {node-role.kubernetes.io/control-plane: ""}
tolerations: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
`
	upstreamAWSPod = upstreamPlacement + `
containers:
- name: aws-cloud-controller-manager
  image: provider-aws/cloud-controller-manager:v1.35.0
  args: [--v=2, --cloud-provider=aws, --use-service-account-credentials=true]
`
	upstreamAWSConfig = `
  volumeMounts: [{name: config, mountPath: /etc/aws}]
volumes: [{name: config, configMap: {name: aws-config}}]
`
	upstreamAzurePod = upstreamPlacement + `
containers:
- name: cloud-controller-manager
  image: azure-cloud-controller-manager:v1.35.4
  command: [cloud-controller-manager]
  args: [--cloud-provider=azure, "--controllers=*,-cloud-node", --leader-elect=true, --route-reconciliation-period=10s, --secure-port=10268, --v=2]
  volumeMounts:
  - {name: etc-kubernetes, mountPath: /etc/kubernetes}
  - {name: ssl-mount, mountPath: /etc/ssl, readOnly: true}
  - {name: azure-identity-token, mountPath: /var/run/secrets/azure/tokens, readOnly: true}
volumes:
- {name: etc-kubernetes, hostPath: {path: /etc/kubernetes}}
- {name: ssl-mount, hostPath: {path: /etc/ssl}}
- name: azure-identity-token
  projected: {sources: [{serviceAccountToken: {audience: "api://AzureADTokenExchange", path: azure-identity-token}}]}
`
	upstreamAzureAgent = `
hostNetwork: true
containers:
- name: cloud-node-manager
  image: azure-cloud-node-manager:v1.35.4
  command: [cloud-node-manager]
  args: [--node-name=$(NODE_NAME)]
  env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
`
	upstreamGCEPod = upstreamPlacement + `
containers:
- name: cloud-controller-manager
  image: cloud-provider-gcp/cloud-controller-manager:v35.0.0
  args: [--cloud-provider=gce, --cloud-config=/etc/kubernetes/cloud.config, --allow-untagged-cloud]
  env: [{name: KUBERNETES_SERVICE_HOST, value: 127.0.0.1}]
  volumeMounts: [{name: cloudconfig, mountPath: /etc/kubernetes/cloud.config, readOnly: true}]
volumes: [{name: cloudconfig, hostPath: {path: /etc/kubernetes/cloud.config}}]
`
	upstreamVSpherePod = upstreamPlacement + `
securityContext: {runAsUser: 1001, fsGroup: 1001}
containers:
- name: vsphere-cpi
  image: cloud-provider-vsphere:v1.36.0
  args: [--cloud-provider=vsphere, --v=2, --cloud-config=/etc/cloud/vsphere.conf]
  volumeMounts: [{name: vsphere-config-volume, mountPath: /etc/cloud, readOnly: true}, {name: ca, mountPath: %q}]
volumes:
- {name: vsphere-config-volume, configMap: {name: cloud-config}}
- {name: ca, configMap: {name: vcenter-ca, items: [%s]}}
`
)

// installVSphere moves the simulator's password into a Secret, where upstream's chart has it.
func (u upstreamCluster) installVSphere(config string, args []string) {
	server := regexp.MustCompile(`server: "(.*)"`).FindStringSubmatch(config)[1]
	u.secret("vsphere-cloud-secret", map[string]string{server + ".username": vcsim.User, server + ".password": vcsim.Password})
	config = regexp.MustCompile(`(?m)^ +(user|password): .*\n`).ReplaceAllString(config, "")
	config += fmt.Sprintf("global:\n  secretName: vsphere-cloud-secret\n  secretNamespace: %s\n", u.namespace)
	u.configMap("cloud-config", "vsphere.conf", config)

	// vCenter and NSX have their CA files in one folder, and both can be the same bundle.
	var folder, bundle string
	var items []string
	for _, match := range regexp.MustCompile(`caFile: "(.*)"`).FindAllStringSubmatch(config, -1) {
		ca, err := os.ReadFile(match[1])
		bedtest.Check(u, err)
		folder, bundle = filepath.Dir(match[1]), bundle+string(ca)
		items = append(items, fmt.Sprintf("{key: ca.crt, path: %q}", filepath.Base(match[1])))
	}
	u.configMap("vcenter-ca", "ca.crt", bundle)
	u.workload("daemonset", "vsphere-cpi", fmt.Sprintf(upstreamVSpherePod, folder, strings.Join(items, ", ")), args...)
}
