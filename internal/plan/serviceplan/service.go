package serviceplan

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/finding"
)

// Name returns NAMESPACE/NAME.
func Name(service *v1.Service) string { return service.Namespace + "/" + service.Name }

// WantsBalancer reports whether a Service asks the cloud controller manager for a balancer.
func WantsBalancer(service *v1.Service) bool {
	isDefaultClass := service.Spec.Type == v1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil
	return isDefaultClass && service.DeletionTimestamp == nil
}

// Concerns reports whether there is anything to plan for a Service. A living Service of
// another class is left alone even with the finalizer, which other controllers use too.
func Concerns(service *v1.Service, rules cloud.ServiceRules) bool {
	isOver := service.DeletionTimestamp != nil || service.Spec.Type != v1.ServiceTypeLoadBalancer
	return WantsBalancer(service) || (isOver && IsGuarded(service, rules))
}

// Ingress returns the addresses and host names in a Service's status.
func Ingress(service *v1.Service) []string {
	var ingress []string
	for _, entry := range service.Status.LoadBalancer.Ingress {
		ingress = append(ingress, cmp.Or(entry.IP, entry.Hostname))
	}
	return ingress
}

// Spec returns what a Service asks of the cloud. It lacks any source range that cannot be
// read; such a Service is never planned as asked.
func Spec(service *v1.Service) cloud.Service {
	sources, _ := sourcesOf(service)
	spec := cloud.Service{
		Namespace:   service.Namespace,
		Name:        service.Name,
		UID:         string(service.UID),
		Annotations: service.Annotations,
		Finalizers:  service.Finalizers,
		Sources:     sources,
		Sticky:      service.Spec.SessionAffinity == v1.ServiceAffinityClientIP,
		PinnedIP:    service.Spec.LoadBalancerIP,
		Ingress:     Ingress(service),
	}
	spec.SourcesInSpec = len(service.Spec.LoadBalancerSourceRanges) > 0
	spec.IsOver = !WantsBalancer(service)
	spec.HasFinalizer = HasFinalizer(service)
	spec.IsNew = WantsBalancer(service) && !spec.HasFinalizer && len(spec.Ingress) == 0
	for _, port := range service.Spec.Ports {
		spec.Ports = append(spec.Ports, portOf(port))
	}
	for _, name := range service.Spec.IPFamilies {
		if family, known := cloud.ParseFamily(string(name)); known {
			spec.Families = append(spec.Families, family)
		}
	}
	if policy := service.Spec.IPFamilyPolicy; policy != nil {
		spec.RequiresBoth = *policy == v1.IPFamilyPolicyRequireDualStack
	}
	if service.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal {
		spec.HealthPort = service.Spec.HealthCheckNodePort
	}
	return spec
}

func portOf(port v1.ServicePort) cloud.Port {
	result := cloud.Port{
		Name:     port.Name,
		Protocol: string(cmp.Or(port.Protocol, v1.ProtocolTCP)),
		Port:     port.Port,
		NodePort: port.NodePort,
	}
	if port.AppProtocol != nil {
		result.AppProtocol = *port.AppProtocol
	}
	return result
}

// sourcesOf reads the source ranges as upstream does: the field, else the annotation.
func sourcesOf(service *v1.Service) ([]netip.Prefix, []cloud.Objection) {
	place, texts := "spec.loadBalancerSourceRanges", service.Spec.LoadBalancerSourceRanges
	annotation := strings.TrimSpace(service.Annotations[v1.AnnotationLoadBalancerSourceRangesKey])
	if len(texts) == 0 && annotation != "" {
		place, texts = "the annotation "+v1.AnnotationLoadBalancerSourceRangesKey, strings.Split(annotation, ",")
	}
	var sources []netip.Prefix
	var objections []cloud.Objection
	for _, text := range texts {
		source, err := netip.ParsePrefix(strings.TrimSpace(text))
		// An IPv4 range in IPv6 form means different things to different firewalls.
		if err != nil || source.Addr().Is4In6() {
			objections = append(objections, cloud.Objection{
				Code: finding.AnnotationInvalid,
				Problem: cloud.Problem{
					Cause: fmt.Sprintf("%s has %.100q, which is no range", place, text),
					Fix:   "write each range as an address and a prefix length, such as 192.0.2.0/24",
				},
			})
		} else if !slices.Contains(sources, source.Masked()) {
			sources = append(sources, source.Masked())
		}
	}
	return sources, objections
}
