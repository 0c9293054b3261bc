package access

import (
	"context"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
	"berth.internal/berth/internal/cloud/vsphere/config"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
)

// nsxTest is one test of the NSX manager.
type nsxTest struct {
	config   *config.Config
	client   *nsx.Client
	verdicts cloud.Verdicts
	// readings are by the kind of place.
	readings map[string]reading
}

// test stops at a failure of the manager or the login, which leaves the rest unchecked.
func (t *nsxTest) test(ctx context.Context, permission cloud.Permission) {
	if t.verdicts.Err != nil {
		return
	}
	found, isRead := t.readings[permission.On]
	if !isRead {
		found = t.read(ctx, permission.On)
		t.readings[permission.On] = found
	}
	feature, level := nsx.SplitPermission(permission.Name)
	switch {
	case call.Failed(found.err, cloud.Forbidden):
		// Every level that may write may also read.
		t.verdicts.Set(permission, denial(cloud.ByRead, cloud.AsError(found.err).Cause))
	case found.err != nil:
		t.verdicts.Record(permission, cloud.ByRead, found.err)
	case level == nsx.CRUD:
		t.ask(ctx, permission, feature, found.path)
	case len(found.mistakes) > 0:
		t.verdicts.Set(permission, cloud.Verdict{Result: cloud.Denied, Method: cloud.ByRead, Problem: found.problem()})
	default:
		t.verdicts.Record(permission, cloud.ByRead, nil)
	}
}

func denial(method cloud.Method, cause string) cloud.Verdict {
	problem := cloud.Problem{Cause: cause, Fix: "Give the user a role in NSX that has this level on this feature"}
	return cloud.Verdict{Result: cloud.Denied, Method: method, Problem: problem}
}

// ask takes NSX's word for the writes to an object that the user can read, since none has a dry run.
func (t *nsxTest) ask(ctx context.Context, permission cloud.Permission, feature, path string) {
	const byHand = "Compare the user's role in NSX with what --print-policy prints"
	level, err := t.client.Level(ctx, feature, path)
	switch failed := cloud.AsError(err); {
	case err != nil && (failed.Failure == cloud.Forbidden || failed.Failure.IsRejection()):
		t.verdicts.Set(permission, cloud.Verdict{Problem: cloud.Problem{Cause: failed.Cause, Fix: byHand}})
	case err != nil:
		t.verdicts.Record(permission, cloud.ByTest, err)
	case level == nsx.CRUD:
		t.verdicts.Record(permission, cloud.ByTest, nil)
	case level == nsx.Read:
		t.verdicts.Set(permission, denial(cloud.ByTest, "NSX says that the user may only read"))
	default:
		// The user can read, so an answer of none is about the question and not about the role.
		cause := "NSX does not say what the user may do to " + call.Quote(path)
		t.verdicts.Set(permission, cloud.Verdict{Problem: cloud.Problem{Cause: cause, Fix: byHand}})
	}
}
