package vcsim

import (
	"bytes"
	"encoding/json"
	"net/netip"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/nsxsim"
)

// WithNSX is a vCenter whose VMs are on a network of NSX-T. The two share their Faults.
type WithNSX struct {
	*VCenter
	sim.Router
	sim.Balancing
	// NSX has the controls that only NSX-T has.
	NSX *nsxsim.Manager
}

func addNSX(v *VCenter, o sim.Options) (sim.Cloud, error) {
	// Options.Listen is vCenter's.
	o.Listen = ""
	manager, err := nsxsim.New(o, &v.faults, v.guests)
	if err != nil {
		v.Close()
		return nil, err
	}
	return &WithNSX{VCenter: v, Router: manager, Balancing: manager, NSX: manager}, nil
}

// guests returns the VMs as the network sees them, which is at once and whatever vCenter shows.
func (v *VCenter) guests() []nsxsim.Machine {
	v.mu.Lock()
	defer v.mu.Unlock()
	var guests []nsxsim.Machine
	for providerID, m := range v.machines {
		if m.state != sim.Terminated {
			guests = append(guests, nsxsim.Machine{ProviderID: providerID, Addrs: m.addresses(), Running: m.state == sim.Running})
		}
	}
	return guests
}

func (m *machine) addresses() []netip.Addr {
	guest := m.vm.Guest
	if m.unreported != nil {
		guest = guestOf(guest.HostName, m.unreported)
	}
	var addrs []netip.Addr
	for _, nic := range guest.Net {
		for _, text := range nic.IpAddress {
			if addr, err := netip.ParseAddr(text); err == nil {
				addrs = append(addrs, addr)
			}
		}
	}
	return addrs
}

// Manager returns NSX to callers that cannot name this type, because a build for one cloud leaves govmomi out.
func (w *WithNSX) Manager() *nsxsim.Manager { return w.NSX }

// Config returns vCenter's cloud config, with routes and load balancers turned on.
func (w *WithNSX) Config() []byte { return append(w.VCenter.Config(), w.NSX.Config()...) }

// Restrict implements sim.Cloud. It takes NSX's role, vCenter's, or one after the other.
func (w *WithNSX) Restrict(documents []byte) error {
	for decoder := json.NewDecoder(bytes.NewReader(documents)); ; {
		var document json.RawMessage
		var role struct{ Features []any }
		if err := decoder.Decode(&document); err != nil {
			return err
		}
		if err := json.Unmarshal(document, &role); err != nil {
			return err
		}
		restrict := w.VCenter.Restrict
		if role.Features != nil {
			restrict = w.NSX.Restrict
		}
		if err := restrict(document); err != nil || !decoder.More() {
			return err
		}
	}
}

// SetPageSize lowers the number of items on a page, in both APIs.
func (w *WithNSX) SetPageSize(n int) {
	w.VCenter.SetPageSize(n)
	w.NSX.SetPageSize(n)
}

// ExportBalancers is that of the NSX manager.
func (w *WithNSX) ExportBalancers() ([]byte, error) { return w.NSX.ExportBalancers() }

// ImportBalancers is that of the NSX manager.
func (w *WithNSX) ImportBalancers(data []byte) error { return w.NSX.ImportBalancers(data) }

// Close stops both simulators.
func (w *WithNSX) Close() {
	w.NSX.Close()
	w.VCenter.Close()
}
