// Package vcsim simulates a vCenter. govmomi's own simulator answers the requests;
// this package puts faults and page limits in front of it, and fills its inventory
// without the tasks that would make a large fleet slow to create.
//
// The inventory has the datacenters DC0 and DC1, each with three clusters of one
// host. Machines are spread over DC0, which is the one that Config names. DC0 has
// the tag region-1, and its clusters have zone-a, zone-b and zone-c.
package vcsim

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/sts"
	stssim "github.com/vmware/govmomi/sts/simulator"
	vapi "github.com/vmware/govmomi/vapi/simulator"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"berth.internal/berth/internal/lab/sim"
)

// The account and the tag categories that a new simulator has.
const (
	User           = "berth@vsphere.local"
	Password       = "simulated-password"
	ZoneCategory   = "k8s-zone"
	RegionCategory = "k8s-region"
)

// VCenter is a running simulator. Beyond sim.Cloud, it offers what only vSphere has.
type VCenter struct {
	faults   sim.Faults
	pageSize atomic.Int32
	password atomic.Pointer[string]
	sessions sessions
	limits   *limits
	proxy    atomic.Pointer[Proxy]
	// forbidden holds the objects that the account may not read.
	forbidden forbidden
	// undelegated holds the IDs of the REST sessions whose tokens are not delegatable.
	undelegated sync.Map
	instant     bool

	model    *simulator.Model
	registry *simulator.Registry
	tags     *tags.Manager
	server   *http.Server
	address  string
	dir      string
	cert     *x509.Certificate
	caFile   string

	mu       sync.Mutex
	sites    []site
	machines map[string]*machine // by providerID
	names    map[string]bool
	byUUID   map[string][]*machine
	byHost   map[string][]*machine
	count    int
}

// Start starts a simulator. It is a *VCenter, or with Options.NSX a *WithNSX.
func Start(o sim.Options) (sim.Cloud, error) {
	v, err := New(o)
	if err != nil {
		return nil, err
	}
	if o.NSX {
		return addNSX(v, o)
	}
	return v, nil
}

// New starts a vCenter alone. Clients only read, so it has no slow operations.
func New(o sim.Options) (*VCenter, error) {
	listener, err := sim.Listen(o.Listen)
	if err != nil {
		return nil, err
	}
	v := &VCenter{
		address: listener.Addr().String(), dir: o.Dir, instant: o.Instant, limits: newLimits(o),
		machines: map[string]*machine{}, names: map[string]bool{},
		byUUID: map[string][]*machine{}, byHost: map[string][]*machine{},
	}
	v.SetPassword(Password)
	cert, err := v.certify(listener.Addr().(*net.TCPAddr))
	if err == nil {
		err = v.build()
	}
	if err != nil {
		_ = listener.Close()
		return nil, fmt.Errorf("cannot start the vCenter simulator: %w", err)
	}
	v.server = &http.Server{
		Handler:           http.HandlerFunc(v.serve),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{cert}},
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	go func() { _ = v.server.ServeTLS(listener, "", "") }()
	return v, nil
}

// govmomi's models share package-level templates while they are being created.
var creating sync.Mutex

func (v *VCenter) build() error {
	creating.Lock()
	defer creating.Unlock()
	m := simulator.VPX()
	m.Datacenter, m.Cluster, m.ClusterHost = 2, len(zones), 1
	m.Host, m.Machine, m.Datastore, m.Portgroup = 0, 0, 0, 0
	if err := m.Create(); err != nil {
		return err
	}
	v.model, v.registry = m, m.Service.Context.Map
	v.registry.Handler = v.beforeMethod
	v.registry.SessionManager().ValidLogin = func(l *types.Login) bool {
		return l.UserName == User && l.Password == *v.password.Load()
	}
	v.registry.Put(newSearchIndex(v))

	s := m.Service
	s.Listen = &url.URL{Scheme: "https", Host: v.address, Path: "/sdk", User: url.UserPassword(User, Password)}
	s.RegisterSDK(v.registry)
	// There is no lookup service here, so clients try the default path.
	_, tokens := stssim.New(s.Listen, v.registry.OptionManager().Setting)
	s.Handle(sts.Path, tokens)
	patterns, handler := vapi.New(s.Listen, v.registry)
	for _, pattern := range patterns {
		s.Handle(pattern, handler)
	}
	v.findSites()
	return v.tagSites()
}

// URL is the address of the SOAP endpoint's host.
func (v *VCenter) URL() string { return "https://" + v.address }

// CAFile is the path of the server's certificate. It is empty without Options.Dir.
func (v *VCenter) CAFile() string { return v.caFile }

// Thumbprint is the SHA-1 thumbprint of the server's certificate.
func (v *VCenter) Thumbprint() string { return soap.ThumbprintSHA1(v.cert) }

// Config returns a cloud config in YAML, with zone and region labels.
func (v *VCenter) Config() []byte {
	host, port, _ := net.SplitHostPort(v.address)
	trust := fmt.Sprintf("caFile: %q", v.caFile)
	if v.caFile == "" {
		trust = fmt.Sprintf("thumbprint: %q", v.Thumbprint())
	}
	return fmt.Appendf(nil, `vcenter:
  simulator:
    server: %q
    port: %s
    user: %s
    password: %s
    %s
    datacenters: [DC0]
labels:
  zone: %s
  region: %s
`, host, port, User, Password, trust, ZoneCategory, RegionCategory)
}

// Env points the secrets directory at one that does not exist, so that the machine's
// own is never read.
func (v *VCenter) Env() []string {
	return []string{"VSPHERE_SECRETS_DIRECTORY=" + filepath.Join(v.dir, "no-vsphere-secrets")}
}

// Faults controls latency and failures, and counts calls.
func (v *VCenter) Faults() *sim.Faults { return &v.faults }

// SetPageSize lowers the number of objects in one reply to a property read.
func (v *VCenter) SetPageSize(n int) { v.pageSize.Store(int32(n)) }

// SetPassword changes the account's password. Open sessions stay valid.
func (v *VCenter) SetPassword(password string) { v.password.Store(&password) }

// Close stops the simulator.
func (v *VCenter) Close() {
	v.faults.Clear()
	_ = v.server.Close()
	v.model.Remove()
}
