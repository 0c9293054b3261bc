package vcsim

import (
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"berth.internal/berth/internal/lab/sim"
)

// certify makes a self-signed certificate, and writes it into the simulator's folder.
func (v *VCenter) certify(addr *net.TCPAddr) (tls.Certificate, error) {
	cert, err := sim.SelfSigned("simulated vCenter", addr.IP)
	if err != nil {
		return cert, err
	}
	v.cert = cert.Leaf
	if v.dir != "" {
		v.caFile = filepath.Join(v.dir, fmt.Sprintf("vcenter-%d.pem", addr.Port))
		err = os.WriteFile(v.caFile, sim.CertificatePEM(cert), 0o600)
	}
	return cert, err
}
