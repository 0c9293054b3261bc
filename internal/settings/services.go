package settings

import (
	"strings"

	"k8s.io/cloud-provider/names"

	"berth.internal/berth/internal/cloud"
)

const (
	// UpstreamLease is the default lease of every upstream manager.
	UpstreamLease = "cloud-controller-manager"
	// sideBySideLease is the lease that the chart and the manual give a berth beside upstream's manager.
	sideBySideLease = "berth"
)

const sideBySide = "Keep upstream's manager running with --controllers=service, and run berth beside it with " +
	"--controllers=*,-service and a --leader-elect-resource-name and --secure-port of its own (the chart's sideBySide value does)."

const (
	addSection  = "Add the section loadBalancer to the cloud config, or leave Services to another manager. "
	mendSection = "Correct the cloud config. To run without load balancers, remove its sections loadBalancer and " +
		"loadBalancerClass, or set --controllers=*,-service."
)

// wantsServices reports whether the flags have berth serve Services, if the cloud config has load balancers.
func (r *resolver) wantsServices(running selection) bool {
	// Only a shared lease keeps two managers from serving one Service.
	isBesideUpstream := r.Lease == sideBySideLease && !running.named[names.ServiceLBController]
	return running.runs(names.ServiceLBController) && !isBesideUpstream
}

// services decides whether berth serves Services. It needs the cloud config's traits.
func (r *resolver) services(running selection) {
	if running.named["gke-service-lb-controller"] {
		r.refuse("--controllers asks for the Service load balancer controller of GKE, which berth does not have. " + sideBySide)
		return
	}
	// With a cloud config that did not load, there is no telling whether it has balancers.
	if r.Config == nil || r.stopsAtMistakes(running) {
		return
	}

	hasBalancers := r.Policy.Traits.Services != nil
	switch {
	case !running.runs(names.ServiceLBController):
	case !hasBalancers && running.named[names.ServiceLBController]:
		r.refuse("--controllers asks for the Service load balancer controller, but the cloud config sets up no load balancers. " +
			addSection + sideBySide)
	case !hasBalancers:
		r.WatchLoadBalancers = true
		r.notice("Service load balancers are not served, since the cloud config sets up none. " +
			"If the cluster has any, they stop following its Nodes. " + addSection + sideBySide)
	case !r.wantsServices(running):
		r.notice("Service load balancers are left to upstream's manager, since the lease is %s. Once no other manager "+
			"serves them, set --controllers=*,service. To silence this, set --controllers=*,-service.", sideBySideLease)
	default:
		r.Policy.Balancers = true
	}
}

// stopsAtMistakes reports those in the cloud config's sections for load balancers, and whether they stop a manager.
func (r *resolver) stopsAtMistakes(running selection) bool {
	config, isOptional := r.Config.(cloud.OptionalBalancers)
	if !isOptional || config.BalancerMistakes() == nil {
		return false
	}
	mistakes := strings.Split(config.BalancerMistakes().Error(), "\n")
	stops := r.wantsServices(running)
	switch {
	case !stops:
		r.BalancerWarnings = append(mistakes, "This stops nothing, since with these flags berth serves no Services.")
	case r.NeedsNoBalancers:
		r.BalancerWarnings = append(mistakes, "The manager would not start. "+mendSection)
	default:
		r.refuse("%w\n%s", config.BalancerMistakes(), mendSection)
	}
	r.Notices = append(r.Notices, r.BalancerWarnings...)
	return stops
}
