package aws_test

import (
	"testing"

	"berth.internal/berth/internal/cloud/aws"
	"berth.internal/berth/internal/cloud/cloudtest"
	"berth.internal/berth/internal/sim/ec2sim"
)

func TestConformance(t *testing.T) {
	cloudtest.Run(t, aws.Driver, ec2sim.Start, cloudtest.ProofOfDeletion, cloudtest.RateLimit)
}
