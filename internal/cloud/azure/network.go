package azure

import (
	"context"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"berth.internal/berth/internal/cloud/adapt"
)

const (
	readNICs       = "Microsoft.Network/networkInterfaces/read"
	readPublic     = "Microsoft.Network/publicIPAddresses/read"
	readSetNICs    = "Microsoft.Compute/virtualMachineScaleSets/networkInterfaces/read"
	readSetPublic  = "Microsoft.Compute/virtualMachineScaleSets/publicIPAddresses/read"
	readMemberNIC  = "Microsoft.Compute/virtualMachineScaleSets/virtualMachines/networkInterfaces/read"
	readMemberAddr = "Microsoft.Compute/virtualMachineScaleSets/virtualMachines/networkInterfaces/ipConfigurations/publicIPAddresses/read"
)

// names returns the names in a resource's ID by their kinds, all in lower case.
func names(id string) (byKind map[string]string, container resource) {
	byKind = map[string]string{}
	segments := strings.Split(strings.ToLower(strings.TrimPrefix(id, "/")), "/")
	for i := 0; i+1 < len(segments); i += 2 {
		byKind[segments[i]] = segments[i+1]
	}
	return byKind, resource{subscription: byKind["subscriptions"], group: byKind["resourcegroups"], set: byKind["virtualmachinescalesets"]}
}

func fromInterface(in armnetwork.Interface) *nic {
	if in.ID == nil {
		return nil
	}
	p := adapt.Deref(in.Properties)
	n := &nic{primary: adapt.Deref(p.Primary), forwards: adapt.Deref(p.EnableIPForwarding)}
	for _, c := range p.IPConfigurations {
		c := adapt.Deref(adapt.Deref(c).Properties)
		n.configs = append(n.configs, ipConfig{adapt.Deref(c.PrivateIPAddress), adapt.Deref(c.Primary), adapt.Deref(adapt.Deref(c.PublicIPAddress).ID)})
	}
	return n
}

// fromPublic returns an empty address for one that is not assigned yet.
func fromPublic(in armnetwork.PublicIPAddress) *string {
	if in.ID == nil {
		return nil
	}
	return new(adapt.Deref(adapt.Deref(in.Properties).IPAddress))
}

func (s *search) listNICs(ctx context.Context, in resource) (map[string]*nic, error) {
	return s.nics.Get(in, func() (map[string]*nic, error) {
		factory, err := s.api.network(in.subscription)
		if err != nil {
			return nil, err
		}
		all := map[string]*nic{}
		read := func(page armnetwork.InterfaceListResult) bool {
			for _, n := range page.Value {
				all[strings.ToLower(adapt.Deref(adapt.Deref(n).ID))] = fromInterface(adapt.Deref(n))
			}
			return page.Value != nil
		}
		if in.set == "" {
			return all, walk(ctx, s.provider, s.api, operation{"NetworkInterfaces.List", readNICs, in.subscription, in.group},
				factory.NewInterfacesClient().NewListPager(in.group, nil), func(page armnetwork.InterfacesClientListResponse) bool { return read(page.InterfaceListResult) })
		}
		return all, walk(ctx, s.provider, s.api, operation{"NetworkInterfaces.ListScaleSet", readSetNICs, in.subscription, in.group},
			factory.NewInterfacesClient().NewListVirtualMachineScaleSetNetworkInterfacesPager(in.group, in.set, nil),
			func(page armnetwork.InterfacesClientListVirtualMachineScaleSetNetworkInterfacesResponse) bool {
				return read(page.InterfaceListResult)
			})
	})
}

func (s *search) getNIC(ctx context.Context, id string) (*nic, error) {
	name, in := names(id)
	factory, err := s.api.network(in.subscription)
	if err != nil {
		return nil, err
	}
	if in.set == "" {
		return fetch(ctx, s.provider, s.api, operation{"NetworkInterfaces.Get", readNICs, in.subscription, in.group}, func(ctx context.Context) (*nic, error) {
			out, err := factory.NewInterfacesClient().Get(ctx, in.group, name["networkinterfaces"], nil)
			return fromInterface(out.Interface), err
		})
	}
	return fetch(ctx, s.provider, s.api, operation{"NetworkInterfaces.GetScaleSet", readMemberNIC, in.subscription, in.group}, func(ctx context.Context) (*nic, error) {
		out, err := factory.NewInterfacesClient().GetVirtualMachineScaleSetNetworkInterface(ctx, in.group, in.set, name["virtualmachines"], name["networkinterfaces"], nil)
		return fromInterface(out.Interface), err
	})
}

