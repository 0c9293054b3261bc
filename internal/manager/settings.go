package manager

import (
	"context"
	"errors"
	"fmt"
	"time"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"berth.internal/berth/internal/controller"
	"berth.internal/berth/internal/controller/fleet"
	"berth.internal/berth/internal/settings"
)

// The stock defaults would be what limits berth, so it has its own.
const (
	// defaultWorkers keeps an API server busy, and is what then limits the rate of
	// writes, together with the server's own priority and fairness.
	defaultWorkers = 32
	// defaultRoutePeriod only has to catch drift, since Node events drive routes.
	defaultRoutePeriod = 2 * time.Minute
	// noRateLimit is how client-go spells it.
	noRateLimit = -1
)

// defaultBalancerPeriod only has to catch drift, which costs a few reads for each balancer.
const defaultBalancerPeriod = 5 * time.Minute

// setDefaults goes before the stock flags are defined, so that the help and /configz show what is in force.
func (m *manager) setDefaults() {
	m.stock.NodeController.ConcurrentNodeSyncs = defaultWorkers
	m.stock.ServiceController.ConcurrentServiceSyncs = 0
	m.stock.KubeCloudShared.RouteReconciliationPeriod.Duration = defaultRoutePeriod
	m.stock.Generic.ClientConnection.QPS = noRateLimit
}

// resolve checks the whole command line and the cloud config, and reports all
// mistakes at once. It returns a client with the manager's own identity.
func (m *manager) resolve(ctx context.Context) (*settings.Setup, *ownClient, error) {
	shared := m.stock.KubeCloudShared
	m.own.Stock = settings.Stock{
		CloudProvider: shared.CloudProvider.Name, CloudConfig: shared.CloudProvider.CloudConfigFile,
		ClusterName: shared.ClusterName, ClusterCIDR: shared.ClusterCIDR,
		AllocateNodeCIDRs: shared.AllocateNodeCIDRs, CIDRAllocatorType: shared.CIDRAllocatorType,
		ConfigureCloudRoutes: shared.ConfigureCloudRoutes, Controllers: m.stock.Generic.Controllers,
		Lease: m.stock.Generic.LeaderElection.ResourceName,
	}
	if connection := &m.stock.Generic.ClientConnection; !m.flags.Changed("kube-api-burst") {
		connection.Burst = max(connection.Burst, int32(connection.QPS))
	}
	client, clientErr := m.client()
	var secrets settings.SecretReader
	if clientErr == nil {
		secrets = settings.Secrets(client)
	}
	setup, err := m.own.Resolve(ctx, m.drivers, secrets)
	mistakes := append([]error{err}, m.stockMistakes(setup != nil && setup.Policy.Balancers)...)
	return setup, client, errors.Join(append(mistakes, clientErr)...)
}

// stockMistakes leaves the cloud's name and the controllers to package settings,
// which words them better.
func (m *manager) stockMistakes(servesServices bool) (mistakes []error) {
	name, controllers := &m.stock.KubeCloudShared.CloudProvider.Name, &m.stock.Generic.Controllers
	typedName, typedControllers := *name, *controllers
	*name, *controllers = "berth", nil
	err := m.stock.Validate(nil, nil, nil, nil, nil)
	*name, *controllers = typedName, typedControllers
	if all, ok := errors.AsType[utilerrors.Aggregate](err); ok {
		mistakes = all.Errors()
	}
	o := m.tuning()
	for _, period := range []struct {
		flag  string
		value time.Duration
	}{{"node-status-update-frequency", o.Refresh}, {"node-monitor-period", o.MonitorPeriod}, {"route-reconciliation-period", o.RoutePeriod}} {
		if period.value <= 0 {
			mistakes = append(mistakes, fmt.Errorf("--%s: %v is no period; use one above zero, such as 10s", period.flag, period.value))
		}
	}
	if o.Workers <= 0 {
		mistakes = append(mistakes, fmt.Errorf("--concurrent-node-syncs: %d workers would do nothing; use 1 or more", o.Workers))
	}
	if o.BalancerPeriod < 0 {
		mistakes = append(mistakes, fmt.Errorf("--load-balancer-reconciliation-period: %v is no period; use one such as 5m, or 0 for never", o.BalancerPeriod))
	}
	// A manager that serves no Service has no use for this flag, whatever it says.
	if servesServices && m.flags.Changed("concurrent-service-syncs") && o.ServiceWorkers <= 0 {
		mistakes = append(mistakes, fmt.Errorf("--concurrent-service-syncs: %d workers would do nothing; use 1 or more, or leave it out for no limit", o.ServiceWorkers))
	}
	return mistakes
}

func (m *manager) tuning() controller.Options {
	o := controller.Options{
		Workers:        int(m.stock.NodeController.ConcurrentNodeSyncs),
		ServiceWorkers: int(m.stock.ServiceController.ConcurrentServiceSyncs),
		Refresh:        m.stock.NodeStatusUpdateFrequency.Duration,
		RoutePeriod:    m.stock.KubeCloudShared.RouteReconciliationPeriod.Duration,
		BalancerPeriod: m.balancerPeriod,
	}
	o.MonitorPeriod, _ = m.flags.GetDuration("node-monitor-period")
	return o
}

// ownClient has the manager's own identity.
type ownClient struct {
	kubernetes.Interface
	// nodes reads Nodes without their bulk.
	nodes fleet.NodeReader
}

func (m *manager) client() (*ownClient, error) {
	config, err := m.ownIdentity()
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	// With a limiter of its own, the reader would add to the rate of --kube-api-qps.
	config.RateLimiter = client.CoreV1().RESTClient().GetRateLimiter()
	nodes, err := fleet.NewNodeReader(config)
	if err != nil {
		return nil, err
	}
	return &ownClient{Interface: client, nodes: nodes}, nil
}

func (m *manager) ownIdentity() (*rest.Config, error) {
	connection := m.stock.Generic.ClientConnection
	var config *rest.Config
	var err error
	switch {
	case connection.Kubeconfig != "" || m.stock.Master != "":
		config, err = clientcmd.BuildConfigFromFlags(m.stock.Master, connection.Kubeconfig)
	case m.dryRun:
		// A dry run is typed at a shell, where kubectl's cluster is the one meant.
		config, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
	default:
		config, err = rest.InClusterConfig()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot find the cluster: %w; run berth in a pod, or give it --kubeconfig", err)
	}
	config.UserAgent, config.DisableCompression = "berth", true
	config.ContentType, config.AcceptContentTypes = connection.ContentType, connection.AcceptContentTypes
	config.QPS, config.Burst = connection.QPS, int(connection.Burst)
	return config, nil
}
