// Package access names what berth must be allowed in vCenter and in NSX, and tests the users
// against that. berth only reads in vCenter, so each test there is a real read.
package access

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
	"berth.internal/berth/internal/cloud/vsphere/config"
	"berth.internal/berth/internal/cloud/vsphere/instances"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
	"berth.internal/berth/internal/cloud/vsphere/session"
)

const deniedFix = "Give the user the Read-only role there"

// kinds has the types of the objects that stand for each kind of place.
var kinds = map[string][]string{
	session.OnVMs:      {"VirtualMachine"},
	session.OnHosts:    {"HostSystem", "ResourcePool"},
	session.OnNetworks: {"Network"},
}

// Tester implements cloud.Tester.
type Tester struct {
	config   *config.Config
	vCenters []*session.VCenter
	manager  *nsx.Client
}

// Of returns all that a config may call for.
func Of(c *config.Config) cloud.Access {
	secrets := session.Secrets(c)
	if c.NSX != nil && !c.NSX.Idle {
		secret := cloud.ObjectName(c.NSX.Secret)
		if secret.Name != "" && !slices.Contains(secrets, secret) {
			secrets = append(secrets, secret)
		}
	}
	return cloud.Access{Grants: append(session.Grants(c), nsx.Grants(c)...), Secrets: secrets}
}

// NewTester returns a Tester that has made no call. manager is nil for a config without NSX.
func NewTester(c *config.Config, vCenters []*session.VCenter, manager *nsx.Client) *Tester {
	return &Tester{config: c, vCenters: vCenters, manager: manager}
}

// Test implements cloud.Tester. The failure of one vCenter, or of NSX, leaves the others to be tested.
func (t *Tester) Test(ctx context.Context, permissions []cloud.Permission) *cloud.Verdicts {
	all := &cloud.Verdicts{}
	var failures []error
	for _, vCenter := range t.vCenters {
		var own cloud.Verdicts
		// This logs in. Whatever it fails for is no result of one privilege.
		_, own.Err = vCenter.RootFolder(ctx)
		for _, permission := range permissions {
			if permission.Place == session.PlaceOf(vCenter.Config) && own.Err == nil {
				t.read(ctx, vCenter, permission, &own)
				all.Set(permission, own.Of(permission))
			}
		}
		failures = append(failures, own.Err)
	}

	inNSX := nsxTest{config: t.config, client: t.manager, readings: map[string]reading{}}
	for _, permission := range permissions {
		if t.manager != nil && permission.Place == nsx.PlaceOf(t.config.NSX) {
			inNSX.test(ctx, permission)
			all.Set(permission, inNSX.verdicts.Of(permission))
		}
	}
	all.Err = errors.Join(append(failures, inNSX.verdicts.Err)...)
	return all
}

func (t *Tester) read(ctx context.Context, vCenter *session.VCenter, permission cloud.Permission, verdicts *cloud.Verdicts) {
	var reads []error
	var err error
	switch permission.On {
	case session.OnVCenter:
		_, err = vCenter.FindByUUID(ctx, uuid.Nil.String())
		verdicts.Record(permission, cloud.ByRead, err)
		return
	case session.OnTags:
		verdicts.Record(permission, cloud.ByRead, t.readCategories(ctx, vCenter))
		return
	case session.OnRoot:
		reads, err = instances.ReadRoot(ctx, vCenter)
	default:
		reads, err = instances.ReadEach(ctx, vCenter, kinds[permission.On]...)
	}
	switch {
	case session.IsPagingDenied(err):
		verdicts.Set(permission, cloud.Verdict{Problem: cloud.AsError(err).Problem})
	case call.Failed(err, cloud.Rejected):
		// A datacenter of the config is not shown, so none of its Nodes could be found.
		verdicts.Set(permission, cloud.Verdict{Result: cloud.Denied, Method: cloud.ByRead, Problem: cloud.AsError(err).Problem})
	case err != nil:
		verdicts.Record(permission, cloud.ByRead, err)
	default:
		verdicts.Set(permission, verdictOf(reads))
	}
}

// verdictOf cannot tell the cluster's objects from others, since it knows no Node.
func verdictOf(reads []error) cloud.Verdict {
	failed := len(slices.DeleteFunc(slices.Clone(reads), func(err error) bool { return err == nil }))
	switch {
	case len(reads) == 0:
		return cloud.Verdict{Problem: cloud.Problem{
			Cause: "vCenter shows the user none, and would hide those that the user may not read",
			Fix:   "If there are any, give the user the Read-only role there",
		}}
	case failed == 0:
		return cloud.Verdict{Result: cloud.Allowed, Method: cloud.ByRead}
	case slices.ContainsFunc(reads, func(err error) bool { return !call.Failed(err, cloud.Forbidden) }):
		return cloud.Verdict{Problem: cloud.Problem{
			Cause: fmt.Sprintf("%d of %d cannot be read, and may be the cluster's", failed, len(reads)),
			Fix:   "Run `berth explain`, which reads those of each Node",
		}}
	}
	return cloud.Verdict{Result: cloud.Denied, Method: cloud.ByRead, Problem: cloud.Problem{Fix: deniedFix}}
}

// readCategories fails unless both of the config's categories are shown. vCenter hides the others.
func (t *Tester) readCategories(ctx context.Context, vCenter *session.VCenter) error {
	ids, err := vCenter.Categories(ctx)
	if err != nil {
		return err
	}
	missing := []string{t.config.ZoneCategory, t.config.RegionCategory}
	for _, id := range ids {
		category, err := vCenter.Category(ctx, id)
		if err != nil {
			return err
		}
		missing = slices.DeleteFunc(missing, func(name string) bool { return name == category.Name })
		if len(missing) == 0 {
			return nil
		}
	}
	return call.Fail(cloud.Forbidden, "vCenter shows the user no tag category "+call.Quote(missing[0]),
		"Correct its name in the cloud config, or give the user the Read-only role as a global permission", nil)
}
