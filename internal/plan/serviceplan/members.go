package serviceplan

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/finding"
)

// membership is who belongs in a Service's pools.
type membership struct {
	// add holds the Nodes that every pool should have.
	add []placed
	// keep holds the IDs that may stay, and leavers those that go even from a pool that keeps strangers.
	keep, leavers map[string]bool
	// carried holds the members that keep their place, though they would not be added. An empty
	// pool gets them too, or a listener that moves to it would lose them.
	carried []placed
	// backends are the Nodes that are in some pool once the plan is carried out.
	backends []cloud.Backend
	skipped  []Skipped
	unplaced []string
	// anyWaits is true while some Node is on its way up.
	anyWaits bool
	// anyAwaitsLookup is true while some Node could be added as soon as the cloud has answered about it.
	anyAwaitsLookup bool
	// anySelected is true if some member is one that the Service asks for.
	anySelected bool
}

// Skipped is a Node that should be a member, and cannot be added.
type Skipped struct {
	Node string
	cloud.Problem
}

// placed is a Candidate with the cloud's word on it.
type placed struct {
	Candidate
	cloud.Placement
}

func (p placed) unfit() *cloud.Problem {
	if p.Candidate.Unfit != nil {
		return p.Candidate.Unfit
	}
	return p.Placement.Unfit
}

// chooseMembers decides the membership. While a Service's edit is refused, its selection of
// Nodes may be part of that edit, so obeysSelection is false and the selection removes nobody.
func (p *planner) chooseMembers(obeysSelection bool) membership {
	m := membership{
		add:      make([]placed, 0, len(p.Candidates)),
		backends: make([]cloud.Backend, 0, len(p.Candidates)),
		keep:     make(map[string]bool, len(p.Candidates)),
		leavers:  map[string]bool{},
	}
	pools := slices.DeleteFunc(slices.Clone(p.have), func(part cloud.Part) bool { return len(part.Members) == 0 })
	isInPool := func(id string) bool {
		return slices.ContainsFunc(pools, func(pool cloud.Part) bool { return hasMember(pool, id) })
	}
	isPresent := func(node placed) bool { return slices.ContainsFunc(node.AllIDs(), isInPool) }
	var unselected, lingering []placed
	for _, candidate := range p.Candidates {
		node := placed{Candidate: candidate, Placement: p.Site.Place(p.spec, candidate.Backend)}
		if node.Leaves {
			for _, id := range node.AllIDs() {
				m.leavers[id] = true
			}
			continue
		}
		if node.Lingers {
			lingering = append(lingering, node)
			continue
		}
		m.anyAwaitsLookup = m.anyAwaitsLookup || (node.AwaitsLookup && !node.Unselected)
		// A Node that is on its way up may lack what its ID is made of, and no survey would change that.
		awaitsID := node.Waits && node.ID == ""
		if node.Placement.Unfit != nil && !node.Unselected && !awaitsID {
			m.unplaced = append(m.unplaced, node.Node)
		}
		switch {
		case node.Unselected:
			// Only one that is in a pool can keep a place.
			if isPresent(node) {
				unselected = append(unselected, node)
			}
		case node.ID == "" && node.Placement.Unfit != nil && !node.Waits:
			m.skipped = append(m.skipped, Skipped{Node: node.Node, Problem: *node.unfit()})
		case node.ID == "":
			m.anyWaits = m.anyWaits || node.Waits
		default:
			m.consider(node, isPresent, p.refusalOf(node))
		}
	}
	m.anySelected = len(m.backends) > 0
	// A selection that matches no Node is likelier a slip than a wish to serve nobody.
	if !obeysSelection || !m.anySelected {
		for _, node := range unselected {
			m.hold(node)
		}
	}
	// A member passes its health check whatever the firewall says of its traffic, so the way to it
	// has to stay open for as long as a pool keeps it.
	for _, node := range slices.Concat(unselected, lingering) {
		if !m.keep[node.ID] && p.keepsAsStranger(node) {
			m.hold(node)
		}
	}
	return m
}

func (p *planner) keepsAsStranger(node placed) bool {
	return slices.ContainsFunc(p.have, func(pool cloud.Part) bool {
		id, _ := node.IDIn(pool.Scope)
		return pool.KeepsStrangers && hasMember(pool, id)
	})
}

func (p *planner) refusalOf(node placed) error {
	if len(p.Refused) == 0 {
		return nil
	}
	for _, id := range slices.Sorted(slices.Values(node.AllIDs())) {
		if refusal := p.Refused[id]; refusal != nil {
			return refusal
		}
	}
	return nil
}

