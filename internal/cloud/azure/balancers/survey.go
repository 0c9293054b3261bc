package balancers

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/azure/balancers/model"
	"berth.internal/berth/internal/cloud/azure/document"
	"berth.internal/berth/internal/cloud/azure/pools"
	"berth.internal/berth/internal/cloud/azure/session"
	"berth.internal/berth/internal/cloud/call"
)

// collection is a kind of resource that an annotation can put in any resource group.
type collection struct {
	name string
	list *call.Operation
}

var (
	publicIPs    = collection{"publicIPAddresses", session.ListPublicIPs}
	privateLinks = collection{"privateLinkServices", session.ListPrivateLinks}
)

// groups holds the resource groups that are known to have had one kind of this cluster's resources.
// A Service's are then found even after its annotation has come to name another group.
type groups struct {
	mu    sync.Mutex
	known map[string]bool
	// isSearched is true once the whole subscription has been looked through.
	isSearched bool
}

func (g *groups) add(names ...string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.known == nil {
		g.known = map[string]bool{}
	}
	for _, name := range names {
		g.known[name] = true
	}
}

func (g *groups) all() (names []string, isSearched bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Sorted(maps.Keys(g.known)), g.isSearched
}

func (g *groups) markSearched() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.isSearched = true
}

// site is a survey, with the lists that it has read.
type site struct {
	*model.Site
	members *pools.Survey
	// publicIPs and links say for each group that was listed whether the role was denied that.
	publicIPs, links map[string]error
	// others holds the lists of the groups that only an annotation names, by their paths.
	others call.Memo[string, []document.Object]
}

// members joins what the survey and the settings know of pools.
type members struct {
	*pools.Survey
	settings pools.Settings
}

func (m members) Blank(part cloud.Part, poolID string) cloud.Part {
	return m.settings.Blank(part, poolID)
}

// Survey implements cloud.Balancers.
func (c *Client) Survey(ctx context.Context, _ []cloud.Backend) (cloud.Site, error) {
	var resources model.Resources
	s := &site{}
	var reads errgroup.Group
	reads.Go(func() (err error) {
		resources.Balancers, err = c.session.ListDocuments(ctx, session.ListBalancers, c.Config.ID(c.Config.Group, "loadBalancers"))
		if err != nil {
			return err
		}
		served := c.Served(resources.Balancers)
		reads.Go(func() (err error) {
			s.members, err = c.pools.Survey(ctx, served)
			return err
		})
		// Addresses are listed after the frontends, so that none of those is newer than the list.
		c.publicIPGroups.add(c.Config.PublicIPGroup)
		for _, resource := range served {
			c.publicIPGroups.add(model.PublicIPGroups(resource)...)
		}
		resources.PublicIPs, s.publicIPs, err = c.listKnown(ctx, publicIPs, &c.publicIPGroups, c.IsManagedPublicIP)
		if err != nil {
			return err
		}
		return s.publicIPs[c.Config.PublicIPGroup]
	})
	reads.Go(func() (err error) {
		c.linkGroups.add(c.Config.PrivateLinkGroup)
		resources.PrivateLinks, s.links, err = c.listKnown(ctx, privateLinks, &c.linkGroups, c.IsManagedLink)
		return err
	})
	if c.Config.SecurityGroup != "" {
		reads.Go(func() (err error) {
			resources.SecurityGroup, err = c.session.GetDocument(ctx, session.GetSecurityGroup, c.Config.SecurityGroup)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	s.Site = model.NewSite(c.Rules, resources, members{s.members, c.pools.Settings})
	c.latest.Store(s)
	return s, nil
}

// listKnown lists a collection in each known group. A denial concerns only the Services that use that group.
func (c *Client) listKnown(ctx context.Context, kind collection, known *groups, isManaged func(document.Object) bool,
) (all []document.Object, denials map[string]error, err error) {
	if err := c.search(ctx, kind, known, isManaged); err != nil {
		return nil, nil, err
	}
	names, _ := known.all()
	denials = map[string]error{}
	for _, group := range names {
		listed, err := c.session.ListDocuments(ctx, kind.list, c.Config.ID(group, kind.name))
		if err != nil && !call.Failed(err, cloud.Forbidden) {
			return nil, nil, err
		}
		all = append(all, listed...)
		denials[group] = err
	}
	return all, denials, nil
}

// search looks through the subscription once, for what an earlier manager left in a group that
// nothing names any more. Azure leaves out what the role may not read, or denies the list.
func (c *Client) search(ctx context.Context, kind collection, known *groups, isManaged func(document.Object) bool) error {
	if _, isSearched := known.all(); isSearched {
		return nil
	}
	path := "/subscriptions/" + c.Config.Subscription + "/providers/Microsoft.Network/" + kind.name
	listed, err := c.session.ListDocuments(ctx, kind.list, path)
	if err != nil && !call.Failed(err, cloud.Forbidden) && !call.Failed(err, cloud.Rejected) {
		return err
	}
	for _, resource := range listed {
		if isManaged(resource) {
			known.add(model.GroupOf(resource.ID()))
		}
	}
	known.markSearched()
	return nil
}

// Read implements cloud.Balancers. It makes a call only for a group that the survey did not know of.
func (c *Client) Read(ctx context.Context, surveyed cloud.Site, service cloud.Service) ([]cloud.Part, error) {
	s := surveyed.(*site)
	publicIPGroup, linkGroup := c.Groups(service)
	moreAddresses, err := c.listOther(ctx, s, publicIPs, s.publicIPs, publicIPGroup)
	if err != nil {
		return nil, err
	}
	moreLinks, err := c.listOther(ctx, s, privateLinks, s.links, linkGroup)
	if err != nil {
		return nil, err
	}
	parts := s.With(moreAddresses, moreLinks).Own(service)
	// A frontend's public IP may be the Service's own, and would be left behind unseen.
	for _, part := range parts {
		for _, used := range part.Uses {
			if group, _, _ := strings.Cut(used.Name, "/"); used.Kind == model.KindPublicIP && s.publicIPs[group] != nil {
				return nil, s.publicIPs[group]
			}
		}
	}
	return parts, nil
}

// listOther passes over a denial, which is also Azure's answer for a misspelt group. The Service then
// hears of it as a missing address or a denied write, and its load balancer goes on following the Nodes.
func (c *Client) listOther(ctx context.Context, s *site, kind collection, listed map[string]error, group string) ([]document.Object, error) {
	if _, isListed := listed[group]; isListed {
		return nil, nil
	}
	path := c.Config.ID(group, kind.name)
	resources, err := s.others.Get(path, func() ([]document.Object, error) { return c.session.ListDocuments(ctx, kind.list, path) })
	if call.Failed(err, cloud.Forbidden) {
		return nil, nil
	}
	return resources, err
}
