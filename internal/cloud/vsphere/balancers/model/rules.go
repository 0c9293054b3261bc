// Package model says which NSX objects a Service needs, and reads those that exist as the
// planner's parts. It makes no call.
//
// A Service has one IP allocation. Each of its ports has a virtual server, a pool and, for TCP, a
// monitor. The virtual servers of all Services run on one load balancer service.
package model

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere/config"
	"berth.internal/berth/internal/finding"
)

const annotationPrefix = "loadbalancer.vmware.io/"

// AnnotationClass picks a class of the cloud config. It is the only annotation.
const AnnotationClass = annotationPrefix + "class"

// Rules implements cloud.ServiceRules.
type Rules struct{ Config *config.Balancers }

// Traits implements cloud.ServiceRules.
func (Rules) Traits() cloud.ServiceTraits { return cloud.ServiceTraits{} }

// Review implements cloud.ServiceRules.
func (r Rules) Review(service cloud.Service) cloud.Review {
	return cloud.Review{Objections: slices.Concat(
		r.reviewAnnotations(service),
		reviewPorts(service),
		reviewPinnedIP(service),
		reviewSources(service),
	)}
}

func objection(code finding.Code, cause, fix string) cloud.Objection {
	return cloud.Objection{Code: code, Problem: cloud.Problem{Cause: cause, Fix: fix}}
}

func className(service cloud.Service) string {
	return cmp.Or(strings.TrimSpace(service.Annotations[AnnotationClass]), config.DefaultClass)
}

func (r Rules) reviewAnnotations(service cloud.Service) []cloud.Objection {
	var objections []cloud.Objection
	if _, exists := r.Config.Classes[className(service)]; !exists {
		objections = append(objections, objection(finding.AnnotationInvalid,
			fmt.Sprintf("the annotation %s is %.200q, which is no class of the cloud config", AnnotationClass, className(service)),
			fmt.Sprintf("set it to one of %q, or remove it", slices.Sorted(maps.Keys(r.Config.Classes)))))
	}
	for _, key := range slices.Sorted(maps.Keys(service.Annotations)) {
		if key != AnnotationClass && strings.HasPrefix(strings.ToLower(key), annotationPrefix) {
			objections = append(objections, objection(finding.AnnotationUnknown,
				fmt.Sprintf("the annotation %.200s is not known, and has no effect", key),
				"write "+AnnotationClass+" if that is what you meant, or remove it"))
		}
	}
	return objections
}

func reviewPorts(service cloud.Service) []cloud.Objection {
	var objections []cloud.Objection
	for _, port := range service.Ports {
		switch {
		case port.Protocol != tcp && port.Protocol != udp:
			objections = append(objections, objection(finding.LoadBalancerUnsupported,
				fmt.Sprintf("port %d has the protocol %.20s, and NSX balances only TCP and UDP", port.Port, port.Protocol),
				"move that port to a Service of another type"))
		case port.NodePort == 0:
			objections = append(objections, objection(finding.LoadBalancerUnsupported,
				fmt.Sprintf("port %d has no node port, and NSX reaches the Nodes by no other", port.Port),
				"set spec.allocateLoadBalancerNodePorts to true, or give the port a nodePort"))
		}
	}
	return objections
}

// pinnedIP returns spec.loadBalancerIP in canonical form, or nothing.
func pinnedIP(service cloud.Service) string { return canonical(service.PinnedIP) }

// canonical returns nothing for text that is no address.
func canonical(text string) string {
	address, err := cloud.ParseAddr(text)
	if err != nil {
		return ""
	}
	return address.String()
}

func reviewPinnedIP(service cloud.Service) []cloud.Objection {
	if service.PinnedIP == "" || pinnedIP(service) != "" {
		return nil
	}
	return []cloud.Objection{objection(finding.AnnotationInvalid,
		fmt.Sprintf("spec.loadBalancerIP is %.100q, which is no address", service.PinnedIP),
		"set it to an address of the class's IP pool, or remove it")}
}

// reviewSources objects to any range short of everyone. A virtual server lets all sources in, and
// kube-proxy does not filter what arrives at a node port.
func reviewSources(service cloud.Service) []cloud.Objection {
	family := cloud.IPv4
	if len(service.Families) > 0 {
		family = service.Families[0]
	}
	isEveryone := func(source netip.Prefix) bool { return source.Bits() == 0 && cloud.FamilyOf(source.Addr()) == family }
	if len(service.Sources) == 0 || slices.ContainsFunc(service.Sources, isEveryone) {
		return nil
	}
	exposure := objection(finding.LoadBalancerUnsupported,
		"the Service has source ranges, but an NSX load balancer lets in every source",
		"limit the sources with a rule of the gateway's firewall, and remove the ranges from the Service")
	exposure.Exposes = true
	return []cloud.Objection{exposure}
}
