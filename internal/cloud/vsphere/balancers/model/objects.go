package model

import "berth.internal/berth/internal/cloud/vsphere/nsx"

// The collections of the Policy API.
const (
	IPPoolsPath  = "/infra/ip-pools"
	ServicesPath = "/infra/lb-services"
	ServersPath  = "/infra/lb-virtual-servers"
	PoolsPath    = "/infra/lb-pools"
	MonitorsPath = "/infra/lb-monitor-profiles"
	ProfilesPath = "/infra/lb-app-profiles"
)

// AllocationsPath returns the collection of an IP pool's allocations.
func AllocationsPath(ipPool string) string { return IPPoolsPath + "/" + ipPool + "/ip-allocations" }

// Objects is what a survey has read. Servers, Pools, Monitors and Allocations may hold other clusters' too.
type Objects struct {
	IPPools, Profiles []nsx.Object
	Services          []Service
	Servers           []Server
	Pools             []Pool
	Monitors          []Monitor
	Allocations       []Allocation
}

// Service is a load balancer service: the machine on a gateway that runs virtual servers.
type Service struct {
	nsx.Object
	Gateway string `json:"connectivity_path"`
}

// Server is a virtual server.
type Server struct {
	nsx.Object
	Address     string   `json:"ip_address"`
	Ports       []string `json:"ports"`
	MemberPorts []string `json:"default_pool_member_ports"`
	Pool        string   `json:"pool_path"`
	Profile     string   `json:"application_profile_path"`
	Service     string   `json:"lb_service_path"`
	Enabled     *bool    `json:"enabled"`
}

// Pool is a server pool.
type Pool struct {
	nsx.Object
	Monitors []string `json:"active_monitor_paths"`
	Members  []Member `json:"members"`
}

// Member is one of a Pool's.
type Member struct {
	Address string `json:"ip_address"`
}

// ID returns the member's name among a part's Members.
func (m Member) ID() string { return canonical(m.Address) }

// Monitor is a monitor profile.
type Monitor struct {
	nsx.Object
	Port int `json:"monitor_port"`
}

// Allocation is an address taken from an IP pool.
type Allocation struct {
	nsx.Object
	// Address is mostly empty unless that very one was asked for. The realised entity has it then.
	Address string `json:"allocation_ip"`
	IPPool  string `json:"-"`
}
