package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.internal/berth/internal/lab/testbed"
)

// Service is a Service of a scenario, and what becomes of it.
type Service struct {
	Name string
	// Spec makes it, and Edit changes it once it has an address.
	Spec, Edit []testbed.ServiceOption
	IsDeleted  bool
	// IsElsewhere marks one that another controller is to serve.
	IsElsewhere bool
	// IsLate marks one that comes once the others are served, to share an address with one of them.
	IsLate bool
}

func service(name string, spec ...testbed.ServiceOption) Service {
	return Service{Name: name, Spec: spec}
}

func (s Service) edited(edit ...testbed.ServiceOption) Service {
	s.Edit = edit
	return s
}

func (s Service) deleted() Service {
	s.IsDeleted = true
	return s
}

func (s Service) elsewhere() Service {
	s.IsElsewhere = true
	return s
}

func (s Service) late() Service {
	s.IsLate = true
	return s
}

// servicesScenario is the life that every scenario with Services has. Members whose names end
// in "joiner" come after the Services, and those that end in "leaver" go.
func servicesScenario(cloud, name string, members []Member, services ...Service) Scenario {
	var founders []string
	var changes []Step
	for _, m := range members {
		machine := m.Machine.Name
		if strings.HasSuffix(machine, "joiner") {
			changes = append(changes, joins(machine), joinsBalancers(machine))
			continue
		}
		founders = append(founders, machine)
	}
	for _, machine := range founders {
		if strings.HasSuffix(machine, "leaver") {
			changes = append(changes, leavesBalancers(machine))
		}
	}
	steps := []Step{
		joins(founders...),
		servicesAreCreated(func(s Service) bool { return !s.IsLate }),
		servicesAreCreated(func(s Service) bool { return s.IsLate }),
		{Name: "Services being edited", Do: forEachService(editService), Done: forEachService(hasTakenEdit)},
	}
	steps = append(steps, changes...)
	steps = append(steps, servicesAreDeleted(func(s Service) bool { return s.IsDeleted }))
	return Scenario{Name: name, Clouds: []string{cloud}, Members: members, Services: services, Steps: steps}
}

// stepsBeforeEdits is the number of steps after which the Services of such a scenario are all served.
const stepsBeforeEdits = 3

func servicesAreCreated(picks func(Service) bool) Step {
	return Step{Name: "Services being created", Do: forServices(picks, createService), Done: forServices(picks, isServed)}
}

func servicesAreDeleted(picks func(Service) bool) Step {
	return Step{Name: "Services being deleted", Do: forServices(picks, deleteService), Done: forServices(picks, isGone)}
}

func named(names ...string) func(Service) bool {
	return func(s Service) bool { return slices.Contains(names, s.Name) }
}

func servicesAreTakenOver() Step {
	remains := func(s Service) bool { return !s.IsDeleted && s.Final().Spec.Type == corev1.ServiceTypeLoadBalancer }
	return Step{Name: "Services being taken over", Do: nothing, Done: forServices(remains, isServed)}
}

// Final returns the Service as its owner leaves it.
func (s Service) Final() *corev1.Service {
	return testbed.NewService(s.Name, slices.Concat(s.Spec, s.Edit)...)
}

// pickedLabel is on every Node but "first".
const pickedLabel = "example.com/pool"

func serviceMembers() []Member {
	picked := testbed.WithLabel(pickedLabel, "edge")
	return []Member{
		dualStackMember(0, "first"),
		dualStackMember(1, "labelled", picked),
		dualStackMember(2, "excluded", picked, testbed.WithLabel(corev1.LabelNodeExcludeBalancers, "")),
		dualStackMember(3, "leaver", picked),
		dualStackMember(4, "joiner", picked),
	}
}

func forEachService(do func(context.Context, *World, Service) error) func(context.Context, *World) error {
	return forServices(func(Service) bool { return true }, do)
}

