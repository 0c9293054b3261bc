package nsxsim

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
)

// exported is one object in the form of ExportBalancers.
type exported struct {
	Body object `json:"body"`
	// Address and Alarm are an allocation's.
	Address netip.Addr `json:"address,omitzero"`
	Alarm   string     `json:"alarm,omitempty"`
}

// ExportBalancers returns the load balancers and their allocations as JSON, by their paths and
// without times or revisions.
func (m *Manager) ExportBalancers() ([]byte, error) {
	defer m.lock()()
	out := map[string]exported{}
	for _, r := range m.store.where(isBalancerPart) {
		body := maps.Clone(r.intent)
		maps.DeleteFunc(body, func(name string, _ any) bool { return slices.Contains(setByServer, name) })
		out[r.path] = exported{body, r.address, r.alarm}
	}
	return json.MarshalIndent(out, "", " ")
}

// ImportBalancers replaces all that ExportBalancers returns with an export from a simulator that
// had the same gateways, IP pools and profiles.
func (m *Manager) ImportBalancers(data []byte) error {
	var in map[string]exported
	if err := json.Unmarshal(data, &in); err != nil {
		return fmt.Errorf("not an export of load balancers: %w", err)
	}
	for at, e := range in {
		k := kindAt(at)
		if k == nil || k.noun == "" || e.Body == nil {
			return fmt.Errorf("the export holds %q, which is no part of a load balancer", at)
		}
		if refused := checkForm(k, at, e.Body); refused != nil {
			return fmt.Errorf("%s: %w", at, refused.asError())
		}
	}
	defer m.lock()()
	for _, r := range m.store.where(isBalancerPart) {
		m.store.drop(r.path)
	}
	for at, e := range in {
		r := m.store.insert(at, e.Body)
		r.address = e.Address
		r.alarm = e.Alarm
	}
	return nil
}
