package soak

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/vcsim"
)

// nsxByCertificate has berth log in to NSX with a certificate. To keep the account from being locked,
// it sends no refused password again for up to 16 minutes, which is longer than a run waits.
type nsxByCertificate struct {
	*vcsim.WithNSX
	// file holds the certificate and its key.
	file string
}

func startWithNSX(o sim.Options) (sim.Cloud, error) {
	o.NSX = true
	started, err := vcsim.Start(o)
	if err != nil {
		return nil, err
	}
	cloud := nsxByCertificate{WithNSX: started.(*vcsim.WithNSX), file: filepath.Join(o.Dir, "nsx-client.pem")}
	if err := os.WriteFile(cloud.file, slices.Concat(cloud.NSX.ClientCertificate()), 0o600); err != nil {
		cloud.Close()
		return nil, err
	}
	return cloud, nil
}

func (n nsxByCertificate) Config() []byte {
	login := fmt.Appendf(nil, "nsxt:\n  clientAuthCertFile: %q\n  clientAuthKeyFile: %[1]q\n", n.file)
	return bytes.Replace(n.WithNSX.Config(), []byte("nsxt:\n"), login, 1)
}
