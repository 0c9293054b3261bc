package doctor

import (
	"fmt"
	"slices"
	"strings"

	"berth.internal/berth/internal/finding"
	"berth.internal/berth/internal/settings"
	"berth.internal/berth/internal/snapshot"
	"berth.internal/berth/internal/status"
)

// secondWriters finds two programs at work on the same objects. Managers on one lease take turns, and are no fault.
func (e *exam) secondWriters() {
	e.nodeAgentsBesideBerth()

	active := e.activeManagers()
	if len(active) == 0 {
		e.cannot("no manager's pod is in sight, as under a hosted control plane")
	}
	for i, a := range active {
		for _, b := range active[i+1:] {
			e.compareWriters(a, b)
		}
	}
	// A manager that is hosted elsewhere shows only by its lease.
	for _, id := range e.leases.held {
		isAccountedFor := slices.ContainsFunc(active, func(m *manager) bool { return strings.HasSuffix(id, "/"+e.leaseOf(m)) })
		if !isAccountedFor && (len(e.leases.held) > 1 || e.berth != nil) {
			e.cannot("the arguments of the manager that holds the lease " + id + " are not in sight")
		}
	}
}

func (e *exam) nodeAgentsBesideBerth() {
	i := slices.IndexFunc(e.Pods, func(pod snapshot.Pod) bool { return pod.Manager && snapshot.IsNodeAgent(pod.Name) && !pod.Ended })
	if i < 0 || !e.berthRuns(status.Nodes) {
		return
	}
	e.report(finding.SecondWriter, "",
		fmt.Sprintf("cloud-node-manager runs beside berth's node controller, in pods such as %s. Both write the Nodes' addresses", e.Pods[i].ID()),
		"Remove cloud-node-manager's DaemonSets, or add -cloud-node to berth's --controllers")
}

// activeManagers returns those that run, with berth also if only its status is in sight.
func (e *exam) activeManagers() []*manager {
	active := slices.DeleteFunc(slices.Clone(e.managers), func(m *manager) bool { return !m.isRunning() })
	if e.berth != nil && !slices.ContainsFunc(active, (*manager).isBerth) {
		active = append(active, &manager{name: berthName})
	}
	return active
}

// leaseOf returns the name of a manager's lease, which is empty if it takes none.
func (e *exam) leaseOf(m *manager) string {
	if m.isBerth() && e.berth != nil {
		_, name, _ := strings.Cut(e.berth.Election, "/")
		return name
	}
	if slices.Contains(m.flag("leader-elect"), "false") {
		return ""
	}
	if names := m.flag("leader-elect-resource-name"); len(names) > 0 {
		return names[len(names)-1]
	}
	return settings.UpstreamLease
}

func (e *exam) compareWriters(a, b *manager) {
	for _, m := range []*manager{a, b} {
		if !m.isBerth() && m.cloud() == "" {
			// Such as kube-vip's, which has a lease and Services of its own.
			e.cannot("what the manager " + m.name + " writes is not known")
			return
		}
		if len(m.args) == 0 && (!m.isBerth() || e.berth == nil) {
			e.cannot("the arguments of the manager " + m.name + " are not in sight")
			return
		}
	}
	if lease := e.leaseOf(a); lease != "" && lease == e.leaseOf(b) {
		return
	}
	for controller, objects := range map[string]string{status.Nodes: "Nodes", status.Services: "load balancers"} {
		if e.writes(a, controller) && e.writes(b, controller) {
			e.report(finding.SecondWriter, "",
				fmt.Sprintf("The managers %s and %s both run the %s controller, and share no lease, so both write the same %s", a.name, b.name, controller, objects),
				fmt.Sprintf("Stop one, or add -%s to its --controllers", controller))
		}
	}
}

func (e *exam) writes(m *manager, controller string) bool {
	switch {
	case m.isBerth():
		return e.berthRuns(controller)
	case controller == status.Services && m.cloud() == "vsphere":
		// It has load balancers only with NSX-T, which its arguments do not show. A berth that
		// serves Services shows that the cluster has NSX-T.
		return m.runs(controller) && (m.names(controller) || e.berthRuns(controller))
	}
	return m.runs(controller)
}
