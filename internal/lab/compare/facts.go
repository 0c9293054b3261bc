package compare

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/testbed"
)

// Facts is all that a manager decides, in the cluster and in the cloud, as one value for
// each key such as "node plain: InternalIP". It holds nothing that differs by chance.
type Facts map[string]string

// Difference is one key with two values. A fact that is missing is empty.
type Difference struct{ Key, Left, Right string }

// Differences returns the keys whose values differ, sorted.
func Differences(left, right Facts) []Difference {
	all := maps.Clone(left)
	maps.Copy(all, right)
	var differences []Difference
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if left[key] != right[key] {
			differences = append(differences, Difference{Key: key, Left: left[key], Right: right[key]})
		}
	}
	return differences
}

// Facts reads the present state.
func (w *World) Facts(ctx context.Context) (Facts, error) {
	nodes, err := w.cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	facts := maps.Clone(w.notes)
	for i := range nodes.Items {
		node := &nodes.Items[i]
		facts.addNode(w.memberNamed(node.Name).Machine.Name, node)
	}
	if router, hasRoutes := w.cloud.(sim.Router); hasRoutes {
		for _, route := range router.Routes() {
			facts["route "+route.CIDR.String()+": target"] = cmp.Or(route.ProviderID, "no machine")
			facts["route "+route.CIDR.String()+": name"] = w.withoutUIDs(route.Name)
		}
	}
	if err := w.addBalancers(ctx, facts); err != nil {
		return nil, err
	}
	maps.DeleteFunc(facts, func(_, value string) bool { return value == "" })
	return facts, nil
}

func (f Facts) addNode(machine string, node *corev1.Node) {
	prefix := "node " + machine + ": "
	f[prefix+"name"] = node.Name
	f[prefix+"providerID"] = node.Spec.ProviderID
	f[prefix+"podCIDRs"] = strings.Join(node.Spec.PodCIDRs, ",")
	for _, address := range node.Status.Addresses {
		f[prefix+string(address.Type)] = strings.Join(testbed.Addresses(node, address.Type), ",")
	}
	for key, value := range node.Labels {
		f[prefix+"label "+key] = cmp.Or(value, `""`)
	}
	for key, value := range node.Annotations {
		f[prefix+"annotation "+key] = cmp.Or(value, `""`)
	}
	for _, taint := range node.Spec.Taints {
		// kube-controller-manager, which does not run here, makes this one follow the condition.
		if taint.Key != corev1.TaintNodeNetworkUnavailable {
			f[prefix+"taint "+taint.Key] = string(taint.Effect)
		}
	}
	for _, condition := range node.Status.Conditions {
		f[prefix+"condition "+string(condition.Type)] = string(condition.Status) + " " + condition.Reason
	}
}

// withoutUIDs replaces the UIDs in a resource's name, which the API server draws at random.
func (w *World) withoutUIDs(name string) string {
	for _, m := range w.members {
		if m.uid != "" {
			name = strings.ReplaceAll(name, m.uid, "(UID of "+m.Machine.Name+")")
		}
	}
	return name
}
