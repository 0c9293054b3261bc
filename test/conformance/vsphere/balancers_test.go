package vsphere_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/lab/balancing"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/vcsim"
)

func TestBalancersSurviveAKillAfterEachWrite(t *testing.T) {
	t.Parallel()
	start := func(o sim.Options) (sim.Cloud, error) {
		o.NSX = true
		return vcsim.Start(o)
	}
	// The API server gives a port that has a new name and no node port another one.
	moveNodePort := balancing.Edit{Name: "change a node port", Change: func(s *corev1.Service) {
		s.Spec.Ports[0].Name += "-moved"
		s.Spec.Ports[0].NodePort = 0
	}}
	balancing.Run(t, "vsphere",
		balancing.Kind{Name: "at once", Start: start, Form: balancing.NSX, Edits: []balancing.Edit{moveNodePort}},
		balancing.Kind{Name: "realised late", Start: start, Form: balancing.NSX, Late: true},
	)
}
