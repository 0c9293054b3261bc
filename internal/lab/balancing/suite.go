// Package balancing is the conformance suite for load balancers. It kills the real binary
// after each write to the cloud, and judges what is left by where packets go.
package balancing

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

// Kind is one kind of load balancer of a cloud.
type Kind struct {
	Name string
	// Start starts a simulator that implements sim.Balancing.
	Start sim.Start
	// Configure, when set, changes the simulator's cloud config.
	Configure func(config []byte) []byte
	Form      Form
	// Neighbour is what a second Service needs, beside the Form's annotations, to share rules with the first.
	Neighbour []testbed.ServiceOption
	// Edits are made in turn, before those that every cloud must take.
	Edits []Edit
	// Late has the simulator take as long as the cloud does to show a change. Each restart then
	// waits for the cloud, so only the creation, the Edits and the deletion are played.
	Late bool
}

// Edit is a change to a Service that takes at least one write to the cloud.
type Edit struct {
	Name   string
	Change testbed.ServiceOption
	// Unseen, when set, is stored just before Change, and berth is dead for both.
	Unseen testbed.ServiceOption
	// WritesInOutage is for an edit that interrupts traffic. It counts the writes that must come
	// between the one that removes the balancer and the one that makes it again.
	WritesInOutage int
}

// FirstSources are the source ranges of a new Service, and so those during a Kind's Edits.
var FirstSources = []string{Ranges[0], Ranges[2]}

var portEdits = []Edit{
	{Name: "add a port", Change: testbed.WithPort(corev1.ProtocolTCP, 443)},
	{Name: "remove a port", Change: func(s *corev1.Service) {
		s.Spec.Ports = slices.DeleteFunc(s.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == 81 })
	}},
}

var accessEdits = []Edit{
	{Name: "change the source ranges", Change: testbed.WithSources(Ranges[1], Ranges[3])},
	{Name: "change the traffic policy to Local", Change: testbed.WithTrafficPolicy(corev1.ServiceExternalTrafficPolicyLocal)},
}

var backToCluster = Edit{Name: "change the traffic policy to Cluster", Change: testbed.WithTrafficPolicy(corev1.ServiceExternalTrafficPolicyCluster)}

// moveHealthPort goes by way of the policy Cluster, since the API server changes that port in no other way.
var moveHealthPort = Edit{Name: "change the health check's port", Unseen: backToCluster.Change, Change: func(s *corev1.Service) {
	s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	// The API server hands out its lowest node ports last, so this one is free.
	s.Spec.HealthCheckNodePort = 30001
}}

// commonEdits returns those that every cloud must take as far as the form can, and the one that most of them make together.
func (f Form) commonEdits() (inTurn []Edit, atOnce Edit) {
	if f.OnlyPorts {
		return portEdits, together("change the ports", portEdits)
	}
	edits := slices.Concat(portEdits, accessEdits)
	return append(edits, moveHealthPort, backToCluster), together("change the ports, the sources and the policy", edits)
}

// Run holds a cloud's kinds of load balancer to the promises. They run at once, however few
// processors there are, each with a cluster and a simulator of its own.
func Run(t *testing.T, provider string, kinds ...Kind) {
	bedtest.Binary(t)
	var running sync.WaitGroup
	for _, kind := range kinds {
		running.Go(func() {
			t.Run(kind.Name, func(t *testing.T) { newWorld(t, provider, kind).play() })
		})
	}
	running.Wait()
}

func (w *world) play() {
	neighbour := w.create("next", w.kind.Neighbour...)
	w.finish(neighbour, never)

	w.abandonCreations()
	edits := w.kind.Edits
	if !w.kind.Late {
		commonEdits, atOnce := w.kind.Form.commonEdits()
		w.abandonEdits(atOnce)
		if len(edits) > 0 {
			w.abandonEdits(edits[0])
		}
		edits = slices.Concat(edits, commonEdits)
	}

	w.killAfter(afterEachWrite)
	w.begin("create")
	service := w.create("web")
	w.finish(service, afterEachWrite)
	for _, edit := range edits {
		w.begin(edit.Name)
		w.edit(service, edit)
		w.finish(service, afterEachWrite)
	}

	// The neighbour came first, so the rules that the two share were made in its name.
	w.begin("delete the neighbour")
	w.delete(neighbour)
	w.awaitGone(neighbour)
	w.begin("delete")
	w.delete(service)
	w.awaitGone(service)
	w.end()
}

// together makes one edit of several.
func together(name string, edits []Edit) Edit {
	return Edit{Name: name, Change: func(s *corev1.Service) {
		for _, edit := range edits {
			edit.Change(s)
		}
	}}
}

// abandonCreations deletes a new Service while berth is dead, after each of its writes in turn.
func (w *world) abandonCreations() {
	w.abandonAfterEachWrite("create", func(name string, writes int) *subject {
		w.killAfter(writes)
		return w.create(name)
	})
}

// abandonEdits does the same in the middle of an edit.
func (w *world) abandonEdits(edit Edit) {
	w.abandonAfterEachWrite(edit.Name, func(name string, writes int) *subject {
		service := w.create(name)
		w.finish(service, never)
		w.killAfter(writes)
		w.edit(service, edit)
		return service
	})
}

// lateWrites bounds the cases on a cloud that shows changes late, where each takes seconds. The
// first writes are those that make resources, and so those that a late read can miss.
const lateWrites = 5

// abandonAfterEachWrite ends once the work takes fewer writes than berth is given. It waits for
// the cloud to be clean but not for the finalizer, which takes seconds; end sees to those.
func (w *world) abandonAfterEachWrite(work string, start func(name string, writes int) *subject) {
	before := w.cloud.BalancerResources()
	for writes, wasKilled := 1, true; wasKilled; writes++ {
		w.begin(fmt.Sprintf("%s, and delete after write %d", work, writes))
		service := start(fmt.Sprint("gone", len(w.subjects)), writes)
		wasKilled = w.awaitKillOrReceipt(service)
		if !wasKilled && writes == 1 {
			w.t.Fatalf("%s: berth made no write", work)
		}
		w.killAfter(never)
		w.delete(service)
		w.awaitResources(service, before)
		if w.kind.Late && writes == lateWrites {
			return
		}
	}
}
