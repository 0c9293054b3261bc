package compare

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/testbed"
)

// quietTime with no change means that a manager has finished. It spans three of the
// periods that commonFlags sets.
const quietTime = 3 * time.Second

// Play takes a manager through the scenario, stops it, and returns what it left.
func (w *World) Play(ctx context.Context, manager Manager) (Record, error) {
	process, err := w.startManager(manager)
	if err != nil {
		return Record{}, err
	}
	defer w.running.stop()
	for _, step := range w.scenario.Steps {
		if err := w.take(ctx, process, step); err != nil {
			return Record{}, err
		}
	}
	if err := w.awaitQuiet(ctx, process); err != nil {
		return Record{}, err
	}
	w.running.stop()
	if err := w.fence.Err(); err != nil {
		return Record{}, err
	}
	return w.record(ctx)
}

func (w *World) take(ctx context.Context, process *testbed.Process, step Step) error {
	if err := step.Do(ctx, w); err != nil {
		return fmt.Errorf("%s: %w", step.Name, err)
	}
	if step.Done == nil {
		return nil
	}
	// Upstream serves one Service at a time.
	patient, cancel := context.WithTimeout(ctx, w.patience*time.Duration(1+len(w.scenario.Services)/4))
	defer cancel()
	err := process.Await(patient, func() error { return step.Done(ctx, w) })
	isRunning := !process.Exited() && ctx.Err() == nil
	if err == nil || (step.Optional && isRunning) {
		return nil
	}
	return fmt.Errorf("%s: %w", step.Name, err)
}

// awaitQuiet returns once no fact has changed, and no balancer has been read, for quietTime.
func (w *World) awaitQuiet(ctx context.Context, process *testbed.Process) error {
	return awaitSteady(ctx, process, func(ctx context.Context) (Facts, error) {
		facts, err := w.Facts(ctx)
		if err != nil {
			return nil, err
		}
		facts["balancer calls"] = fmt.Sprint(w.cloud.Faults().Count(func(call sim.Call) bool { return call.Balancer }))
		return facts, nil
	})
}

// awaitSteady returns once read has given the same for quietTime.
func awaitSteady(ctx context.Context, process *testbed.Process, read func(context.Context) (Facts, error)) error {
	var last Facts
	var since time.Time
	return process.Await(ctx, func() error {
		facts, err := read(ctx)
		if err != nil {
			return err
		}
		if last == nil || !maps.Equal(facts, last) {
			last = facts
			since = time.Now()
		}
		if time.Since(since) < quietTime {
			return errors.New("the Nodes or the cloud keep changing")
		}
		return nil
	})
}

// Takeover is what a manager did to a cluster that the other had finished with.
type Takeover struct {
	// Changes has the earlier value on the left.
	Changes []Difference
}

// TakeOver starts a manager on the World as it is.
func (w *World) TakeOver(ctx context.Context, manager Manager) (Takeover, error) {
	before, err := w.factsWithAddresses(ctx)
	if err != nil {
		return Takeover{}, err
	}
	faults := w.cloud.Faults()
	faults.ResetCalls()
	// The other's Events would pass for this manager's.
	err = w.cluster.Client.CoreV1().Events(metav1.NamespaceDefault).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	if err != nil {
		return Takeover{}, err
	}
	process, err := w.startManager(manager)
	if err != nil {
		return Takeover{}, err
	}
	defer w.running.stop()
	err = process.Await(ctx, func() error {
		if faults.Count(func(call sim.Call) bool { return !call.Auth }) == 0 {
			return errors.New("it has not called the cloud")
		}
		if len(w.scenario.Services) > 0 && faults.Count(func(call sim.Call) bool { return call.Balancer }) == 0 {
			return errors.New("it has not looked at the load balancers")
		}
		return nil
	})
	if err != nil {
		return Takeover{}, err
	}
	// A manager that fails on what it finds would change nothing.
	if manager.EnsuresAtStart {
		if err := w.take(ctx, process, servicesAreTakenOver()); err != nil {
			return Takeover{}, err
		}
	}
	if err := w.awaitQuiet(ctx, process); err != nil {
		return Takeover{}, err
	}
	writes := faults.Calls()

	// A manager that does nothing at all would change nothing either, so it must bring up a Node.
	for _, step := range w.latecomerSteps() {
		if err := w.take(ctx, process, step); err != nil {
			return Takeover{}, err
		}
	}
	after, err := w.factsWithAddresses(ctx)
	if err != nil {
		return Takeover{}, err
	}
	maps.DeleteFunc(after, func(key, _ string) bool { return w.isLatecomers(ctx, key) })
	for call, count := range faults.Calls() {
		// The latecomer rightly costs writes for its route and its places in balancers.
		if !call.Balancer || matches(setups[w.cloudName].membership, call.Op) {
			count = writes[call]
		}
		if call.Write && count > 0 {
			after["cloud write "+call.Op] = fmt.Sprint(count)
		}
	}
	return Takeover{Changes: Differences(before, after)}, w.fence.Err()
}

// latecomerSteps leave the load balancers with the members that they had.
func (w *World) latecomerSteps() []Step {
	name := latecomer.Machine.Name
	if len(w.scenario.Services) == 0 || w.scenario.OperatorFillsPools {
		return []Step{joins(name)}
	}
	return []Step{joins(name), joinsBalancers(name), leavesBalancers(name)}
}

// isLatecomers reports whether a fact is about the latecomer's Node or one of its routes.
func (w *World) isLatecomers(ctx context.Context, key string) bool {
	m := w.member(latecomer.Machine.Name)
	if strings.HasPrefix(key, "node "+m.Machine.Name+":") {
		return true
	}
	for _, podCIDR := range w.podCIDRsOf(ctx, m) {
		if strings.HasPrefix(key, "route "+podCIDR+":") {
			return true
		}
	}
	return false
}

func (w *World) podCIDRsOf(ctx context.Context, m *member) []string {
	node, err := w.cluster.Node(ctx, m.id.NodeName)
	if err != nil {
		return nil
	}
	return node.Spec.PodCIDRs
}
