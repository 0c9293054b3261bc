package nsxbalancers

import (
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	v1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/cloud/vsphere/balancers/model"
	"berth.internal/berth/internal/finding"
	"berth.internal/berth/internal/lab/sim/nsxsim"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

func pinnedTo(address string) testbed.ServiceOption {
	return func(s *v1.Service) { s.Spec.LoadBalancerIP = address }
}

func inClass(name string) testbed.ServiceOption {
	return testbed.WithAnnotation(model.AnnotationClass, name)
}

func TestAddresses(t *testing.T) {
	r := newRig(t)
	r.nsx.AddIPPool("tiny", "tiny", netip.MustParsePrefix("192.0.2.8/32"))
	r.nsx.AddIPPool("six", "six", netip.MustParsePrefix("2001:db8::/120"))
	var err error
	r.berth.CloudConfig, err = r.cluster.WriteFile("classes", append(r.cloud.Config(), "  tiny:\n    ipPoolId: tiny\n  six:\n    ipPoolId: six\n"...))
	r.check(err)
	// held has the state of some Services' virtual servers, by UID.
	var held sync.Map
	r.nsx.SetRealization(func(path string) string {
		words := strings.Split(path, "_")
		if !strings.HasPrefix(path, servers) {
			return ""
		}
		state, _ := held.LoadOrStore(words[1], "")
		return state.(string)
	})
	// createHeld keeps berth off a Service until its UID is known.
	createHeld := func(r *rig, name, state string) *balancer {
		b := r.create(name, testbed.WithType(v1.ServiceTypeNodePort))
		held.Store(b.uid, state)
		b.edit(testbed.WithType(v1.ServiceTypeLoadBalancer))
		return b
	}
	r.start()
	r.serve("first", testbed.WithPort(v1.ProtocolUDP, 80))

	r.together(map[string]func(*rig){
		"another class moves nothing, and leaks nothing": func(r *rig) {
			b := r.serve("classy", inClass(nsxsim.InternalClass))
			b.only(ipPools + nsxsim.InternalPoolID)
			b.edit(testbed.WithoutAnnotation(model.AnnotationClass))
			b.awaitProblem(finding.LoadBalancerImmutable, nsxsim.InternalPoolID)
			r.check(b.serves())
			b.delete()
		},
		"a pinned address": func(r *rig) {
			b := r.create("pinned", pinnedTo("203.0.113.1"))
			b.awaitProblem(finding.LoadBalancerFailed, "IP allocation")
			b.edit(pinnedTo("198.18.3.3"))
			if b.awaitServing().only(ipPools); b.address != "198.18.3.3" {
				r.Errorf("the address is %s", b.address)
			}
		},
		"a full pool": func(r *rig) {
			holder := r.serve("holder", inClass("tiny"))
			waiter := r.create("waiter", inClass("tiny"))
			waiter.awaitProblem(finding.LoadBalancerFailed, "IP allocation tiny/")
			holder.delete()
			waiter.awaitServing().only(ipPools)
		},
		"an address that is released is taken again": func(r *rig) {
			b := r.serve("released", pinnedTo("198.18.3.4"))
			r.check(r.nsx.Delete(b.only(ipPools)))
			bedtest.AwaitServiceEvent(r.T, r.cluster, b.name, string(finding.LoadBalancerDrifted))
			if address := r.nsx.Get(b.only(ipPools))["allocation_ip"]; address != b.address {
				r.Errorf("the allocation has %v, and the Service %s", address, b.address)
			}
		},
		"a lost balancer gets its address or none": func(r *rig) {
			b := r.serve("lost", pinnedTo("198.18.3.5"))
			// A refused edit keeps berth from repairing anything meanwhile.
			b.edit(pinnedTo(""), inClass("none"))
			b.awaitProblem(finding.AnnotationInvalid, "no class")
			r.check(r.nsx.Delete(b.only(servers)))
			r.check(r.nsx.Delete(b.only(ipPools)))
			r.check(r.nsx.Put(ipPools+nsxsim.DefaultPoolID+"/ip-allocations/theirs", map[string]any{"allocation_ip": b.address}))
			b.edit(inClass(""))
			b.awaitProblem(finding.LoadBalancerFailed, `"ingress":null`)
			if address := testbed.Address(b.get()); address != b.address {
				r.Errorf("the address has changed to %q", address)
			}
			b.setStatus("null")
			b.address = ""
			b.awaitServing().only(ipPools)
		},
		"an address of the wrong family is given back": func(r *rig) {
			b := r.create("family", inClass("six"))
			b.awaitProblem(finding.LoadBalancerUnsupported, "IPv6")
			b.edit(inClass(""))
			b.awaitServing().only(ipPools)
		},
		"no address before the virtual server is realised": func(r *rig) {
			b := createHeld(r, "late", nsxsim.Unrealized)
			r.awaitCalls("lb-pools.list", 3)
			r.eventually(func() error { return exists(b.paths(servers)) })
			if testbed.HasAddress(b.get()) {
				r.Error("the address is published")
			}
			held.Store(b.uid, "")
			b.awaitServing()
		},
		"a virtual server in error says why": func(r *rig) {
			b := createHeld(r, "broken", nsxsim.Failed)
			b.awaitProblem(finding.LoadBalancerFailed, "NSX could not realise it")
			r.awaitCalls("lb-pools.list", 3)
			if testbed.HasAddress(b.get()) {
				r.Error("the address is published")
			}
			held.Store(b.uid, "")
			b.awaitServing()
		},
		"source ranges": func(r *rig) {
			b := r.create("ranged", testbed.WithSources("198.51.100.0/24"))
			b.awaitProblem(finding.LoadBalancerUnsupported, "source ranges")
			if made := b.paths("/"); len(made) > 0 {
				r.Errorf("berth has made %q", made)
			}
			b.edit(testbed.WithSources())
			b.awaitServing().edit(testbed.WithSources("198.51.100.0/24"))
			bedtest.AwaitServiceEvent(r.T, r.cluster, b.name, string(finding.LoadBalancerExposed))
			r.check(b.serves())
		},
		"explain shows NSX's word on the members": func(r *rig) {
			r.serve("explained")
			result := r.run("explain", "service/explained")
			lacks := func(word string) bool { return !strings.Contains(result.Stdout, word) }
			if slices.ContainsFunc([]string{"virtual server TCP/80", "monitor TCP/80", "2 healthy"}, lacks) {
				r.Errorf("explain says:\n%s%s", result.Stdout, result.Stderr)
			}
		},
	})
}
