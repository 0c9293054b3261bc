package gce_test

import (
	"testing"

	"berth.internal/berth/internal/cloud/cloudtest"
	"berth.internal/berth/internal/cloud/gce"
	"berth.internal/berth/internal/sim/gcesim"
)

func TestConformance(t *testing.T) {
	cloudtest.Run(t, gce.Driver, gcesim.Start, cloudtest.RateLimit)
}
