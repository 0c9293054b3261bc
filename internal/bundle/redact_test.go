package bundle

import (
	"maps"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestEachCloudsAnnotationsAreKeptAndNoOthers(t *testing.T) {
	kept := map[string]string{
		"service.beta.kubernetes.io/aws-load-balancer-type":       "nlb",
		"service.beta.kubernetes.io/azure-load-balancer-internal": "true",
		"networking.gke.io/load-balancer-type":                    "Internal",
		"loadbalancer.vmware.io/class":                            "internal",
	}
	all := maps.Clone(kept)
	all["kubectl.kubernetes.io/last-applied-configuration"] = `{"name": "NSXT_PASSWORD", "value": "hunter2"}`
	if got := redactMeta(metav1.ObjectMeta{Annotations: all}).Annotations; !maps.Equal(got, kept) {
		t.Errorf("got %v", got)
	}
}
