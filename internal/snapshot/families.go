package snapshot

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/plan"
)

// Families reads a cluster's IP families, the primary one first. It lists by name
// because upstream's roles allow no get on Services. A source that is refused is
// passed over and returned; any other failure is an error.
func Families(ctx context.Context, client kubernetes.Interface, policy plan.Policy) (families []cloud.Family, refusals []error, err error) {
	if families = plan.ClusterFamilies(policy, nil, nil); len(families) > 0 {
		return families, nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	named := metav1.ListOptions{FieldSelector: "metadata.name=kubernetes"}
	ranges, err := client.NetworkingV1().ServiceCIDRs().List(ctx, named)
	switch {
	case err == nil:
		if families = plan.ClusterFamilies(policy, ranges.Items, nil); len(families) > 0 {
			return families, nil, nil
		}
	case apierrors.IsForbidden(err):
		refusals = append(refusals, err)
	case !apierrors.IsNotFound(err):
		return nil, nil, err
	}
	services, err := client.CoreV1().Services(metav1.NamespaceDefault).List(ctx, named)
	if apierrors.IsForbidden(err) {
		return nil, append(refusals, err), nil
	} else if err != nil {
		return nil, nil, err
	}
	return plan.ClusterFamilies(policy, nil, services.Items), refusals, nil
}

// Families returns the IP families that the Snapshot's own objects show.
func (s *Snapshot) Families(policy plan.Policy) []cloud.Family {
	var ranges []networkingv1.ServiceCIDR
	for _, r := range s.ServiceCIDRs {
		ranges = append(ranges, *r)
	}
	var services []corev1.Service
	for _, service := range s.Services {
		services = append(services, *service)
	}
	return plan.ClusterFamilies(policy, ranges, services)
}
