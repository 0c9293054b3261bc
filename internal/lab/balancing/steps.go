package balancing

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

// create makes a Service. Here and in edit, the lock keeps berth's first write from being judged
// before the new version is known.
func (w *world) create(name string, more ...testbed.ServiceOption) *subject {
	w.mu.Lock()
	defer w.mu.Unlock()
	options := []testbed.ServiceOption{testbed.WithAnnotations(w.kind.Form.Annotations), testbed.WithPorts(80, 81)}
	if !w.kind.Form.OnlyPorts {
		options = append(options, testbed.WithSources(FirstSources...))
	}
	stored := bedtest.CreateService(w.t, w.cluster, name, slices.Concat(options, more)...)
	w.current = &subject{name: name, versions: []*corev1.Service{stored}}
	w.subjects = append(w.subjects, w.current)
	return w.current
}

func (w *world) edit(s *subject, edit Edit) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if edit.Unseen != nil {
		w.process.Kill()
		bedtest.EditService(w.t, w.cluster, s.name, edit.Unseen)
	}
	s.versions = append(s.versions, bedtest.EditService(w.t, w.cluster, s.name, edit.Change))
	s.writes = 0
	s.outages = 0
	s.writesInOutage = edit.WritesInOutage
	w.current = s
	_, err := w.cluster.AskForReceipt(w.t.Context(), s.name)
	bedtest.Check(w.t, err)
}

func (w *world) delete(s *subject) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s.isDeleted = true
	w.current = s
	bedtest.Check(w.t, w.cluster.DeleteService(w.t.Context(), s.name))
}

// finish waits until a Service's balancer is just as it asks. Each process gets so many writes.
func (w *world) finish(s *subject, writes int) {
	w.t.Helper()
	w.await(func() error {
		w.revive(writes)
		return w.settle(s)
	})
}

// settle returns nil if berth is done with a Service, whose earlier versions then excuse nothing.
func (w *world) settle(s *subject) error {
	stored, err := w.cluster.Service(w.t.Context(), s.name)
	if err != nil {
		return err
	}
	if !testbed.HasReceipt(stored) {
		return errors.New(testbed.DescribeService(stored))
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.checkPromises(s, stored); err != nil {
		w.broken = err
		return err
	}
	if s.writes == 0 {
		w.broken = fmt.Errorf("berth made no write for %s", s.name)
	}
	if err := w.traffic(s).Matches(stored); err != nil {
		return err
	}
	s.versions = []*corev1.Service{stored}
	s.hasServed = true
	return nil
}

// awaitKillOrReceipt reports whether berth was killed before it was done with a Service.
func (w *world) awaitKillOrReceipt(s *subject) (wasKilled bool) {
	w.t.Helper()
	w.await(func() error {
		wasKilled = w.process.Exited()
		if wasKilled {
			return nil
		}
		return w.settle(s)
	})
	return wasKilled
}

// awaitResources lets berth work until nothing is left of a deleted Service.
func (w *world) awaitResources(s *subject, wanted map[string]string) {
	w.t.Helper()
	w.await(func() error {
		w.revive(never)
		isGone := w.cluster.ServiceGone(w.t.Context(), s.name) == nil
		err := differences(w.cloud.BalancerResources(), wanted)
		if isGone && err != nil {
			w.t.Fatalf("the Service %s is gone, but %v", s.name, err)
		}
		return err
	})
}

// awaitGone waits for a deletion, and kills berth after each write.
func (w *world) awaitGone(s *subject) {
	w.t.Helper()
	w.await(func() error {
		w.revive(afterEachWrite)
		return w.cluster.ServiceGone(w.t.Context(), s.name)
	})
}

// end wants every Service gone, and the cloud as it was before the first.
func (w *world) end() {
	w.t.Helper()
	bedtest.Check(w.t, differences(w.cloud.BalancerResources(), w.foreign))
	for _, s := range w.subjects {
		w.awaitGone(s)
	}
}

func differences(have, wanted map[string]string) error {
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(have)) {
		if value, isWanted := wanted[key]; !isWanted || value != have[key] {
			problems = append(problems, fmt.Errorf("the cloud has %s = %s", key, have[key]))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if _, exists := have[key]; !exists {
			problems = append(problems, fmt.Errorf("the cloud has lost %s = %s", key, wanted[key]))
		}
	}
	return errors.Join(problems...)
}
