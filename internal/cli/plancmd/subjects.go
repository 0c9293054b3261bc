package plancmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"berth.internal/berth/internal/cli/cmdutil"
	"berth.internal/berth/internal/cni"
	"berth.internal/berth/internal/plan/serviceplan"
	"berth.internal/berth/internal/preview"
	"berth.internal/berth/internal/settings"
	"berth.internal/berth/internal/snapshot"
)

// subjects is what a command's arguments name.
type subjects struct {
	nodes    []string
	services []types.NamespacedName
}

func (s subjects) isAll() bool { return len(s.nodes) == 0 && len(s.services) == 0 }

func (s subjects) coversServices() bool { return s.isAll() || len(s.services) > 0 }

func (c *command) subjectsOf(args []string, setup *settings.Setup) (subjects, error) {
	var named subjects
	for _, arg := range args {
		if !cmdutil.IsService(arg) {
			named.nodes = append(named.nodes, arg)
			continue
		}
		name, err := c.connection.ServiceName(arg)
		if err != nil {
			return named, err
		}
		named.services = append(named.services, name)
	}
	switch {
	case len(named.services) == 0, setup.Policy.Balancers:
		return named, nil
	case setup.Policy.Traits.Services == nil:
		return named, fmt.Errorf("berth serves no load balancers on %s without a valid section loadBalancer in the cloud config, "+
			"so it has no plan for a Service\n"+
			"`%s wait service/NAME --timeout=0` checks its address and endpoints under any manager", setup.Driver.Name, cmdutil.Name())
	}
	return named, errors.New("with these flags berth leaves Services to another manager\nAdd service to --controllers to see what it would do")
}

// findServices checks that each named Service is one that berth has a plan for, and adds to the
// input any that a role bound in one namespace has kept out of the snapshot. client is nil for files.
func findServices(ctx context.Context, client kubernetes.Interface, names []types.NamespacedName, in *preview.Input) error {
	for _, name := range names {
		in.WantedServices = append(in.WantedServices, name.String())
		var service *v1.Service
		if i := slices.IndexFunc(in.Services, func(s *v1.Service) bool { return serviceplan.Name(s) == name.String() }); i >= 0 {
			service = in.Services[i]
		} else if client != nil {
			var err error
			if service, err = snapshot.Service(ctx, client, name); err != nil {
				return err
			}
			if service != nil {
				in.Services = append(in.Services, service)
			}
		}
		switch {
		case service == nil:
			return noSuchService(name, in)
		case serviceplan.Concerns(service, in.Policy.Traits.Services):
		case service.Spec.Type != v1.ServiceTypeLoadBalancer:
			return fmt.Errorf("the Service %s is of type %s, so it has no load balancer", name, service.Spec.Type)
		case service.Spec.LoadBalancerClass != nil:
			return fmt.Errorf("the Service %s has the loadBalancerClass %s, so another controller serves it", name, *service.Spec.LoadBalancerClass)
		default:
			return fmt.Errorf("the Service %s is being deleted, and berth has finished with it", name)
		}
	}
	return nil
}

func noSuchService(name types.NamespacedName, in *preview.Input) error {
	cause, fix := "there is no Service "+name.String(), "`kubectl get services -A` lists them"
	if !in.Live {
		cause, fix = "the files hold no Service "+name.String()+" of type LoadBalancer", "Add the output of `kubectl get services -A -o yaml`"
	}
	if i := slices.IndexFunc(in.Services, func(s *v1.Service) bool { return s.Name == name.Name }); i >= 0 {
		fix = "There is one of that name elsewhere: add -n " + in.Services[i].Namespace
	}
	return fmt.Errorf("%s\n%s", cause, fix)
}

// readEndpoints never fails: the rest of the path is worth seeing without them.
func readEndpoints(ctx context.Context, client kubernetes.Interface, names []types.NamespacedName, nodes []*v1.Node) map[string]preview.Endpoints {
	if len(names) == 0 {
		return nil
	}
	var agents cni.Agents
	if s, err := snapshot.Live(ctx, client, snapshot.Pods, snapshot.DaemonSets); err == nil && s.Has(snapshot.Pods) {
		agents = cni.Find(nodes, s.Pods, s.Workloads, cni.Selector{})
	}
	byService := map[string]preview.Endpoints{}
	for _, name := range names {
		read := preview.Endpoints{Agents: agents}
		var err error
		read.Slices, err = snapshot.EndpointSlices(ctx, client, name)
		if apierrors.IsForbidden(err) {
			read.Gap = "you may not list endpointslices"
		} else if err != nil {
			read.Gap = fmt.Sprintf("listing endpointslices failed: %v", errors.Unwrap(err))
		}
		byService[name.String()] = read
	}
	return byService
}
