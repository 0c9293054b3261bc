package cloud

import (
	"context"
	"net/netip"
	"time"

	"berth.internal/berth/internal/finding"
)

// Driver is all that the rest of berth knows of one cloud.
type Driver struct {
	// Name is the value of --cloud-provider.
	Name string
	// Load reads a cloud config and the environment. It makes no call and opens no
	// credential file, because explain -f runs away from the cluster. Its error
	// lists every mistake, one to a line.
	Load func(Source, Options) (Config, error)
	// IsDump reports whether UTF-8 text starts like a dump of this cloud. It must
	// also say yes to a truncated one, so that Dump.Add can report it.
	IsDump func(data []byte) bool
}

// Source is a cloud config as stored, in whatever encoding it was saved.
type Source struct {
	// Name is the file's path or the Secret's name. It is empty when there is no
	// config at all.
	Name string
	Data []byte
}

// Options are the command-line settings that adapters read.
type Options struct {
	// ClusterName is --cluster-name.
	ClusterName string
	// Routes is true when the route controller will run.
	Routes bool
	// LacksClusterCIDR is true when no route will be made all the same.
	LacksClusterCIDR bool
	// LeavesServices is true when nothing will need load balancers, whatever the cloud config says.
	LeavesServices bool
	// L4 holds GCE's flags for load balancers.
	L4 L4Options
	// MultiProject is GCE's --enable-multi-project.
	MultiProject bool
	// NodeLabels is vSphere's --node-labels.
	NodeLabels map[string]string
}

// L4Options are GCE's flags for load balancers.
type L4Options struct {
	// RBSDefault is --enable-rbs-default-l4-netlb, and Annotations --enable-l4-lb-annotations.
	RBSDefault, Annotations bool
	// DenyFirewall is --enable-l4-deny-firewall, and DenyCleanup its -rollback-cleanup.
	DenyFirewall, DenyCleanup bool
	// ProbeRanges is --cloud-provider-gce-lb-src-cidrs. With none, Google's own are meant.
	ProbeRanges []netip.Prefix
}

// ConfigMaps keeps small facts in the cluster, for a cloud whose resources are named after one.
type ConfigMaps interface {
	// Get returns the current data, and false if there is no such ConfigMap.
	Get(ctx context.Context, namespace, name string) (data map[string]string, exists bool, err error)
	// Create stores data unless the ConfigMap exists, and returns the data that it then has.
	Create(ctx context.Context, namespace, name string, data map[string]string) (map[string]string, error)
}

// Config is a cloud config that has been read and checked.
type Config interface {
	Traits() Traits
	// Warnings lists what is odd but harmless, such as unknown keys.
	Warnings() []finding.Finding
	// Connect returns the live cloud. It fails only for a mistake
	// that no retry can mend, such as a missing CA file. It makes no call: whatever
	// has to be discovered is discovered by the first look-up that needs it, and
	// tried again by the next.
	Connect(Env) (*Connection, error)
	// Access lists the permissions that the config may call for.
	Access() Access
	// Policies returns what grants some of those, and no others.
	Policies([]Grant) []Policy
	// NewDump returns an empty offline view of the cloud.
	NewDump() Dump
}

// OptionalBalancers is a Config that has load balancers only if some of its sections ask for
// them. Mistakes in those do not fail Load, since all other work can do without.
type OptionalBalancers interface {
	// BalancerMistakes lists them, one to a line. With any, Traits.Services is nil.
	BalancerMistakes() error
}

// Dump finds instances in the output of the cloud's CLI, through the
// same conversion and matching as the live cloud. It uses no credentials or network.
type Dump interface {
	Instances
	// Add reads one file for which Driver.IsDump said yes. An instance that appears
	// in several files counts once.
	Add(name string, data []byte) error
}

// Env is what a Connection may use of its surroundings.
type Env struct {
	// UserAgent identifies berth to the cloud.
	UserAgent string
	// Secret reads a Kubernetes Secret. It is cheap, and returns the current value.
	// It is nil when there is no cluster.
	Secret func(ctx context.Context, namespace, name string) (map[string][]byte, error)
	// ConfigMaps is nil when there is no cluster. Its errors are *Error.
	ConfigMaps ConfigMaps
	// MayWrite, when set, is asked just before each request that changes something. Its
	// error, which stops the request, means that this process may no longer be the leader.
	MayWrite func() error
	// OnAbandoned, when set, hears that such a request was cancelled before its answer came.
	// The cloud may still act on it.
	OnAbandoned func()
	// OnCall, when set, hears of every request; see Called.
	OnCall func(operation, result string, took time.Duration)
	// OnReply, when set, hears of the same requests in more detail.
	OnReply func(Call)
}

// Called reports one request to the cloud, retries included. operation comes from a
// fixed set. err is nil for any definite answer, "not found" among them.
func (e Env) Called(operation string, took time.Duration, err error) {
	if e.OnCall == nil {
		return
	}
	result := "ok"
	if err != nil {
		result = AsError(err).Failure.Result()
	}
	e.OnCall(operation, result, took)
}

// Allocator is what --cidr-allocator-type=CloudAllocator means on a cloud.
type Allocator uint8

// The allocators.
const (
	// NoAllocator means that berth never sets pod CIDRs here, whatever the flags.
	NoAllocator Allocator = iota
	// CopyRanges takes pod CIDRs from Instance.PodRanges.
	CopyRanges
	// CarveWithMasks carves --cluster-cidr by Instance.PodMasks.
	CarveWithMasks
)

// Traits are the facts about a cloud and its config that hold for every instance.
type Traits struct {
	// Routes is true when the Connection will have Routes.
	Routes    bool
	Allocator Allocator
	// Services is nil where berth has no load balancers.
	Services ServiceRules
	// PodRangeName, when set, names the PodRange that is meant for pods.
	PodRangeName, PodRangeSetting string
	// OutOfService adds the out-of-service taint to the shutdown taint.
	OutOfService bool
	// KeepNodes, when set, names a setting that forbids deleting Nodes.
	KeepNodes string
	// NewNodeGrace is the least age at which a Node is deleted for plain absence.
	NewNodeGrace time.Duration
	// RestartOnChange makes the manager exit when its config file changes.
	RestartOnChange bool
	// NodeAgent, when set, says how to retire the per-node agent that initialises
	// Nodes while the cloud-node controller is off.
	NodeAgent string
}