func (s *search) listPublic(ctx context.Context, in resource) (map[string]*string, error) {
	return s.public.Get(in, func() (map[string]*string, error) {
		factory, err := s.api.network(in.subscription)
		if err != nil {
			return nil, err
		}
		all := map[string]*string{}
		read := func(page armnetwork.PublicIPAddressListResult) bool {
			for _, a := range page.Value {
				all[strings.ToLower(adapt.Deref(adapt.Deref(a).ID))] = fromPublic(adapt.Deref(a))
			}
			return page.Value != nil
		}
		if in.set == "" {
			return all, walk(ctx, s.provider, s.api, operation{"PublicIPAddresses.List", readPublic, in.subscription, in.group},
				factory.NewPublicIPAddressesClient().NewListPager(in.group, nil),
				func(page armnetwork.PublicIPAddressesClientListResponse) bool {
					return read(page.PublicIPAddressListResult)
				})
		}
		return all, walk(ctx, s.provider, s.api, operation{"PublicIPAddresses.ListScaleSet", readSetPublic, in.subscription, in.group},
			factory.NewPublicIPAddressesClient().NewListVirtualMachineScaleSetPublicIPAddressesPager(in.group, in.set, nil),
			func(page armnetwork.PublicIPAddressesClientListVirtualMachineScaleSetPublicIPAddressesResponse) bool {
				return read(page.PublicIPAddressListResult)
			})
	})
}

func (s *search) getPublic(ctx context.Context, id string) (*string, error) {
	name, in := names(id)
	factory, err := s.api.network(in.subscription)
	if err != nil {
		return nil, err
	}
	if in.set == "" {
		return fetch(ctx, s.provider, s.api, operation{"PublicIPAddresses.Get", readPublic, in.subscription, in.group}, func(ctx context.Context) (*string, error) {
			out, err := factory.NewPublicIPAddressesClient().Get(ctx, in.group, name["publicipaddresses"], nil)
			return fromPublic(out.PublicIPAddress), err
		})
	}
	return fetch(ctx, s.provider, s.api, operation{"PublicIPAddresses.GetScaleSet", readMemberAddr, in.subscription, in.group}, func(ctx context.Context) (*string, error) {
		out, err := factory.NewPublicIPAddressesClient().GetVirtualMachineScaleSetPublicIPAddress(ctx,
			in.group, in.set, name["virtualmachines"], name["networkinterfaces"], name["ipconfigurations"], name["publicipaddresses"], nil)
		return fromPublic(out.PublicIPAddress), err
	})
}

// part takes a resource from its container's list when many are wanted. It reads the
// resource itself if the role may not list, or if the list was too early for it.
func part[T any](ctx context.Context, id string, bulk bool,
	list func(context.Context, resource) (map[string]*T, error), get func(context.Context, string) (*T, error),
) (*T, error) {
	if bulk {
		_, container := names(id)
		all, err := list(ctx, container)
		if err != nil && !mayNot(err) {
			return nil, err
		}
		if found := all[strings.ToLower(id)]; found != nil {
			return found, nil
		}
	}
	return get(ctx, id)
}

// networkOf reads a machine's interfaces and their public addresses. A further interface
// in a group that the role may not read is passed over, as upstream never reads it.
func (s *search) networkOf(ctx context.Context, m *machine, bulk bool) (*network, error) {
	net := &network{map[string]*nic{}, map[string]string{}}
	primary := slices.IndexFunc(m.nics, func(r nicReference) bool { return r.primary })
	optional := func(i int, id string) bool {
		if primary < 0 || i == primary {
			return false
		}
		_, home := names(m.nics[primary].id)
		_, container := names(id)
		return container != home
	}
	for i, r := range m.nics {
		n, err := part(ctx, r.id, bulk, s.listNICs, s.getNIC)
		if err != nil && (!mayNot(err) || !optional(i, r.id)) {
			return nil, err
		}
		net.nics[strings.ToLower(r.id)] = n
		for _, c := range adapt.Deref(n).configs {
			if c.publicID == "" {
				continue
			}
			address, err := part(ctx, c.publicID, bulk, s.listPublic, s.getPublic)
			if err != nil && (!mayNot(err) || !optional(i, c.publicID)) {
				return nil, err
			}
			net.public[strings.ToLower(c.publicID)] = adapt.Deref(address)
		}
	}
	return net, nil
}
