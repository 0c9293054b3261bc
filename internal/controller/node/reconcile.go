package node

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/klog/v2"

	"berth.internal/berth/internal/controller/pace"
	"berth.internal/berth/internal/plan"
)

// watchPatience is how long a Node waits for the watch to show berth's own write.
// After that it is planned anyway, since a restored etcd counts from lower again.
const watchPatience = 30 * time.Second

func (c *Controller) reconcile(ctx context.Context, name string) {
	r, node, facts := c.gather(name)
	if r == nil {
		return
	}
	if c.GateOpen != nil {
		var recheck time.Time
		if facts.GatePodReady, recheck = c.GateOpen(node); !recheck.IsZero() {
			c.queue.AddAfter(name, time.Until(recheck))
		}
	}
	result := plan.ForNode(node, facts, c.Policy)
	version, err := node.ResourceVersion, error(nil)
	if c.Writer != nil {
		version, err = c.write(ctx, node, result.Node, facts.WriteRefusal != "")
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if r.gone || ctx.Err() != nil {
		c.queue.Forget(name)
		return
	}
	if version != node.ResourceVersion {
		r.written, r.writtenAt = version, time.Now()
	}
	if r.answer == facts.Answer {
		c.planRetry(r, result)
	}
	if err != nil {
		c.failed(r, node, result, err)
		return
	}
	c.queue.Forget(name)
	if r.answer == facts.Answer && !result.Blocked && c.Writer != nil {
		r.applied = true
	}
	if version != node.ResourceVersion || c.Writer == nil {
		c.logChanges(r, node, result)
	}
	c.report(r, node, result)
	if r.refusal != "" {
		r.refusal = ""
		c.queue.Add(name)
	}
	if !result.Recheck.IsZero() {
		c.queue.AddAfter(name, time.Until(result.Recheck))
	}
}

// gather returns what a plan needs, or no record if there is nothing to do now.
func (c *Controller) gather(name string) (*record, *v1.Node, plan.Facts) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r, now := c.records[name], time.Now()
	if r == nil {
		c.queue.Forget(name)
		return nil, nil, plan.Facts{}
	}
	if r.written != "" {
		order, err := resourceversion.CompareResourceVersion(r.node.ResourceVersion, r.written)
		if err == nil && order < 0 && now.Sub(r.writtenAt) < watchPatience {
			r.behind = true
			c.queue.AddAfter(name, watchPatience)
			return nil, nil, plan.Facts{}
		}
		r.written = ""
	}
	facts := plan.Facts{
		Claim: r.claim, Answer: r.answer, Applied: r.applied, Cluster: c.cluster, Ranges: c.ranges,
		Routes: c.routeState(r), Life: r.life, WriteRefusal: r.refusal, Now: now,
	}
	if now.Sub(r.lifeAt) > powerLife {
		facts.Life.Power = plan.PowerUnknown
	}
	return r, r.node, facts
}

func (c *Controller) planRetry(r *record, result plan.Result) {
	switch {
	case !result.AskAgain && r.unanswered == nil:
		r.tries, r.retryAt = 0, time.Time{}
	case r.asking == nil && r.retryAt.IsZero():
		r.retryAt = pace.Retry(time.Now(), r.tries, r.unanswered)
	}
}

func (c *Controller) failed(r *record, node *v1.Node, result plan.Result, err error) {
	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		// Someone else has written. The watch brings their version.
		if r.behind = true; r.node != node {
			c.queue.Add(node.Name)
		} else {
			c.queue.AddAfter(node.Name, watchPatience)
		}
		return
	case IsRefusal(err):
		if r.refusal != "" {
			c.report(r, node, result)
		}
		r.refusal = err.Error()
	default:
		klog.ErrorS(err, "Cannot write the Node, and will try again", "node", node.Name)
	}
	c.queue.AddRateLimited(node.Name)
}

// IsRefusal reports whether the API server would say the same again: RBAC,
// validation or admission.
func IsRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}
