package vsphere

import (
	"context"
	"fmt"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"berth.internal/berth/internal/cloud"
)

// pageSize is the most that vCenter gives in one reply.
const pageSize = 1000

type reference = types.ManagedObjectReference

var (
	identityProperties = []string{"summary.config.uuid", "summary.config.template", "guest.hostName"}
	metadataProperties = []string{fmt.Sprintf("config.extraConfig[%q]", metadataKey), fmt.Sprintf("config.extraConfig[%q]", encodingKey)}
)

// propertiesFor names no more than a need asks for: whole configs are what make
// upstream's reads slow.
func propertiesFor(need cloud.Need) []string {
	names := append([]string{"name", "runtime.powerState"}, identityProperties...)
	if need.Has(cloud.NeedAddresses) {
		names = append(names, "guest.net")
	}
	if need.Has(cloud.NeedLabels) {
		names = append(names, "summary.config.numCpu", "summary.config.memorySizeMB", "summary.config.guestId", "runtime.host", "resourcePool")
	}
	return names
}

// retrieve reads every page. An object that is gone is left out.
// Any other property that cannot be read fails the whole read.
func (c *center) retrieve(ctx context.Context, s *soapSession, objects []types.ObjectSpec, properties []types.PropertySpec, read func(types.ObjectContent)) error {
	collector := s.ServiceContent.PropertyCollector
	first, err := methods.RetrievePropertiesEx(ctx, s.Client, &types.RetrievePropertiesEx{
		This: collector, Options: types.RetrieveOptions{MaxObjects: pageSize},
		SpecSet: []types.PropertyFilterSpec{{ObjectSet: objects, PropSet: properties, ReportMissingObjectsInResults: new(true)}},
	})
	if err != nil {
		return err
	}
	for page := first.Returnval; page != nil; {
		for _, object := range page.Objects {
			for _, missing := range object.MissingSet {
				if _, gone := missing.Fault.Fault.(*types.ManagedObjectNotFound); !gone {
					return c.failure(soap.WrapVimFault(missing.Fault.Fault))
				}
			}
			if len(object.MissingSet) == 0 {
				read(object)
			}
		}
		if page.Token == "" {
			break
		}
		next, err := methods.ContinueRetrievePropertiesEx(ctx, s.Client, &types.ContinueRetrievePropertiesEx{This: collector, Token: page.Token})
		if err != nil {
			return err
		}
		page = &next.Returnval
	}
	return nil
}

func objectSpecs(refs []reference, follow ...types.BaseSelectionSpec) []types.ObjectSpec {
	specs := make([]types.ObjectSpec, len(refs))
	for i, ref := range refs {
		specs[i] = types.ObjectSpec{Obj: ref, SelectSet: follow}
	}
	return specs
}

// traversal follows one property of a kind of object, and then the named traversals.
func traversal(kind, path string, then ...string) types.BaseSelectionSpec {
	spec := &types.TraversalSpec{SelectionSpec: types.SelectionSpec{Name: path}, Type: kind, Path: path}
	for _, name := range then {
		spec.SelectSet = append(spec.SelectSet, &types.SelectionSpec{Name: name})
	}
	return spec
}

func (c *center) readMachines(ctx context.Context, objects []types.ObjectSpec, properties []string) (machines []*machine, err error) {
	err = c.withSOAP(ctx, func(s *soapSession) error {
		machines = nil
		return c.retrieve(ctx, s, objects, []types.PropertySpec{{Type: "VirtualMachine", PathSet: properties}}, func(object types.ObjectContent) {
			if len(object.PropSet) > 0 {
				machines = append(machines, c.fromContent(object))
			}
		})
	})
	return machines, err
}

func (c *center) fromContent(object types.ObjectContent) *machine {
	m := &machine{center: c, ref: object.Obj}
	texts, refs := map[string]string{}, map[string]reference{}
	for _, p := range object.PropSet {
		switch value := p.Val.(type) {
		case string:
			texts[p.Name] = value
		case types.OptionValue:
			texts[value.Key], _ = value.Value.(string)
		case types.VirtualMachinePowerState:
			m.stopped = isOff(string(value))
		case bool:
			m.template = value
		case int32:
			if p.Name == "summary.config.numCpu" {
				m.cpus = value
			} else {
				m.memoryMB = value
			}
		case reference:
			refs[p.Name] = value
		case types.ArrayOfGuestNicInfo:
			for _, n := range value.GuestNicInfo {
				m.nics = append(m.nics, fromGuestNIC(n))
			}
		}
	}
	m.name, m.uuid, m.hostName, m.guestID = texts["name"], parseUUID(texts["summary.config.uuid"]), texts["guest.hostName"], texts["summary.config.guestId"]
	m.host, m.pool = refs["runtime.host"], refs["resourcePool"]
	if texts[metadataKey] != "" {
		m.static = staticAddresses(texts[metadataKey], texts[encodingKey])
	}
	return m
}

func fromGuestNIC(n types.GuestNicInfo) guestNIC {
	var detailed []guestAddress
	if n.IpConfig != nil {
		for _, a := range n.IpConfig.IpAddress {
			detailed = append(detailed, guestAddress{a.IpAddress, a.PrefixLength, a.Origin, a.State})
		}
	}
	return newNIC(n.Network, n.DeviceConfigId, n.IpAddress, detailed)
}
