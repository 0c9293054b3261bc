package doctor_test

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/doctor"
	"berth.internal/berth/internal/finding"
	"berth.internal/berth/internal/plan"
	"berth.internal/berth/internal/status"
)

func TestWhoServesServicesOnVSphere(t *testing.T) {
	withoutNSX := func(s *scene) { s.berth().Controllers = []string{status.Nodes} }
	withoutStatus := func(s *scene) { s.Leases = s.Leases[:1] }
	upstream := func(s *scene) {
		s.upstream("--cloud-provider=vsphere", "--controllers=*,-cloud-node", "--leader-elect-resource-name=other")
	}
	turnOff := func(s *scene) { s.Pods[0].Args[1] = "--controllers=*,-service" }
	for name, c := range map[string]struct {
		edits   []func(*scene)
		want    []finding.Code
		isKnown bool
	}{
		"berth with NSX-T":              {isKnown: true},
		"berth without it":              {[]func(*scene){withoutNSX}, []finding.Code{finding.LoadBalancerUnserved}, true},
		"no status to tell by":          {[]func(*scene){withoutStatus}, []finding.Code{finding.LoadBalancerUnserved}, true},
		"no status, and turned off":     {[]func(*scene){withoutStatus, turnOff}, []finding.Code{finding.LoadBalancerUnserved}, true},
		"upstream beside, with NSX-T":   {[]func(*scene){upstream}, []finding.Code{finding.SecondWriter}, true},
		"upstream beside, and no NSX-T": {[]func(*scene){withoutNSX, upstream}, nil, true},
	} {
		s := newScene()
		s.options.Serves = func([]string) bool { return false }
		s.Pods[0].Args[0] = "--cloud-provider=vsphere"
		web := s.balancer()
		web.Finalizers, web.Status.LoadBalancer.Ingress = []string{plan.LoadBalancerFinalizer}, []v1.LoadBalancerIngress{{IP: "192.0.2.1"}}
		for _, edit := range c.edits {
			edit(s)
		}
		var got []finding.Code
		for _, f := range doctor.Examine(s.Snapshot, s.options).Findings {
			got = append(got, f.Code)
		}
		if result := s.statusOf("load balancers"); !slices.Equal(got, c.want) || (result != doctor.Unchecked) != c.isKnown {
			t.Errorf("%s: the findings are %v, and the check is %v", name, got, result)
		}
	}
}