func (m *membership) consider(node placed, isPresent func(placed) bool, refusal error) {
	problem := node.unfit()
	if refusal != nil {
		problem = &cloud.AsError(refusal).Problem
	}
	switch {
	case !node.Waits && problem == nil:
		m.add = append(m.add, node)
		m.hold(node)
	case isPresent(node):
		if refusal == nil {
			m.carried = append(m.carried, node)
		}
		m.hold(node)
		m.anyWaits = m.anyWaits || node.Waits
	case node.Waits:
		m.anyWaits = true
	default:
		m.skipped = append(m.skipped, Skipped{Node: node.Node, Problem: *problem})
	}
}

func (m *membership) hold(node placed) {
	for _, id := range node.AllIDs() {
		m.keep[id] = true
	}
	m.backends = append(m.backends, node.Backend)
}

// memberChanges returns the changes to the members of the pools among some parts.
func (p *planner) memberChanges(m membership, among []cloud.Part) []cloud.Change {
	var changes []cloud.Change
	for _, part := range among {
		// A pool that is yet to be made has no members.
		if existing, exists := p.existing[part.Key]; exists {
			existing.Scope = cmp.Or(existing.Scope, part.Scope)
			part = existing
		}
		if part.Role == cloud.RolePool && part.Tenure != cloud.Borrowed {
			changes = append(changes, m.changesTo(part)...)
		}
	}
	return changes
}

// changesTo returns the additions to a pool and the removals from it, where there are any.
func (m *membership) changesTo(pool cloud.Part) []cloud.Change {
	var changes []cloud.Change
	joining := m.add
	if len(pool.Members) == 0 {
		joining = slices.Concat(m.add, m.carried)
	}
	var missing []string
	backends := map[string]cloud.Backend{}
	for _, node := range joining {
		if id, fits := node.IDIn(pool.Scope); fits && !hasMember(pool, id) {
			missing = append(missing, id)
			if pool.Shared || pool.NamesMembers {
				backends[id] = node.Backend
			}
		}
	}
	if len(missing) > 0 {
		slices.Sort(missing)
		ids := cloud.Share(slices.Compact(missing))
		changes = append(changes, cloud.Change{Action: cloud.AddMembers, Part: pool, Members: ids, Backends: backends})
	}
	stays := func(id string) bool { return m.keep[id] || (pool.KeepsStrangers && !m.leavers[id]) }
	extra := slices.DeleteFunc(slices.Clone(pool.Members), stays)
	// An empty pool serves nobody for certain, so its last members stay until others can join.
	wouldBeEmpty := len(missing) == 0 && len(extra) == len(pool.Members)
	if len(extra) > 0 && !wouldBeEmpty {
		changes = append(changes, cloud.Change{Action: cloud.RemoveMembers, Part: pool, Members: cloud.Share(slices.Clone(extra))})
	}
	return changes
}

func (p *planner) hasMembers() bool {
	return p.hasBalancer() && slices.ContainsFunc(p.have, func(part cloud.Part) bool { return part.Tenure == cloud.Own && len(part.Members) > 0 })
}

func hasMember(pool cloud.Part, id string) bool {
	_, found := slices.BinarySearch(pool.Members, id)
	return found
}

// maxSkippedFindings keeps a fault that touches every Node from costing an Event for each.
const maxSkippedFindings = 5

func (p *planner) reportMembers(m membership) {
	p.result.Skipped = m.skipped
	p.result.Unplaced = cloud.Share(m.unplaced)
	for _, skipped := range m.skipped[:min(len(m.skipped), maxSkippedFindings)] {
		p.report(finding.BackendSkipped, fmt.Sprintf("the Node %s is no member: %s", skipped.Node, skipped.Cause), skipped.Fix)
	}
	if m.anySelected || m.anyWaits {
		return
	}
	if len(m.skipped) > 0 {
		first := m.skipped[0]
		cause := fmt.Sprintf("no Node can be a member; %s cannot because %s", first.Node, first.Cause)
		p.report(finding.LoadBalancerNoBackends, cause, first.Fix)
		return
	}
	p.report(finding.LoadBalancerNoBackends,
		"no Node is eligible and selected for the load balancer, so it keeps whatever members it has",
		"check the Service's selection of Nodes, and the Nodes' label "+v1.LabelNodeExcludeBalancers)
}
