package vsphere_test

import (
	"testing"

	"berth.internal/berth/internal/cloud/cloudtest"
	"berth.internal/berth/internal/cloud/vsphere"
	"berth.internal/berth/internal/sim/vcsim"
)

func TestConformance(t *testing.T) {
	cloudtest.Run(t, vsphere.Driver, vcsim.Start)
}
