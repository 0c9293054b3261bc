package balancers

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	compute "google.golang.org/api/compute/v1"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
	"berth.internal/berth/internal/cloud/gce/balancers/model"
	"berth.internal/berth/internal/cloud/gce/config"
	"berth.internal/berth/internal/cloud/gce/session"
)

// listedKinds are those that a survey lists, if the role allows it. Upstream's need not, and then
// each Service's resources are read one by one.
var listedKinds = []string{
	model.KindRule, model.KindAddress, model.KindPool, model.KindBackend, model.KindCheck, model.KindLegacyCheck, model.KindFirewall,
}

// surveyor fills one Site.
type surveyor struct {
	scoped
	nodes int
	reads errgroup.Group
	// mu guards the site's maps.
	mu   sync.Mutex
	site *model.Site
}

// Survey implements cloud.Balancers.
func (c *Client) Survey(ctx context.Context, nodes []cloud.Backend) (cloud.Site, error) {
	here, err := c.locate(ctx)
	if err != nil {
		return nil, err
	}
	s := &surveyor{scoped: here, nodes: len(nodes), site: &model.Site{
		Config:      c.config,
		Location:    here.Location,
		FreshID:     c.freshID,
		Resources:   model.Parts{},
		Listed:      map[string]bool{},
		UnreadZones: map[string]error{},
		InUse:       c.memory.foundInUse(),
	}}
	if err := s.readID(ctx); err != nil {
		return nil, err
	}
	for _, kind := range listedKinds {
		s.reads.Go(func() error { return s.readKind(ctx, kind) })
	}
	s.reads.Go(func() error { return s.readZones(ctx) })
	s.reads.Go(func() error { return s.readNetwork(ctx) })
	s.reads.Go(func() error { return s.readSubnets(ctx) })
	if err := s.reads.Wait(); err != nil {
		return nil, err
	}
	return s.site, nil
}

func (s *surveyor) add(parts ...cloud.Part) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, part := range parts {
		s.site.Resources[part.Key] = part
	}
}

func (s *surveyor) readID(ctx context.Context) error {
	if s.configMaps != nil {
		data, exists, err := s.configMaps.Get(ctx, model.IDNamespace, model.IDName)
		if err != nil {
			return err
		}
		if exists {
			s.site.ID = model.StoredID(data)
			s.site.KnowsID = true
			s.site.IsIDStored = true
			if s.site.ID.IsUsable() {
				s.memory.noteID(s.site.ID)
			}
			return nil
		}
	}
	s.site.ID, s.site.KnowsID = s.memory.lastID()
	return nil
}

func (s *surveyor) readKind(ctx context.Context, kind string) error {
	of := collections[kind]
	at, _ := s.placeOf(model.Key(kind, ""))
	at.poolsPerPage = poolsPerPage(s.nodes)
	var parts []cloud.Part
	isListed, err := s.memory.try(of.operations().List, func() (err error) {
		parts, err = of.listParts(ctx, s.scoped, at)
		return err
	})
	if err != nil {
		return err
	}
	if isListed {
		s.add(parts...)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.site.Listed[kind] = true
		return nil
	}

	if s.site.KnowsID && s.site.ID.IsUsable() {
		for _, key := range s.site.ID.Keys() {
			if key.Kind == kind {
				s.reads.Go(func() error { return s.readOne(ctx, key) })
			}
		}
	}
	// One rule is enough to show that these credentials see the cluster's balancers.
	if name, isKnown := s.memory.someRule(); isKnown && kind == model.KindRule {
		return s.readOne(ctx, model.Key(kind, name))
	}
	return nil
}

// readOne passes over a denial. Read meets the same one, for the Services that need that kind.
func (s *surveyor) readOne(ctx context.Context, key cloud.PartKey) error {
	part, exists, err := collections[key.Kind].getPart(ctx, s.scoped, key)
	if exists {
		s.add(part)
	}
	if session.IsNotPermitted(err) {
		return nil
	}
	return err
}

