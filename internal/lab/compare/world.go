package compare

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/armsim"
	"berth.internal/berth/internal/lab/sim/sims"
	"berth.internal/berth/internal/lab/testbed"
)

// World is one API server and one simulator, for one run of one scenario.
type World struct {
	cloudName string
	scenario  Scenario
	patience  time.Duration

	dir     string
	cloud   sim.Cloud
	cluster *testbed.Cluster
	fence   *testbed.Fence
	members []*member
	running *running
	// ids holds the IDs and addresses of an operator's resources, by the text that stands for
	// each in the scenario's annotations and config.
	ids map[string]string
	// firstAddresses holds what each Service had published before its edit.
	firstAddresses map[string][]string
	// notes holds the facts that steps have kept.
	notes Facts
}

// member is a scenario's machine as it exists in one World.
type member struct {
	Member
	id sim.Identity
	// uid is its Node's, once it has one.
	uid   string
	state sim.State
}

// NewWorld starts a simulator with the scenario's machines, and an API server with no Node.
func NewWorld(ctx context.Context, cloudName string, scenario Scenario, patience time.Duration) (*World, error) {
	w := &World{cloudName: cloudName, scenario: scenario, patience: patience, firstAddresses: map[string][]string{}, notes: Facts{}}
	if err := w.start(ctx); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (w *World) start(ctx context.Context) error {
	start, err := sims.Named(w.cloudName)
	if err != nil {
		return err
	}
	if w.dir, err = os.MkdirTemp("", "berth-compare-"); err != nil {
		return err
	}
	// Results are compared and not speeds, and the shortened periods would use up real rate limits.
	if w.cloud, err = start(sim.Options{Dir: w.dir, NoRateLimits: true, Instant: true, NSX: w.scenario.HasNSX}); err != nil {
		return err
	}
	for _, m := range w.scenario.allMembers() {
		id, err := w.addMachine(m)
		if err != nil {
			return fmt.Errorf("machine %s: %w", m.Machine.Name, err)
		}
		w.members = append(w.members, &member{Member: m, id: id})
	}
	if w.scenario.Furnish != nil {
		if err := w.scenario.Furnish(w); err != nil {
			return err
		}
	}
	if len(w.scenario.Services) > 0 {
		if w.ids, err = setups[w.cloudName].furnish(w.cloud); err != nil {
			return err
		}
	}
	if w.needsAgents() {
		if err := w.addAgentHost(); err != nil {
			return err
		}
	}
	if w.fence, err = testbed.StartFence(); err != nil {
		return err
	}
	w.cluster, err = testbed.Start(ctx, testbed.Options{ServiceCIDRs: w.scenario.ServiceCIDRs})
	return err
}

func (w *World) addMachine(m Member) (sim.Identity, error) {
	if m.IsFlexible {
		return w.cloud.(*armsim.Sim).AddFlexible(m.Machine)
	}
	return w.cloud.Add(m.Machine)
}

// withIDs puts the IDs and addresses that only this World knows into a scenario's text.
func (w *World) withIDs(text string) string {
	for placeholder, id := range w.ids {
		text = strings.ReplaceAll(text, placeholder, id)
	}
	for service, addresses := range w.firstAddresses {
		text = strings.ReplaceAll(text, addressOf(service), addresses[0])
	}
	return text
}

// Close stops all that the World started.
func (w *World) Close() {
	if w.cluster != nil {
		w.cluster.Stop()
	}
	if w.fence != nil {
		w.fence.Close()
	}
	if w.cloud != nil {
		w.cloud.Close()
	}
	_ = os.RemoveAll(w.dir)
}

func (w *World) member(machine string) *member {
	return w.members[slices.IndexFunc(w.members, func(m *member) bool { return m.Machine.Name == machine })]
}

func (w *World) memberNamed(nodeName string) *member {
	return w.members[slices.IndexFunc(w.members, func(m *member) bool { return m.id.NodeName == nodeName })]
}

// join registers a machine's Node, as its kubelet would.
func (w *World) join(ctx context.Context, machine string) error {
	m := w.member(machine)
	node := testbed.NewNode(m.id, m.Kubelet...)
	if register := setups[w.cloudName].register; register != nil && len(w.scenario.Services) > 0 {
		register(node, m.Machine)
	}
	if w.scenario.Ranges == GivenRanges {
		node.Spec.PodCIDRs = w.givenRanges(m)
		node.Spec.PodCIDR = node.Spec.PodCIDRs[0]
	}
	node, err := w.cluster.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	m.uid = string(node.UID)
	return w.startAgent(m)
}

// setState changes a machine, and its Node's readiness with it.
func (w *World) setState(ctx context.Context, machine string, state sim.State) error {
	m := w.member(machine)
	if err := w.cloud.SetState(m.id, state); err != nil {
		return err
	}
	m.state = state
	return w.cluster.UpdateNodeStatus(ctx, m.id.NodeName, testbed.WithReady(state == sim.Running))
}

// leave terminates a machine and deletes its Node, as an autoscaler does.
func (w *World) leave(ctx context.Context, machine string) error {
	m := w.member(machine)
	if err := w.cloud.SetState(m.id, sim.Terminated); err != nil {
		return err
	}
	m.state = sim.Terminated
	return w.cluster.Client.CoreV1().Nodes().Delete(ctx, m.id.NodeName, metav1.DeleteOptions{})
}

// nodeIs returns nil once a machine's Node is as wanted.
func (w *World) nodeIs(ctx context.Context, machine string, wanted func(*corev1.Node) bool) error {
	node, err := w.cluster.Node(ctx, w.member(machine).id.NodeName)
	if err != nil {
		return err
	}
	if !wanted(node) {
		return errors.New(testbed.Describe(node))
	}
	return nil
}
