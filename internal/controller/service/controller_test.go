package service

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/lab/bubble"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/plan/serviceplan"
)

func TestALifeOnACloudWhoseReadsTrail(t *testing.T) {
	inWorld(t, func(w *world) {
		w.cloud.Lag = serviceplan.Lag
		w.create("web", 80)
		w.edit("web", onPort(443))
		w.expectReached("web", 443, "a1", "a2")
		expect(w, "balancers made", w.sent("create balancer"), 1)

		w.edit("web", deleted)
		w.wait(time.Minute)
		w.expectGone("web")
		expect(w, "shared parts", w.cloud.Parts(""), nil)
		w.cloud.Requests()
		w.wait(time.Hour)
		expect(w, "later requests", w.cloud.Requests(), nil)
	})
}

func TestAWriteWhoseReplyIsLostIsCleanedUp(t *testing.T) {
	inWorld(t, func(w *world) {
		w.cloud.Lag = serviceplan.Lag
		w.intercept("create firewall", func() error {
			firewall := cloud.Part{Key: cloud.PartKey{Kind: "firewall", Name: "main"}, Role: cloud.RoleFirewall, Args: map[string]string{"owner": "web"}}
			w.cloud.Make(cloud.Change{Action: cloud.Create, Part: firewall})
			return &cloud.Error{Failure: cloud.Unreachable}
		})
		w.create("web", 80)
		w.edit("web", deleted)
		w.wait(time.Minute)
		w.expectGone("web")
	})
}

func TestAJoiningNodeCostsItsWrites(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create("web", 80)
		w.cloud.Requests()
		w.join("a3")
		expect(w, "requests", w.cloud.Requests(), []string{"add members pool 30080: a3"})
		w.join("b1")
		expect(w, "requests for a new group", w.cloud.Requests(), []string{"survey", "create group b", "add members pool 30080: b1"})
	})
}

func TestNodesThatKeepJoiningHoldUpNoAddress(t *testing.T) {
	inWorld(t, func(w *world) {
		w.intercept("add members", func() error {
			time.Sleep(3 * time.Second)
			return nil
		})
		w.create("web", 80)
		for i := range 10 {
			w.join(fmt.Sprint("a", 10+i))
		}
		expect(w, "the address", w.address("web"), "203.0.113.1")
		w.wait(10 * time.Second)
		expect(w, "members", len(w.cloud.Reached("web", 80)), 12)
	})
}

func TestAHungServiceHoldsUpOthersOnlyUnderALimit(t *testing.T) {
	for workers, isServed := range map[int]bool{0: true, 1: false, 2: true} {
		inWorld(t, func(w *world) {
			w.options.Workers = workers
			w.restart()
			release := w.hang("create pool 30080")
			w.create("hung", 80)
			w.create("web", 81)
			expect(w, fmt.Sprint("served with workers: ", workers), w.address("web") != "", isServed)
			release()
			w.expectReached("hung", 80, "a1", "a2")
			w.expectReached("web", 81, "a1", "a2")
		})
	}
}

func TestOneReadVouchesForNoOther(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create("web", 80)
		w.wait(time.Minute)
		w.isWrongAccount.Store(true)
		w.edit("web", deleted)
		expect(w, "the problem", w.problem("web"), "LoadBalancerMissing")

		// Another Service brings a survey with the right credentials, and a Node brings a pass with no read.
		w.isWrongAccount.Store(false)
		w.create("other", 81)
		w.join("a3")
		w.wait(time.Minute)
		w.expectGone("web")
	})
}

func TestWhatBerthRemembersIsNoBalancerInTheWrongAccount(t *testing.T) {
	inWorld(t, func(w *world) {
		// The edit comes while the writes that made the balancer are still laid over each read.
		w.create("web", 80)
		w.wait(time.Second)
		w.cloud.Requests()
		w.isWrongAccount.Store(true)
		w.edit("web", onPort(81))
		expect(w, "the problem", w.problem("web"), "LoadBalancerMissing")
		expect(w, "parts created", w.sent("create"), 0)

		w.isWrongAccount.Store(false)
		w.wait(time.Minute)
		w.expectReached("web", 81, "a1", "a2")
	})
}

func TestAnAccountThatChangesDuringASurveyGetsNoRepair(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create("web", 80)
		w.wait(time.Minute)
		w.cloud.Requests()
		w.intercept("survey", func() error {
			// By now the Nodes' instances have been seen.
			time.Sleep(time.Second)
			w.isWrongAccount.Store(true)
			return nil
		})
		w.wait(2 * period)
		expect(w, "creations", w.sent("create"), 0)
		expect(w, "the problem", w.problem("web"), "LoadBalancerMissing")
	})
}

func TestADeletionThatTheWrongAccountHeldUpIsNoDrift(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create("web", 80)
		w.wait(time.Minute)
		w.isWrongAccount.Store(true)
		w.edit("web", deleted)
		w.isWrongAccount.Store(false)
		w.wait(time.Minute)
		w.expectGone("web")
		expect(w, "Events", w.events.count("LoadBalancerDrifted"), 0)
	})
}

func TestOneAnswerFromTheWrongAccountReleasesNothing(t *testing.T) {
	for name, spoil := range map[string]func(*world){
		"a list that is empty while the Nodes are found": func(w *world) {
			var isSpent atomic.Bool
			w.cloud.IsWrongAccount = func() bool { return !isSpent.Swap(true) }
		},
		"a removal that finds nothing": func(w *world) {
			var isSpent atomic.Bool
			w.cloud.Misses = func(change cloud.Change) bool { return change.Part.Role == cloud.RoleFirewall && !isSpent.Swap(true) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.create("web", 80)
				w.wait(time.Minute)
				spoil(w)
				w.edit("web", deleted)
				w.wait(time.Minute)
				w.expectGone("web")
			})
		})
	}
}

func TestAStrippedFinalizerComesBackDuringAnOutage(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create("web", 80)
		w.fail("survey", cloud.Unreachable)
		w.wait(period)
		w.edit("web", stripped)
		expect(w, "has the finalizer", testbed.HasFinalizer(w.services.get("web")), true)
	})
}

func TestAnEditThatWipesEveryTraceLeaksNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create("web", 80)
		w.fail("survey", cloud.Unreachable)
		w.restart()
		w.edit("web", stripped, func(s *v1.Service) {
			s.Spec.Type = v1.ServiceTypeClusterIP
			s.Status = v1.ServiceStatus{}
		})
		w.heal()
		w.wait(time.Minute)
		expect(w, "parts", w.cloud.Parts("web"), nil)
		expect(w, "finalizers", w.services.get("web").Finalizers, nil)
	})
}

func TestAnAddressFromElsewhereIsNoMissingBalancer(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fail("create", cloud.Throttled)
		w.create("web", 80, func(s *v1.Service) { s.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{IP: "192.0.2.1"}} })
		w.heal()
		w.wait(time.Minute)
		expect(w, "the address", w.address("web"), "203.0.113.1")
	})
}

func TestAnotherControllersServiceCostsNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create("web", 80, testbed.WithAnnotation(bubble.Controller, "another"))
		w.wait(time.Hour)
		expect(w, "requests", w.cloud.Requests(), nil)
		expect(w, "patches", w.services.refuse(nil), 0)
	})
}
