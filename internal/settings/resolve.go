package settings

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/cloud-provider/names"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/plan"
)

// Setup is what the flags and the cloud config come to.
type Setup struct {
	Driver cloud.Driver
	Source cloud.Source
	Config cloud.Config
	Policy plan.Policy
	// WatchLoadBalancers is true when --controllers covers the Service controller and the cloud
	// config has no load balancers, so that the operator may believe that load balancers are served.
	WatchLoadBalancers bool
	// RestartOnChange is true when the manager is to exit once Source changes.
	RestartOnChange bool
	// Empty, when set, says that the cloud config was named and holds nothing.
	Empty string
	// BalancerWarnings holds those of the Notices that are about mistakes in the sections for load balancers.
	BalancerWarnings []string
	// Notices say what will not happen although the flags seem to ask for it.
	Notices []string
	// NoEffect holds those of the Notices that name a flag or a gate which does nothing.
	NoEffect []string
}

// resolver collects every mistake, so that they are reported at once.
type resolver struct {
	*Flags
	Setup
	mistakes []error
}

func (r *resolver) refuse(format string, args ...any) {
	r.mistakes = append(r.mistakes, fmt.Errorf(format, args...))
}

func (r *resolver) notice(format string, args ...any) {
	r.Notices = append(r.Notices, fmt.Sprintf(format, args...))
}

func (r *resolver) noEffect(format string, args ...any) {
	r.NoEffect = append(r.NoEffect, fmt.Sprintf(format, args...))
}

// Resolve checks the flags and loads the cloud config. secret is nil where there is
// no cluster. The error has one line for each mistake.
func (f *Flags) Resolve(ctx context.Context, drivers []cloud.Driver, secret SecretReader) (*Setup, error) {
	return f.resolve(drivers, func() (cloud.Source, error) { return f.ReadSource(ctx, secret) })
}

// ResolveSource is Resolve for a cloud config that has been read already.
func (f *Flags) ResolveSource(drivers []cloud.Driver, source cloud.Source) (*Setup, error) {
	return f.resolve(drivers, func() (cloud.Source, error) { return source, nil })
}

func (f *Flags) resolve(drivers []cloud.Driver, read func() (cloud.Source, error)) (*Setup, error) {
	r := &resolver{Flags: f}
	running := r.controllers()
	r.Policy.Nodes = running.runs(names.CloudNodeController)
	r.Policy.Lifecycle = running.runs(names.CloudNodeLifecycleController)
	r.addresses()
	r.Policy.ClusterCIDRs = r.rangePair("--cluster-cidr", f.ClusterCIDR)
	r.Policy.ServiceCIDRs = r.rangePair("--service-cluster-ip-range", f.serviceCIDRs)
	r.networkGate()
	r.deletionMode()
	r.featureGates()
	r.lackingFeatures()

	wantsRoutes := running.runs(names.NodeRouteController) && f.ConfigureCloudRoutes
	r.load(drivers, read, wantsRoutes, r.wantsServices(running) && !f.NeedsNoBalancers)
	r.services(running)
	r.allocation(running.runs(IPAMController))
	if len(r.mistakes) > 0 {
		return nil, errors.Join(r.mistakes...)
	}

	traits := r.Policy.Traits
	r.Policy.Routes = wantsRoutes && traits.Routes && len(r.Policy.ClusterCIDRs) > 0
	switch {
	case wantsRoutes && traits.Routes && !r.Policy.Routes:
		r.notice("Routes are not managed, because --cluster-cidr is not set. Set it, or --configure-cloud-routes=false to silence this.")
	case wantsRoutes && !traits.Routes && len(r.Policy.ClusterCIDRs) > 0:
		r.notice("Routes are not managed: this cloud config has none. Set --configure-cloud-routes=false to silence this.")
	}
	if !r.Policy.Nodes {
		r.notice("%s", strings.TrimSpace("The cloud-node controller is off, so berth initialises no Node and writes no address. "+traits.NodeAgent))
	}
	r.RestartOnChange = traits.RestartOnChange || f.dynamicReloading
	r.Notices = append(r.Notices, r.NoEffect...)
	return &r.Setup, nil
}

func (r *resolver) load(drivers []cloud.Driver, read func() (cloud.Source, error), routes, services bool) {
	var known []string
	for _, d := range drivers {
		if known = append(known, d.Name); strings.EqualFold(d.Name, strings.TrimSpace(r.CloudProvider)) {
			r.Driver = d
		}
	}
	switch {
	case r.CloudProvider == "":
		r.refuse("--cloud-provider is required; use one of %s", strings.Join(known, ", "))
		return
	case r.Driver.Name == "":
		r.refuse("--cloud-provider: %q is not a cloud that berth has; use one of %s", r.CloudProvider, strings.Join(known, ", "))
		return
	}
	var err error
	if r.Source, err = read(); err == nil {
		r.Config, err = r.Driver.Load(r.Source, cloud.Options{
			ClusterName: r.ClusterName, Routes: routes, LacksClusterCIDR: routes && r.ClusterCIDR == "", LeavesServices: !services,
			MultiProject: r.multiProject, NodeLabels: r.nodeLabels, L4: r.l4Options(),
		})
	}
	if err != nil {
		r.Config, r.mistakes = nil, append(r.mistakes, err)
		return
	}
	r.Policy.Traits = r.Config.Traits()
	if r.Source.Name != "" && len(bytes.TrimSpace(r.Source.Data)) == 0 {
		r.Empty = fmt.Sprintf("The cloud config %s is empty, so every default applies.", r.Source.Name)
		r.notice("%s", r.Empty)
	}
}
