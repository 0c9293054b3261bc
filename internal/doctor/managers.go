package doctor

import (
	"regexp"
	"slices"
	"strings"

	"berth.internal/berth/internal/snapshot"
	"berth.internal/berth/internal/status"
)

const berthName = "berth"

// manager is one installation of a cloud controller manager, with all its replicas.
type manager struct {
	name      string
	pods      []snapshot.Pod
	workloads []snapshot.Workload
	// args is empty if they cannot be seen.
	args []string
}

// stem matches what the pods and the workload of one installation have in common.
var stem = regexp.MustCompile(`^.*?(cloud-controller(-manager)?|cloud-provider|vsphere-cpi|ccm)`)

func findManagers(s *snapshot.Snapshot) []*manager {
	var all []*manager
	of := func(name string, isBerth bool) *manager {
		if isBerth || strings.Contains(name, berthName) {
			name = berthName
		} else {
			name = stem.FindString(name)
		}
		i := slices.IndexFunc(all, func(m *manager) bool { return m.name == name })
		if i < 0 {
			i = len(all)
			all = append(all, &manager{name: name})
		}
		return all[i]
	}
	for _, w := range s.Workloads {
		if w.Manager && !snapshot.IsNodeAgent(w.Name) {
			m := of(w.Name, w.Berth)
			m.workloads = append(m.workloads, w)
			m.args = w.Args
		}
	}
	for _, pod := range s.Pods {
		if pod.Manager && !pod.Ended && !snapshot.IsNodeAgent(pod.Name) {
			m := of(pod.Name, pod.Berth)
			m.pods = append(m.pods, pod)
			if pod.Ready || len(m.args) == 0 {
				m.args = pod.Args
			}
		}
	}
	return all
}

func (m *manager) isBerth() bool { return m.name == berthName }

func isReady(pod snapshot.Pod) bool { return pod.Ready }

func (m *manager) isRunning() bool { return slices.ContainsFunc(m.pods, isReady) }

// flag returns the values of each use of a flag.
func (m *manager) flag(name string) []string {
	var values []string
	for _, arg := range m.args {
		if value, isIt := strings.CutPrefix(arg, "--"+name+"="); isIt {
			values = append(values, strings.Split(value, ",")...)
		}
	}
	return values
}

// longNames are what --controllers also calls the controllers that doctor asks about.
var longNames = map[string]string{status.Nodes: "cloud-node-controller", status.Services: "service-lb-controller"}

// runs reads --controllers as Kubernetes does: the first mention of a controller decides.
func (m *manager) runs(controller string) bool {
	listed := m.flag("controllers")
	for _, entry := range listed {
		name, isOff := strings.CutPrefix(entry, "-")
		if name == controller || name == longNames[controller] {
			return !isOff
		}
	}
	return len(listed) == 0 || slices.Contains(listed, "*")
}

// names reports whether --controllers asks for a controller by its name.
func (m *manager) names(controller string) bool {
	listed := m.flag("controllers")
	return slices.Contains(listed, controller) || slices.Contains(listed, longNames[controller])
}

// clouds gives the scheme of providerIDs for each word that names a cloud in a manager's name.
var clouds = map[string]string{"aws": "aws", "azure": "azure", "gce": "gce", "gcp": "gce", "vsphere": "vsphere"}

// cloud is empty unless the manager is for one of berth's clouds.
func (m *manager) cloud() string {
	for _, word := range slices.Concat(m.flag("cloud-provider"), strings.Split(m.name, "-")) {
		if cloud := clouds[word]; cloud != "" {
			return cloud
		}
	}
	return ""
}

func (e *exam) anyManager(fits func(*manager) bool) bool {
	return slices.ContainsFunc(e.managers, fits)
}

// berthRuns reports whether a running berth has a controller, by its own word or else by its arguments.
func (e *exam) berthRuns(controller string) bool {
	if e.berth != nil {
		return e.berth.Runs(controller)
	}
	return e.anyManager(func(m *manager) bool {
		if !m.isBerth() || len(m.pods) == 0 {
			return false
		}
		if controller == status.Services {
			return e.options.Serves != nil && e.options.Serves(m.args)
		}
		return len(m.args) > 0 && m.runs(controller)
	})
}

// unknownNSX is why doctor cannot judge Services where berthMayServe.
const unknownNSX = "berth serves Services on vSphere only with NSX-T, which its status would show and its arguments do not"

// berthMayServe reports whether it takes the cloud config, which is out of sight, to tell if berth serves Services.
func (e *exam) berthMayServe() bool {
	return e.berth == nil && e.anyManager(func(m *manager) bool {
		if !m.isBerth() || len(m.pods) == 0 || m.cloud() != "vsphere" {
			return false
		}
		// On its lease for working beside upstream's manager, berth serves Services only if asked by name.
		isBeside := e.leaseOf(m) == berthName
		return m.runs(status.Services) && (!isBeside || m.names(status.Services))
	})
}
