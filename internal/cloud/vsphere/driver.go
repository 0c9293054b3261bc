// Package vsphere is the adapter for VMware vCenter and NSX. It assembles the packages below it.
package vsphere

import (
	"errors"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere/access"
	"berth.internal/berth/internal/cloud/vsphere/balancers"
	"berth.internal/berth/internal/cloud/vsphere/balancers/model"
	"berth.internal/berth/internal/cloud/vsphere/config"
	"berth.internal/berth/internal/cloud/vsphere/instances"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
	"berth.internal/berth/internal/cloud/vsphere/routes"
	"berth.internal/berth/internal/cloud/vsphere/session"
)

// Driver is the vsphere cloud provider.
var Driver = cloud.Driver{Name: "vsphere", Load: load, IsDump: instances.IsDump}

// loaded is a config that can be connected.
type loaded struct{ *config.Config }

func load(source cloud.Source, options cloud.Options) (cloud.Config, error) {
	c, err := config.Load(source, options)
	if err != nil {
		return nil, err
	}
	return loaded{c}, nil
}

// Traits implements cloud.Config.
func (l loaded) Traits() cloud.Traits {
	traits := l.Config.Traits()
	if l.Balancers != nil {
		traits.Services = model.Rules{Config: l.Balancers}
	}
	return traits
}

// Connect implements cloud.Config.
func (l loaded) Connect(env cloud.Env) (*cloud.Connection, error) {
	vCenters, vCenterErr := session.Open(l.Config, env)
	var manager *nsx.Client
	var nsxErr error
	if l.NSX != nil {
		manager, nsxErr = nsx.Open(l.NSX, env)
	}
	if err := errors.Join(vCenterErr, nsxErr); err != nil {
		return nil, err
	}
	connection := &cloud.Connection{
		Instances: cloud.WithSuccessors(instances.NewFinder(l.Config, vCenters)),
		Tester:    access.NewTester(l.Config, vCenters, manager),
	}
	if l.Balancers != nil {
		connection.Balancers = balancers.New(l.Config, manager)
	}
	if l.Gateway != "" {
		connection.Routes = routes.New(l.Config, manager)
	}
	connection.Close = func() {
		session.Close(vCenters)
		if manager != nil {
			manager.Close()
		}
	}
	return connection, nil
}

// Access implements cloud.Config.
func (l loaded) Access() cloud.Access { return access.Of(l.Config) }

// Policies implements cloud.Config.
func (l loaded) Policies(grants []cloud.Grant) []cloud.Policy { return access.Policies(grants) }

// NewDump implements cloud.Config.
func (l loaded) NewDump() cloud.Dump { return instances.NewDump(l.Config) }