// readZones reads the instance groups. A zone's outage must hold up neither the external balancers
// nor the other zones' Nodes, so it is recorded and is no error.
func (s *surveyor) readZones(ctx context.Context) error {
	zones, err := s.session.RegionZones(ctx)
	if session.IsNotPermitted(err) {
		s.site.ZonesErr = err
		return nil
	}
	for _, zone := range zones {
		s.reads.Go(func() error {
			err := s.readGroups(ctx, zone)
			s.mu.Lock()
			defer s.mu.Unlock()
			switch {
			case err == nil:
			case session.IsNotPermitted(err):
				s.site.ZonesErr = err
			case call.Failed(err, cloud.Unreachable):
				s.site.UnreadZones[zone] = err
			default:
				return err
			}
			return nil
		})
	}
	return err
}

func (s *surveyor) readGroups(ctx context.Context, zone string) error {
	listed, err := groups.listParts(ctx, s.scoped, place{project: s.Project, area: zone})
	if err != nil {
		return err
	}
	var found []cloud.Part
	for _, group := range listed {
		// While the ID is lost, the members of any cluster's group may show which it was.
		_, isSomeClusters := model.ClusterIDIn(group.Key)
		if (s.site.KnowsID && !s.site.IsGroupOf(s.site.ID, group.Key)) || (!s.site.KnowsID && !isSomeClusters) {
			continue
		}
		group.Members, err = s.listMembers(ctx, group.Key)
		if call.Failed(err, cloud.Conflict) {
			continue
		}
		if err != nil {
			return err
		}
		found = append(found, group)
	}
	s.add(found...)
	return nil
}

// networkMode says how a network gets its subnets. Both are false for custom mode, and if it is not known.
type networkMode struct {
	isLegacy, isAuto, isKnown bool
}

func (s *surveyor) readNetwork(ctx context.Context) error {
	// As for upstream, a configured subnet settles all that the network would tell.
	if s.config.Balancers.Subnet != "" {
		return nil
	}
	mode, err := s.network.Get(ctx, func() (networkMode, time.Duration, error) {
		request := call.Request{Operation: session.GetNetwork, Place: s.Network.Project}
		network, err := session.Fetch(ctx, s.session, request, func(ctx context.Context, api *compute.Service) (*compute.Network, error) {
			network, err := api.Networks.Get(s.Network.Project, s.Network.Name).Fields("name,IPv4Range,autoCreateSubnetworks").Context(ctx).Do()
			if err == nil && (network == nil || network.Name == "") {
				return nil, call.ErrUnreadable
			}
			return network, err
		})
		switch {
		case session.IsNotPermitted(err):
			return networkMode{}, session.Recheck, nil
		case err != nil:
			return networkMode{}, 0, err
		}
		return networkMode{isLegacy: network.IPv4Range != "", isAuto: network.AutoCreateSubnetworks, isKnown: true}, session.Recheck, nil
	})
	s.site.IsLegacy = mode.isLegacy
	s.site.IsAuto = mode.isAuto
	s.site.IsCustom = mode.isKnown && !mode.isLegacy && !mode.isAuto
	return err
}

func (s *surveyor) readSubnets(ctx context.Context) error {
	subnets := map[string]netip.Prefix{}
	read := func(ctx context.Context, api *compute.Service, token string) (string, error) {
		page, err := api.Subnetworks.List(s.Network.Project, s.Region).PageToken(token).
			Fields("kind,nextPageToken,items(name,network,ipCidrRange)").Context(ctx).Do()
		if err != nil {
			return "", err
		}
		if page == nil || page.Kind == "" || slices.Contains(page.Items, nil) {
			return "", call.ErrUnreadable
		}
		for _, subnet := range page.Items {
			cidr, err := config.ParseRange(subnet.IpCidrRange)
			if err == nil && config.LastElement(subnet.Network) == s.Network.Name {
				subnets[subnet.Name] = cidr
			}
		}
		return page.NextPageToken, nil
	}
	isListed, err := s.memory.try(session.ListSubnets, func() error {
		return s.session.Pages(ctx, call.Request{Operation: session.ListSubnets, Place: s.Network.Project}, read)
	})
	if isListed {
		s.site.Subnets = subnets
	}
	return err
}
