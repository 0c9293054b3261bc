package compare

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/lab/testbed"
)

// What the Services of more than one cloud are made from.
var (
	local      = testbed.WithTrafficPolicy(corev1.ServiceExternalTrafficPolicyLocal)
	webPorts   = testbed.WithPorts(80, 443)
	fromOffice = testbed.WithSources(officeRange)
	// annotatedRanges is the older way to give source ranges.
	annotatedRanges = testbed.WithAnnotation(corev1.AnnotationLoadBalancerSourceRangesKey, officeRange+", "+partnerRange)
)

// annotated sets annotations that are written as KEY=VALUE, with no prefix.
func annotated(prefix string, annotations ...string) testbed.ServiceOption {
	return func(s *corev1.Service) {
		for _, annotation := range annotations {
			key, value, _ := strings.Cut(annotation, "=")
			testbed.WithAnnotation(prefix+key, value)(s)
		}
	}
}

func notAnnotated(prefix string, keys ...string) testbed.ServiceOption {
	return func(s *corev1.Service) {
		for _, key := range keys {
			testbed.WithoutAnnotation(prefix + key)(s)
		}
	}
}

func udp(s *corev1.Service) {
	s.Spec.Ports = nil
	testbed.WithPort(corev1.ProtocolUDP, 53)(s)
}

func sticky(s *corev1.Service) { s.Spec.SessionAffinity = corev1.ServiceAffinityClientIP }

func withClass(class string) testbed.ServiceOption {
	return func(s *corev1.Service) { s.Spec.LoadBalancerClass = &class }
}

// at sets loadBalancerIP.
func at(address string) testbed.ServiceOption {
	return func(s *corev1.Service) { s.Spec.LoadBalancerIP = address }
}

func withoutNodePorts(s *corev1.Service) { s.Spec.AllocateLoadBalancerNodePorts = new(false) }

func toClusterIP(s *corev1.Service) {
	s.Spec.Type = corev1.ServiceTypeClusterIP
	s.Spec.ExternalTrafficPolicy = ""
	s.Spec.AllocateLoadBalancerNodePorts = nil
	testbed.WithPorts(80)(s)
}
