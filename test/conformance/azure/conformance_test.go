package azure_test

import (
	"testing"

	"berth.internal/berth/internal/cloud/azure"
	"berth.internal/berth/internal/cloud/cloudtest"
	"berth.internal/berth/internal/sim/armsim"
)

func TestConformance(t *testing.T) {
	cloudtest.Run(t, azure.Driver, armsim.Start,
		cloudtest.ProofOfDeletion, cloudtest.RateLimit, cloudtest.ScaleSets, cloudtest.TableWrites)
}
