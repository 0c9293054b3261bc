// Package nsxsim simulates the Policy API of an NSX-T manager: static routes on a tier-1 gateway,
// IP pools, and the native load balancer.
//
// Comments say where a behaviour comes from. "Documented" is the vendor's SDK or manuals.
// "Reported" is the code or the issues of real clients. "Assumed" has no source that was checked.
//
// A call's Op is its collection and a verb, such as lb-pools.put. The verbs are list, get, put,
// patch and delete.
package nsxsim

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"time"

	"berth.internal/berth/internal/lab/sim"
)

// What a new manager has. The names of the IP pools differ from their IDs.
const (
	GatewayID   = "cluster-gateway"
	GatewayPath = "/infra/tier-1s/" + GatewayID

	DefaultPoolID    = "pool-1"
	DefaultPoolName  = "external-addresses"
	DefaultPoolRange = "198.18.0.0/22"

	// InternalClass is the class in Config that takes its addresses from the second pool.
	InternalClass     = "internal"
	InternalPoolID    = "pool-2"
	InternalPoolName  = "internal-addresses"
	InternalPoolRange = "172.30.0.0/22"

	// TCPProfile and UDPProfile are both the ID and the name of NSX's own profiles.
	TCPProfile = "default-tcp-lb-app-profile"
	UDPProfile = "default-udp-lb-app-profile"
)

// Machine is a VM on the gateway's network.
type Machine struct {
	ProviderID string
	// Addrs has the primary address of each family first.
	Addrs   []netip.Addr
	Running bool
}

// Manager is a running simulator, a sim.Router and a sim.Balancing.
type Manager struct {
	sim.WriteHook
	faults   *sim.Faults
	machines func() []Machine
	limits   *limits
	logins   *logins
	server   *http.Server
	address  string
	caFile   string

	// mu is taken by lock. It is never held while machines is called.
	mu         sync.Mutex
	store      *store
	role       role
	pageSize   int
	answers    func(providerID string, port int32) bool
	afterWrite func(sim.Call)
}

// New starts a manager whose calls go through faults. machines lists the VMs, and may be nil.
func New(o sim.Options, faults *sim.Faults, machines func() []Machine) (*Manager, error) {
	listener, err := sim.Listen(o.Listen)
	if err != nil {
		return nil, err
	}
	m := &Manager{faults: faults, machines: machines, limits: newLimits(o), address: listener.Addr().String(), store: newStore(o.Instant)}
	cert, err := m.certify(listener.Addr().(*net.TCPAddr), o.Dir)
	if err == nil {
		m.logins, err = newLogins()
	}
	if err != nil {
		_ = listener.Close()
		return nil, fmt.Errorf("cannot start the NSX simulator: %w", err)
	}
	m.seed()
	m.server = &http.Server{
		Handler:           http.HandlerFunc(m.serve),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{cert}, ClientAuth: tls.RequestClientCert},
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	go func() { _ = m.server.ServeTLS(listener, "", "") }()
	return m, nil
}

func (m *Manager) certify(addr *net.TCPAddr, dir string) (tls.Certificate, error) {
	cert, err := sim.SelfSigned("simulated NSX manager", addr.IP)
	if err != nil || dir == "" {
		return cert, err
	}
	m.caFile = filepath.Join(dir, fmt.Sprintf("nsx-%d.pem", addr.Port))
	return cert, os.WriteFile(m.caFile, sim.CertificatePEM(cert), 0o600)
}

func (m *Manager) seed() {
	m.store.insert(GatewayPath, object{"ha_mode": "ACTIVE_STANDBY"})
	for id, resourceType := range map[string]string{
		TCPProfile: "LBFastTcpProfile", UDPProfile: "LBFastUdpProfile", "default-http-lb-app-profile": "LBHttpProfile",
	} {
		m.store.insert(profiles+"/"+id, object{"resource_type": resourceType, "_system_owned": true})
	}
	for id, resourceType := range map[string]string{
		"default-tcp-lb-monitor": "LBTcpMonitorProfile", "default-icmp-lb-monitor": "LBIcmpMonitorProfile",
	} {
		m.store.insert(monitors+"/"+id, object{"resource_type": resourceType, "_system_owned": true})
	}
	m.AddIPPool(DefaultPoolID, DefaultPoolName, netip.MustParsePrefix(DefaultPoolRange))
	m.AddIPPool(InternalPoolID, InternalPoolName, netip.MustParsePrefix(InternalPoolRange))
}

// lock takes the mutex, and brings realisation up to date.
func (m *Manager) lock() (unlock func()) {
	m.mu.Lock()
	m.store.realize()
	return m.mu.Unlock
}

// Host is the manager's address and port, as a cloud config names it.
func (m *Manager) Host() string { return m.address }

// URL is where it listens.
func (m *Manager) URL() string { return "https://" + m.address }

// CAFile is the path of the server's certificate. It is empty without Options.Dir.
func (m *Manager) CAFile() string { return m.caFile }

// Config returns the sections of a cloud config, in YAML, that turn routes and load balancers on.
func (m *Manager) Config() []byte {
	trust := fmt.Sprintf("caFile: %q", m.caFile)
	if m.caFile == "" {
		trust = "insecureFlag: true"
	}
	return fmt.Appendf(nil, `nsxt:
  host: %q
  user: %s
  password: %s
  %s
route:
  routerPath: %s
loadBalancer:
  size: LARGE
  tier1GatewayPath: %[5]s
  ipPoolName: %s
  tcpAppProfileName: %s
  udpAppProfileName: %s
loadBalancerClass:
  %s:
    ipPoolName: %s
`, m.address, User, Password, trust, GatewayPath, DefaultPoolName, TCPProfile, UDPProfile, InternalClass, InternalPoolName)
}

// Faults controls latency and failures, and counts calls.
func (m *Manager) Faults() *sim.Faults { return m.faults }

// Close stops the simulator.
func (m *Manager) Close() { _ = m.server.Close() }
