package compare

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	cloudapi "k8s.io/cloud-provider/api"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/testbed"
)

// Step is one thing that happens to a cluster.
type Step struct {
	Name string
	Do   func(context.Context, *World) error
	// Done returns nil once the manager has reacted. A manager that never does ends the
	// comparison, since two that both did nothing would seem to agree.
	Done func(context.Context, *World) error
	// Optional marks a step to which a manager may rightly not react.
	Optional bool
}

// nothing is the Do of a step that only waits.
func nothing(context.Context, *World) error { return nil }

// settles waits until no fact has changed for quietTime. The manager may go on retrying what it has refused.
func settles() Step {
	return Step{Name: "settling", Do: func(ctx context.Context, w *World) error {
		return awaitSteady(ctx, w.running.process, w.Facts)
	}}
}

// joins registers Nodes, and waits until they are initialised and, in a scenario with
// routes, routed.
func joins(machines ...string) Step {
	return Step{
		Name: strings.Join(machines, ", ") + " joining",
		Do:   forEach(machines, func(ctx context.Context, w *World, machine string) error { return w.join(ctx, machine) }),
		Done: forEach(machines, func(ctx context.Context, w *World, machine string) error { return w.nodeIs(ctx, machine, w.isUp) }),
	}
}

func forEach(machines []string, do func(context.Context, *World, string) error) func(context.Context, *World) error {
	return func(ctx context.Context, w *World) error {
		for _, machine := range machines {
			if err := do(ctx, w, machine); err != nil {
				return err
			}
		}
		return nil
	}
}

func (w *World) isUp(node *corev1.Node) bool {
	hasAddress := len(testbed.Addresses(node, corev1.NodeInternalIP)) > 0
	isRouted := testbed.Condition(node, corev1.NodeNetworkUnavailable).Status == corev1.ConditionFalse
	return testbed.Initialized(node) && hasAddress && (isRouted || w.scenario.Ranges == NoRanges)
}

// givenRanges are the pod CIDRs that kube-controller-manager would give a Node.
func (w *World) givenRanges(m *member) []string {
	n := slices.Index(w.members, m)
	ranges := []string{fmt.Sprintf("10.244.%d.0/24", n)}
	if w.scenario.isDualStack() {
		ranges = append(ranges, fmt.Sprintf("fd00:244:0:%x::/64", n+1))
	}
	return ranges
}

func stops(machines ...string) Step {
	return Step{
		Name: strings.Join(machines, ", ") + " stopping",
		Do: forEach(machines, func(ctx context.Context, w *World, machine string) error {
			return w.setState(ctx, machine, sim.Stopped)
		}),
		Done: forEach(machines, func(ctx context.Context, w *World, machine string) error {
			return w.nodeIs(ctx, machine, isShutDown)
		}),
		Optional: true,
	}
}

func starts(machine string) Step {
	return Step{
		Name: machine + " starting",
		Do:   func(ctx context.Context, w *World) error { return w.setState(ctx, machine, sim.Running) },
		Done: func(ctx context.Context, w *World) error {
			return w.nodeIs(ctx, machine, func(node *corev1.Node) bool { return !isShutDown(node) })
		},
	}
}

func isShutDown(node *corev1.Node) bool { return testbed.HasTaint(node, cloudapi.TaintNodeShutdown) }

func isTerminated(machine string) Step {
	return Step{
		Name: machine + " being terminated",
		Do:   func(ctx context.Context, w *World) error { return w.setState(ctx, machine, sim.Terminated) },
		Done: func(ctx context.Context, w *World) error {
			_, err := w.cluster.Node(ctx, w.member(machine).id.NodeName)
			if !apierrors.IsNotFound(err) {
				return errors.Join(errors.New("its Node is still there"), err)
			}
			return nil
		},
	}
}

// leaves removes a machine with its Node, and waits for its routes to go.
func leaves(machine string) Step {
	return Step{
		Name: machine + " leaving",
		Do:   func(ctx context.Context, w *World) error { return w.leave(ctx, machine) },
		Done: func(_ context.Context, w *World) error { return w.hasNoRoute(machine) },
	}
}

// hasNoRoute returns nil once no route leads to the ranges that a machine's Node was given.
func (w *World) hasNoRoute(machine string) error {
	if w.scenario.Ranges != GivenRanges {
		return nil
	}
	ranges := w.givenRanges(w.member(machine))
	for _, route := range w.cloud.(sim.Router).Routes() {
		if slices.Contains(ranges, route.CIDR.String()) {
			return fmt.Errorf("the route for %s is still there", route.CIDR)
		}
	}
	return nil
}

var operatorsRange = netip.MustParsePrefix("192.168.0.0/16")

// getsOperatorsRoute sends a range outside the cluster's to a machine, as for a VPN.
func getsOperatorsRoute(machine string) Step {
	return Step{
		Name: "an operator adding a route",
		Do: func(_ context.Context, w *World) error {
			spec := sim.RouteSpec{CIDR: operatorsRange, To: w.member(machine).id, By: sim.Operator}
			return w.cloud.(sim.Router).PutRoute(spec)
		},
	}
}
