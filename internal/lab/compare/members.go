package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.internal/berth/internal/lab/sim"
)

// pools returns the members of each of the cloud's pools.
func (w *World) pools() map[string]string {
	pools := w.cloud.(sim.Balancing).BalancerResources()
	maps.DeleteFunc(pools, func(key, _ string) bool { return !strings.HasSuffix(key, ": members") })
	return pools
}

// joinsBalancers waits until a machine, which every Service selects, serves them all.
func joinsBalancers(machine string) Step {
	return Step{
		Name: machine + " joining the load balancers",
		Do:   nothing,
		Done: func(ctx context.Context, w *World) error {
			if setups[w.cloudName].sharesPools {
				return w.getsPackets(ctx, machine, true)
			}
			for pool, members := range w.pools() {
				if !strings.Contains(members, machine) {
					return fmt.Errorf("%s: %s", w.withServiceNames(pool), members)
				}
			}
			return nil
		},
	}
}

// leavesBalancers deletes a Node. Its machine goes on running, so only a manager can take it out of the pools.
func leavesBalancers(machine string) Step {
	return Step{
		Name: machine + " leaving the load balancers",
		Do: func(ctx context.Context, w *World) error {
			return w.cluster.Client.CoreV1().Nodes().Delete(ctx, w.member(machine).id.NodeName, metav1.DeleteOptions{})
		},
		Done: func(ctx context.Context, w *World) error {
			if setups[w.cloudName].sharesPools {
				return cmp.Or(w.getsPackets(ctx, machine, false), w.isInNoRule(machine))
			}
			for pool, members := range w.pools() {
				if strings.Contains(members, machine) {
					return fmt.Errorf("%s: %s", w.withServiceNames(pool), members)
				}
			}
			return w.hasNoRoute(machine)
		},
	}
}

// getsPackets returns nil once a machine gets all of the packets that reach any member, or none of them.
func (w *World) getsPackets(ctx context.Context, machine string, all bool) error {
	services, err := w.services(ctx)
	if err != nil {
		return err
	}
	delivered := 0
	for _, service := range services {
		for packet, delivery := range w.deliveries(&service) {
			if len(delivery.Members) == 0 {
				continue
			}
			delivered++
			if slices.Contains(delivery.Members, w.member(machine).id.ProviderID) != all {
				return fmt.Errorf("for the Service %s, %+v goes to %s", service.Name, packet, w.describe(delivery))
			}
		}
	}
	if delivered == 0 {
		return errors.New("no packet reaches any member")
	}
	return nil
}

// isInNoRule returns nil once no firewall rule has a machine's address for its destination.
func (w *World) isInNoRule(machine string) error {
	for key := range w.cloud.(sim.Balancing).BalancerResources() {
		for _, prefix := range w.member(machine).Machine.NICs[0].Addrs {
			if strings.Contains(key, " to "+prefix.Addr().String()+" ") {
				return errors.New(key)
			}
		}
	}
	return nil
}