func forServices(picks func(Service) bool, do func(context.Context, *World, Service) error) func(context.Context, *World) error {
	return func(ctx context.Context, w *World) error {
		for _, s := range w.scenario.Services {
			if !picks(s) {
				continue
			}
			if err := do(ctx, w, s); err != nil {
				return fmt.Errorf("the Service %s: %w", s.Name, err)
			}
		}
		return nil
	}
}

const serviceUIDSuffix = "000000-0000-4000-8000-000000000000"

func serviceUID(n int) types.UID { return types.UID(fmt.Sprintf("%02d%s", n, serviceUIDSuffix)) }

// pinned fixes all that the API server would draw at random, because the names of cloud
// resources are made from it. Each Service has a hundred node ports to itself.
func (w *World) pinned(s Service) testbed.ServiceOption {
	n := slices.IndexFunc(w.scenario.Services, func(other Service) bool { return other.Name == s.Name })
	base := int32(30000 + 100*n)
	return func(object *corev1.Service) {
		object.UID = serviceUID(n)
		for key, value := range object.Annotations {
			object.Annotations[key] = w.withIDs(value)
		}
		object.Spec.LoadBalancerIP = w.withIDs(object.Spec.LoadBalancerIP)
		if object.Spec.Type != corev1.ServiceTypeLoadBalancer {
			return
		}
		getsNodePorts := object.Spec.AllocateLoadBalancerNodePorts == nil || *object.Spec.AllocateLoadBalancerNodePorts
		for i, port := range object.Spec.Ports {
			if port.NodePort == 0 && getsNodePorts {
				object.Spec.Ports[i].NodePort = base + port.Port%97
			}
		}
		if object.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
			object.Spec.HealthCheckNodePort = base + 99
		}
	}
}

func createService(ctx context.Context, w *World, s Service) error {
	object := testbed.NewService(s.Name, s.Spec...)
	w.pinned(s)(object)
	_, err := w.cluster.CreateServiceWithUID(ctx, object)
	return err
}

func isServed(ctx context.Context, w *World, s Service) error {
	if s.IsElsewhere {
		return nil
	}
	if err := w.wasEnsured(ctx, s.Name, 1); err != nil {
		return err
	}
	// Upstream's Event comes before the address.
	object, err := w.cluster.Service(ctx, s.Name)
	if err != nil {
		return err
	}
	if !testbed.HasAddress(object) {
		return errors.New(testbed.DescribeService(object))
	}
	if w.firstAddresses[s.Name] == nil {
		w.firstAddresses[s.Name] = addresses(object)
	}
	return nil
}

func editService(ctx context.Context, w *World, s Service) error {
	if len(s.Edit) == 0 {
		return nil
	}
	_, err := w.cluster.EditService(ctx, s.Name, append(slices.Clone(s.Edit), w.pinned(s))...)
	return err
}

func hasTakenEdit(ctx context.Context, w *World, s Service) error {
	if len(s.Edit) == 0 {
		return nil
	}
	object, err := w.cluster.Service(ctx, s.Name)
	if err != nil {
		return err
	}
	if object.Spec.Type == corev1.ServiceTypeLoadBalancer {
		return w.wasEnsured(ctx, s.Name, 2)
	}
	if testbed.HasFinalizer(object) {
		return errors.New(testbed.DescribeService(object))
	}
	return nil
}

// wasEnsured returns nil once a manager has said so many times that a balancer is as it should be.
func (w *World) wasEnsured(ctx context.Context, name string, times int32) error {
	events, err := w.cluster.ServiceEvents(ctx, name)
	if err != nil {
		return err
	}
	var said []string
	for _, event := range events {
		said = append(said, event.Reason+": "+event.Message)
		if event.Reason == "EnsuredLoadBalancer" {
			times -= max(event.Count, 1)
		}
	}
	if times > 0 {
		return fmt.Errorf("its Events are:\n  %s", strings.Join(said, "\n  "))
	}
	return nil
}

func deleteService(ctx context.Context, w *World, s Service) error {
	return w.cluster.DeleteService(ctx, s.Name)
}

func isGone(ctx context.Context, w *World, s Service) error {
	return w.cluster.ServiceGone(ctx, s.Name)
}
