package instances

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/adapt"
	"berth.internal/berth/internal/cloud/call"
)

// inventory finds VMs by what a Node says of itself.
type inventory struct {
	byUUID     map[string][]*machine
	byHostName cloud.NameIndex[*machine]
	// byDisplayName identifies no Node, but is all that shows of a VM without VMware Tools.
	byDisplayName cloud.NameIndex[*machine]
	// byAddress is apart from the names, because a list holds addresses only when some
	// query asks for one. They must not change what the other queries match.
	byAddress map[netip.Addr][]*machine
	// unidentified holds the VMs that show no UUID: their files are out of reach, or they
	// could not be read.
	unidentified []*machine
	// incomplete, when set, says why only the VMs that the index gave are here.
	incomplete error
}

func newInventory(machines []*machine) *inventory {
	list := &inventory{byUUID: make(map[string][]*machine, len(machines)), byAddress: map[netip.Addr][]*machine{}}
	for _, m := range machines {
		if m.template {
			continue
		}
		if m.uuid == "" {
			list.unidentified = append(list.unidentified, m)
			continue
		}
		list.byUUID[m.uuid] = append(list.byUUID[m.uuid], m)
		list.byHostName.Add(m, m.hostName)
		list.byDisplayName.Add(m, m.name)
		for _, address := range m.ownAddresses() {
			list.byAddress[address] = append(list.byAddress[address], m)
		}
	}
	return list
}

func (list *inventory) withUUID(t *target) []*machine {
	for _, uuid := range t.uuids {
		if matches := list.byUUID[uuid]; len(matches) > 0 {
			return matches
		}
	}
	return nil
}

// withExactName returns the VMs that have the target's name as host name or address.
func (list *inventory) withExactName(t *target) []*machine {
	matches := slices.Clone(list.byHostName.Exact(t.Name))
	for _, m := range list.byAddress[t.address] {
		if !slices.Contains(matches, m) {
			matches = append(matches, m)
		}
	}
	return matches
}

// withAnyTrace returns the VMs that have the target's name as host name, display name or address.
func (list *inventory) withAnyTrace(t *target) (matches []*machine) {
	for _, m := range slices.Concat(list.byHostName.Match(t.Name), list.byDisplayName.Match(t.Name), list.byAddress[t.address]) {
		if !slices.Contains(matches, m) {
			matches = append(matches, m)
		}
	}
	return matches
}

// withName searches several inventories as one.
func withName(t *target, inventories ...*inventory) []*machine {
	var matches []*machine
	if t.SeeksAnyTrace {
		for _, list := range inventories {
			matches = append(matches, list.withAnyTrace(t)...)
		}
		return matches
	}
	for _, list := range inventories {
		matches = append(matches, list.withExactName(t)...)
	}
	// A Node whose systemUUID matches no VM may be another machine altogether, so only its
	// exact name counts.
	if len(matches) > 0 || t.SystemUUID != "" {
		return matches
	}
	// An incomplete inventory may lack a better match.
	if slices.ContainsFunc(inventories, func(list *inventory) bool { return list.incomplete != nil }) {
		return nil
	}
	for _, list := range inventories {
		matches = append(matches, list.byHostName.Match(t.Name)...)
	}
	return matches
}

// choose returns the one VM that a target means, or else the answer. A copy that is
// switched off, such as a replica, gives way to the one that runs.
func choose(t *target, matches []*machine) (*machine, cloud.Answer) {
	if !t.SeeksAnyTrace && slices.ContainsFunc(matches, func(m *machine) bool { return !m.stopped }) {
		matches = slices.DeleteFunc(slices.Clone(matches), func(m *machine) bool { return m.stopped })
	}
	switch len(matches) {
	case 0:
		return nil, absent(t)
	case 1:
		return matches[0], cloud.Answer{}
	}
	return nil, ambiguous(matches, func(m *machine) string { return m.name })
}

func ambiguous(matches []*machine, nameOf func(*machine) string) cloud.Answer {
	var candidates []cloud.Candidate
	for _, m := range matches {
		candidates = append(candidates, cloud.Candidate{Name: nameOf(m), ProviderID: scheme + m.uuid})
	}
	// The index and a list give VMs in different orders.
	slices.SortFunc(candidates, func(a, b cloud.Candidate) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ProviderID, b.ProviderID))
	})
	return cloud.Answer{Outcome: cloud.Ambiguous, Candidates: candidates}
}

// unlisted is the answer where a list lacks a UUID and the index was not asked. A list can
// miss a VM that is being moved, so it claims no more than that.
func unlisted(t *target) cloud.Answer {
	return adapt.Absent(fmt.Sprintf("vCenter lists no VM with the BIOS UUID %s, in either byte order", t.uuids[0]),
		"check that berth's vCenter user may read the VM")
}

func absent(t *target) cloud.Answer {
	if !t.mayUseName() {
		return adapt.Absent(fmt.Sprintf("no VM has the BIOS UUID %s, in either byte order", t.uuids[0]),
			"check that berth's vCenter user may read the VM")
	}
	cause := "no VM reports the host name " + call.Quote(t.Name)
	if uuid := parseUUID(t.SystemUUID); uuid != "" {
		cause += " or has the Node's system UUID " + uuid
	}
	return adapt.Absent(cause, "check that VMware Tools runs in the VM, that its datacenter is in the cloud config, "+
		"and that berth's vCenter user may read it")
}
