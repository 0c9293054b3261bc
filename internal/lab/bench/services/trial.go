package services

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/testbed"
)

// patience is enough for upstream's one worker to get through the largest cluster.
const patience = 3 * time.Hour

// simulator is one whose balancers can be carried over to another.
type simulator interface {
	sim.Cloud
	sim.Balancing
	ExportBalancers() ([]byte, error)
	ImportBalancers([]byte) error
}

// trial is one manager on one simulator.
type trial struct {
	*Lab
	cloud simulator
	fence *testbed.Fence
	// machines are the Nodes', and spare has no Node yet.
	machines []sim.Identity
	spare    sim.Identity
	manager  *testbed.Process
	// added names the Services that this trial has made.
	added []string
}

func (l *Lab) newTrial(options sim.Options) (*trial, error) {
	fence, err := testbed.StartFence()
	if err != nil {
		return nil, err
	}
	options.Dir = l.cluster.Dir
	cloud, err := l.startCloud(options)
	if err != nil {
		fence.Close()
		return nil, err
	}
	t := &trial{Lab: l, cloud: cloud.(simulator), fence: fence}
	if err := t.fill(); err != nil {
		t.close()
		return nil, err
	}
	if !options.Instant {
		time.Sleep(machineAge)
	}
	return t, nil
}

// machineAge outlasts the time for which a simulator's lists go without a new machine. A manager
// would otherwise read each directly, as it never has to in a cluster that has been running.
const machineAge = 4 * time.Second

func (t *trial) fill() (err error) {
	t.cloud.Faults().SetLatency(t.latency)
	if t.raiseQuotas != nil {
		t.raiseQuotas(t.cloud)
	}
	for n := range t.nodes {
		id, err := t.cloud.Add(sim.NumberedMachine(n))
		if err != nil {
			return err
		}
		t.machines = append(t.machines, id)
	}
	if t.spare, err = t.cloud.Add(sim.NumberedMachine(t.nodes)); err != nil || t.balancers == nil {
		return err
	}
	return t.cloud.ImportBalancers(t.balancers)
}

func (t *trial) close() {
	if t.manager != nil {
		t.manager.Kill()
	}
	t.cloud.Close()
	t.fence.Close()
}

// start replaces the running manager, if there is one, and counts calls from zero.
func (t *trial) start(c Contender, flags ...string) error {
	if t.manager != nil {
		t.manager.Kill()
	}
	t.cloud.Faults().ResetCalls()
	runner, err := t.cluster.NewBerth(c.Binary, kinds[t.kind].cloud, t.cloud)
	if err != nil {
		return err
	}
	if t.configure != nil {
		config, err := t.configure(t.cloud.Config())
		if err != nil {
			return err
		}
		if runner.CloudConfig, err = t.cluster.WriteFile("cloud-config", config); err != nil {
			return err
		}
	}
	if c.Name == peerName {
		flags = slices.Concat(testbed.UpstreamFlags(kinds[t.kind].cloud), flags)
	}
	runner.Confine(t.fence)
	t.manager, err = runner.Start(slices.Concat([]string{"--configure-cloud-routes=false"}, flags, c.Flags)...)
	return err
}

// whileRunning returns a context that ends if the manager does, or when patience runs out.
func (t *trial) whileRunning(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	ended := t.manager.Done()
	go func() {
		select {
		case <-ended:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// withLog also fails for a manager that has tried to leave loopback.
func (t *trial) withLog(err error) error {
	if err = errors.Join(err, t.fence.Err()); err == nil {
		return nil
	}
	return fmt.Errorf("%w; the manager's log ends:\n%s", err, t.manager.Tail(15))
}

// stall is how long a manager may make no call before it counts as stuck.
const stall = testbed.Patience

func (t *trial) await(ctx context.Context, holds func() bool) error {
	ctx, cancel := t.whileRunning(ctx)
	defer cancel()
	calls, calledAt := 0, time.Now()
	for !holds() {
		if now := t.cloud.Faults().Count(nil); now != calls {
			calls = now
			calledAt = time.Now()
		}
		if time.Since(calledAt) > stall {
			return t.withLog(errors.New("the manager has stopped calling the cloud"))
		}
		select {
		case <-ctx.Done():
			return t.withLog(ctx.Err())
		case <-time.After(100 * time.Millisecond):
		}
	}
	return t.withLog(nil)
}

func (t *trial) awaitNodes(ctx context.Context) error {
	return t.await(ctx, func() bool {
		list, err := t.cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		return err == nil && !slices.ContainsFunc(list.Items, func(n corev1.Node) bool { return !testbed.Initialized(&n) })
	})
}

// addServices creates n Services at once, and returns the time until a watch has seen all their addresses.
func (t *trial) addServices(ctx context.Context, n int) (time.Duration, error) {
	ctx, cancel := t.whileRunning(ctx)
	defer cancel()
	client := t.cluster.Client.CoreV1().Services(metav1.NamespaceDefault)
	list, err := client.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return 0, err
	}

	began := time.Now()
	waiting, err := t.createServices(ctx, n)
	if err != nil {
		return 0, err
	}
	_, err = watchtools.Until(ctx, list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: client.Watch}, func(event watch.Event) (bool, error) {
		if service, ok := event.Object.(*corev1.Service); ok && testbed.HasAddress(service) {
			delete(waiting, service.Name)
		}
		return len(waiting) == 0, nil
	})
	return time.Since(began), t.withLog(err)
}

// createServices creates n Services at once, and returns their names.
func (t *trial) createServices(ctx context.Context, n int) (map[string]bool, error) {
	names := map[string]bool{}
	var creations errgroup.Group
	creations.SetLimit(16)
	for i := range n {
		service := t.service(i)
		service.Name = serviceName(t.services + len(t.added))
		names[service.Name] = true
		t.added = append(t.added, service.Name)
		creations.Go(func() error {
			_, err := t.cluster.Client.CoreV1().Services(metav1.NamespaceDefault).Create(ctx, service, metav1.CreateOptions{})
			return err
		})
	}
	return names, creations.Wait()
}

// dropServices ends the manager, and leaves the API server as the trial found it.
func (t *trial) dropServices(ctx context.Context) error {
	t.manager.Kill()
	client := t.cluster.Client.CoreV1().Services(metav1.NamespaceDefault)
	for _, name := range t.added {
		_, err := client.Patch(ctx, name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		if err != nil {
			return err
		}
		if err := t.cluster.DeleteService(ctx, name); err != nil {
			return err
		}
	}
	return nil
}
