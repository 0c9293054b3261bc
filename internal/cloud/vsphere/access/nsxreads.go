package access

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
	"berth.internal/berth/internal/cloud/vsphere/balancers/model"
	"berth.internal/berth/internal/cloud/vsphere/config"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
)

// standIn is the ID to ask about where there is no object yet.
const standIn = "berth-check"

// reading is what came of reading one kind of place in NSX.
type reading struct {
	err error
	// path is that of one object there, by which to ask about writes.
	path string
	// mistakes are about the config's objects that NSX does not show.
	mistakes []string
}

func (r *reading) mistake(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.mistakes, text) {
		r.mistakes = append(r.mistakes, text)
	}
}

func (r *reading) problem() cloud.Problem {
	return cloud.Problem{
		Cause: "NSX shows the user " + strings.Join(r.mistakes, ", and "),
		Fix:   "Correct the cloud config, or the objects in NSX",
	}
}

func (t *nsxTest) read(ctx context.Context, on string) reading {
	switch on {
	case nsx.OnRoutes:
		return t.readRoutes(ctx)
	case nsx.OnBalancers:
		return t.readBalancers(ctx)
	case nsx.OnIPPools:
		return t.readIPPools(ctx)
	case nsx.OnBalancerGateway:
		return t.readGateway(ctx, nsx.BalancerGateway(t.config.Balancers))
	case nsx.OnPoolStatus:
		return t.readPoolStatus(ctx)
	default:
		_, err := t.client.Realization(ctx, t.anyPath())
		return reading{err: err}
	}
}

// anyPath returns that of an object which the config names.
func (t *nsxTest) anyPath() string {
	switch {
	case t.config.Gateway != "":
		return t.config.Gateway
	case t.config.Balancers.ServiceID != "":
		return model.ServicesPath + "/" + t.config.Balancers.ServiceID
	}
	return t.config.Balancers.GatewayPath
}

func (t *nsxTest) readGateway(ctx context.Context, gateway string) reading {
	r := reading{path: gateway}
	r.err = t.client.Get(ctx, nsx.Gateways, gateway, &nsx.Object{})
	if nsx.IsNotFound(r.err) {
		r.err = nil
		r.mistake("no tier-1 gateway %s", call.Quote(gateway))
	}
	return r
}

func (t *nsxTest) readRoutes(ctx context.Context) reading {
	r := t.readGateway(ctx, t.config.Gateway)
	if r.err == nil && len(r.mistakes) == 0 {
		_, r.err = nsx.List[nsx.Object](ctx, t.client, nsx.StaticRoutes, r.path+"/static-routes", 0)
	}
	return r
}

func (t *nsxTest) classes() (classes []config.Class) {
	for _, name := range slices.Sorted(maps.Keys(t.config.Balancers.Classes)) {
		classes = append(classes, t.config.Balancers.Classes[name])
	}
	return classes
}

func (t *nsxTest) readBalancers(ctx context.Context) reading {
	settings := t.config.Balancers
	r := reading{path: model.ServicesPath + "/" + cmp.Or(settings.ServiceID, standIn)}
	services, err := nsx.List[nsx.Object](ctx, t.client, nsx.Services, model.ServicesPath, 0)
	if err != nil {
		return reading{err: err}
	}
	if settings.ServiceID != "" {
		r.wantOne(services, "load balancer service", config.Reference{ID: settings.ServiceID})
	}
	// The manager never reads this gateway, so only a definite answer counts here.
	if gateway := nsx.BalancerGateway(settings); gateway != "" {
		r.mistakes = append(r.mistakes, t.readGateway(ctx, gateway).mistakes...)
	}

	profiles, err := nsx.List[nsx.Object](ctx, t.client, nsx.Profiles, model.ProfilesPath, 0)
	if err != nil {
		return reading{err: err}
	}
	for _, class := range t.classes() {
		r.wantProfile(profiles, "LBFastTcpProfile", class.TCPProfile)
		r.wantProfile(profiles, "LBFastUdpProfile", class.UDPProfile)
	}
	return r
}

// wantProfile seeks a name only among the profiles of one type. A path may lead to any, and one
// of a global manager's is in no list of this manager's.
func (r *reading) wantProfile(profiles []nsx.Object, resourceType string, wanted config.Reference) {
	switch {
	case wanted.Name != "":
		ofType := slices.DeleteFunc(slices.Clone(profiles), func(o nsx.Object) bool { return o.ResourceType != resourceType })
		r.wantOne(ofType, resourceType, wanted)
	case path.Dir(wanted.ID) == model.ProfilesPath:
		r.wantOne(profiles, "application profile", config.Reference{ID: path.Base(wanted.ID)})
	}
}

// wantOne returns the path of the object that a reference means, or notes why there is none.
func (r *reading) wantOne(objects []nsx.Object, kind string, wanted config.Reference) string {
	var paths []string
	for _, object := range objects {
		isMeant := object.ID == wanted.ID || (wanted.Name != "" && object.DisplayName == wanted.Name)
		if isMeant && !object.MarkedForDelete {
			paths = append(paths, object.Path)
		}
	}
	switch {
	case len(paths) == 1:
		return paths[0]
	case len(paths) > 1:
		r.mistake("more than one %s named %s", kind, call.Quote(wanted.Name))
	case wanted.Name != "":
		r.mistake("no %s named %s", kind, call.Quote(wanted.Name))
	default:
		r.mistake("no %s with the ID %s", kind, call.Quote(wanted.ID))
	}
	return ""
}

func (t *nsxTest) readIPPools(ctx context.Context) reading {
	pools, err := nsx.List[nsx.Object](ctx, t.client, nsx.IPPools, model.IPPoolsPath, 0)
	if err != nil {
		return reading{err: err}
	}
	var r reading
	for _, class := range t.classes() {
		r.path = cmp.Or(r.path, r.wantOne(pools, "IP pool", class.Pool))
	}
	if r.path == "" {
		r.path = model.IPPoolsPath + "/" + standIn
		return r
	}
	_, r.err = nsx.List[nsx.Object](ctx, t.client, nsx.Allocations, model.AllocationsPath(path.Base(r.path)), 0)
	return r
}

// readPoolStatus can read that of any pool in use, since a role holds for all of them.
func (t *nsxTest) readPoolStatus(ctx context.Context) reading {
	servers, err := nsx.List[model.Server](ctx, t.client, nsx.VirtualServers, model.ServersPath, 0)
	if err != nil && !call.Failed(err, cloud.Forbidden) {
		return reading{err: err}
	}
	i := slices.IndexFunc(servers, func(s model.Server) bool { return s.Service != "" && s.Pool != "" })
	if i < 0 {
		return reading{err: call.Fail(cloud.Rejected, "NSX shows the user no pool that is in use", "Check again once a Service has a load balancer", nil)}
	}
	status := servers[i].Service + "/lb-pools/" + path.Base(servers[i].Pool) + "/detailed-status"
	return reading{err: t.client.Get(ctx, nsx.PoolStatus, status, &struct{}{})}
}
