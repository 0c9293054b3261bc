package plan

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/finding"
)

// Cluster is what is known about the whole cluster.
type Cluster struct {
	// Families are those of its Services, the primary one first.
	Families []cloud.Family
	// Unreadable, when set, is why Families could not be read. It holds new Nodes.
	Unreadable string
}

// ClusterFamilies returns the cluster's IP families, the primary one first, from the
// first source that has any: the flag, the ServiceCIDR "kubernetes", and the Service
// default/kubernetes. Other objects in the lists are passed over.
func ClusterFamilies(policy Policy, ranges []networkingv1.ServiceCIDR, services []v1.Service) []cloud.Family {
	if families := FamiliesOf(policy.ServiceCIDRs); len(families) > 0 {
		return families
	}
	for _, r := range ranges {
		if families := FamiliesOf(parseRanges(r.Spec.CIDRs)); r.Name == "kubernetes" && len(families) > 0 {
			return families
		}
	}
	var families []cloud.Family
	for _, s := range services {
		if s.Namespace != v1.NamespaceDefault || s.Name != "kubernetes" {
			continue
		}
		for _, f := range s.Spec.IPFamilies {
			if family, ok := cloud.ParseFamily(string(f)); ok {
				families = withFamily(families, family)
			}
		}
		if a, err := cloud.ParseAddr(s.Spec.ClusterIP); err == nil {
			families = withFamily(families, cloud.FamilyOf(a))
		}
	}
	return families
}

// LoadBalancerFinalizer marks a Service whose load balancer upstream has made.
const LoadBalancerFinalizer = "service.kubernetes.io/load-balancer-cleanup"

// UnservedLoadBalancer reports a Service whose load balancer nothing would keep up
// to date once berth has taken the whole of upstream's place.
func UnservedLoadBalancer(s *v1.Service) (finding.Finding, bool) {
	if !slices.Contains(s.Finalizers, LoadBalancerFinalizer) {
		return finding.Finding{}, false
	}
	return finding.New(finding.LoadBalancerUnserved, "",
		fmt.Sprintf("The Service %s/%s has a cloud load balancer, and berth does not serve it: "+
			"it will go dark as Nodes are replaced", s.Namespace, s.Name),
		"Let berth run its service controller, which on vSphere needs the section loadBalancer in the cloud config. "+
			"Otherwise run upstream's manager beside berth with --controllers=service, "+
			"and add -service to berth's --controllers (the chart's sideBySide value does)"), true
}
