// Package testbed runs a real etcd, kube-apiserver and berth on loopback, for the
// tests, the demo and the benchmark. Package bedtest wraps it for tests.
package testbed

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Service ranges for Options.ServiceCIDRs.
const (
	ServicesIPv4      = "10.96.0.0/16"
	ServicesIPv6      = "fd00:96::/112"
	ServicesDualStack = ServicesIPv4 + "," + ServicesIPv6
	ServicesIPv6First = ServicesIPv6 + "," + ServicesIPv4
)

// Options are a Cluster's settings. The zero value is an IPv4 cluster.
type Options struct {
	// ServiceCIDRs is --service-cluster-ip-range.
	ServiceCIDRs string
	// Audit records requests for Cluster.Requests and Cluster.Writes.
	Audit bool
	// AdmitServiceAccounts gives Pods their tokens, as a real cluster does. A Pod then needs its account.
	AdmitServiceAccounts bool
	// APIServerFlags come last, and so override the defaults.
	APIServerFlags []string
	// Snapshot is a folder that Cluster.Snapshot filled. The cluster starts with
	// that state.
	Snapshot string
	// StockGC leaves the API server's garbage collector as it is in a real cluster, for a
	// benchmark. Otherwise it runs less often, which saves a third of the work of a start.
	StockGC bool
}

// Cluster is an etcd and a kube-apiserver with RBAC. Its admission plugins are the
// stock ones, so a new Node gets the not-ready taint, less ServiceAccount, so a Pod
// needs no account.
type Cluster struct {
	// Dir holds the cluster's files and logs until Stop.
	Dir string
	// Config, Client and the file Kubeconfig are an administrator's. Config and
	// Client have no rate limit.
	Config     *rest.Config
	Client     kubernetes.Interface
	Kubeconfig string

	options         Options
	ca              *authority
	etcd, apiserver *Process
	etcdURL         string
	port            int
	audit           auditLog
	// ownFiles is what Dir held after the start.
	ownFiles []os.DirEntry

	mu       sync.Mutex
	children []*Process
}

// Start starts a cluster, and returns once it serves and has its default
// namespaces and Service. ctx bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "berth-cluster-")
	if err != nil {
		return nil, err
	}
	options.ServiceCIDRs = cmp.Or(options.ServiceCIDRs, ServicesIPv4)
	c := &Cluster{Dir: dir, options: options}
	if err := c.start(ctx); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	if err := c.writeServerFiles(); err != nil {
		return err
	}
	if err := retryStart(func() error { return c.startEtcd(ctx) }); err != nil {
		return err
	}
	err := retryStart(func() error {
		if err := c.choosePort(); err != nil {
			return err
		}
		return c.StartAPIServer(ctx)
	})
	if err != nil {
		return err
	}
	c.ownFiles, err = os.ReadDir(c.Dir)
	return err
}

// Stop kills the cluster and every process started through it, and removes Dir.
// It may be called twice.
func (c *Cluster) Stop() {
	c.killAll()
	_ = os.RemoveAll(c.Dir)
}

func (c *Cluster) killAll() {
	for _, p := range slices.Backward(c.Processes()) {
		p.Kill()
	}
}

// Snapshot stops the cluster, and leaves its state in an empty folder for
// Options.Snapshot.
func (c *Cluster) Snapshot(dir string) error {
	defer c.Stop()
	c.apiserver.Kill()
	c.etcd.Stop()
	return os.CopyFS(dir, os.DirFS(c.path("etcd")))
}

// Spawn starts a process that ends with the cluster. Its Dir defaults to the
// cluster's.
func (c *Cluster) Spawn(cmd Command) (*Process, error) {
	cmd.Dir = cmp.Or(cmd.Dir, c.Dir)
	p, err := cmd.Start()
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.children = append(c.children, p)
	return p, nil
}

// Processes returns all that the cluster has started, oldest first.
func (c *Cluster) Processes() []*Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.children)
}

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }
