package nsxsim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"berth.internal/berth/internal/lab/sim"
)

// Put creates or replaces an object as another user would, and is not counted as a call. It needs
// no revision, and is realised at once. It may also write gateways and application profiles, change
// an allocation, and set _protection.
func (m *Manager) Put(path string, body map[string]any) error {
	defer m.lock()()
	return m.store.putByHand(path, body)
}

func (s *store) putByHand(at string, given object) error {
	k := kindAt(at)
	if k == nil {
		return fmt.Errorf("%q is not the path of an object of this simulator", at)
	}
	body := object{}
	maps.Copy(body, given)
	body, err := clone(body)
	if err != nil {
		return err
	}
	if refused := checkForm(k, at, body); refused != nil {
		return refused.asError()
	}
	delete(s.deleted, at)
	r, refused := s.put(at, body, otherUser)
	if refused != nil {
		return refused.asError()
	}
	r.due = time.Time{}
	return nil
}

// Get returns a copy of an object as the API shows it, or nil.
func (m *Manager) Get(path string) map[string]any {
	defer m.lock()()
	r := m.store.resources[path]
	if r == nil {
		return nil
	}
	// What is stored has been JSON before.
	body, _ := clone(m.store.show(r))
	return body
}

// Delete removes an object at once, as another user would. It refuses one that is in use.
func (m *Manager) Delete(path string) error {
	defer m.lock()()
	refused := m.store.remove(path)
	delete(m.store.deleted, path)
	return refused.asError()
}

// Paths returns the paths that start with a prefix, sorted. NSX's own profiles are among them.
func (m *Manager) Paths(prefix string) []string {
	defer m.lock()()
	all := slices.Sorted(maps.Keys(m.store.resources))
	return slices.DeleteFunc(all, func(at string) bool { return !strings.HasPrefix(at, prefix) })
}

// AfterBalancerWrite implements sim.Balancing.
func (m *Manager) AfterBalancerWrite(f func(sim.Call)) {
	defer m.lock()()
	m.afterWrite = f
}

func (m *Manager) balancerWritten(call sim.Call) {
	unlock := m.lock()
	f := m.afterWrite
	unlock()
	if f != nil {
		f(call)
	}
}
