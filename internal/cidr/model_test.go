package cidr_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"berth.internal/berth/internal/cidr"
)

var (
	pool4, pool6 = netip.MustParsePrefix("10.0.0.0/21"), netip.MustParsePrefix("fd00::/60")
	services     = netip.MustParsePrefix("10.0.3.0/24")
)

type node struct {
	cidr.Holding
	version int
	blocks  []cidr.Block
	// gone is set once the last finalizer has let the Node go.
	deleting, gone bool
}

// write is a patch on its way. It lands only on the version that it was made from.
type write struct {
	node    *node
	version int
	ranges  []netip.Prefix
	assigns bool
}

// model is an API server, a manager whose watch lags, and the writes between them.
type model struct {
	*rand.Rand
	nodes    []*node
	ledger   *cidr.Ledger
	seen     map[string]node
	watch    []node
	inFlight []write
}

func (m *model) changed(n *node) {
	n.version++
	m.watch = append(m.watch, *n)
}

func (m *model) restart() {
	m.ledger, m.seen, m.watch = cidr.NewLedger([]netip.Prefix{services}), map[string]node{}, nil
	for _, n := range m.nodes {
		m.see(*n)
	}
}

func (m *model) see(n node) {
	if m.seen[n.UID] = n; n.gone {
		m.ledger.Forget(n.UID)
	} else {
		m.ledger.Observe(n.Holding)
	}
}

// reconcile announces ranges, and once it has seen them announced, assigns them.
func (m *model) reconcile(n *node) {
	seen, ok := m.seen[n.UID]
	if !ok || seen.gone || seen.deleting || len(seen.Assigned) > 0 {
		return
	}
	if ranges, _ := m.ledger.Carve(n.UID, n.blocks); len(ranges) > 0 {
		m.inFlight = append(m.inFlight, write{n, seen.version, ranges, slices.Equal(seen.Intended, ranges)})
	}
}

func (m *model) land(w write) {
	if n := w.node; !n.gone && n.version == w.version {
		if n.Intended = w.ranges; w.assigns {
			n.Assigned, n.Intended = w.ranges, nil
		}
		m.changed(n)
	}
}

func (m *model) step() {
	living := slices.DeleteFunc(slices.Clone(m.nodes), func(n *node) bool { return n.gone })
	roll := m.IntN(100)
	switch {
	case len(living) == 0 || roll < 6 && len(living) < 9:
		uid := fmt.Sprint(len(m.nodes))
		n := &node{Holding: cidr.Holding{UID: uid, Name: uid}, blocks: []cidr.Block{{Pool: pool4, Bits: 23 + m.IntN(3)}, {Pool: pool6, Bits: 64}}}
		m.nodes = append(m.nodes, n)
		m.changed(n)
	case roll < 12:
		n := living[m.IntN(len(living))]
		n.gone, n.deleting = n.deleting, true
		m.changed(n)
	case roll < 16:
		m.restart()
	case roll < 45:
		m.reconcile(living[m.IntN(len(living))])
	case roll < 70 && len(m.inFlight) > 0:
		// A write fails, or lands: perhaps long after it timed out, or after a restart.
		i := m.IntN(len(m.inFlight))
		if m.IntN(4) > 0 {
			m.land(m.inFlight[i])
		}
		m.inFlight = slices.Delete(m.inFlight, i, i+1)
	case len(m.watch) > 0:
		m.see(m.watch[0])
		m.watch = m.watch[1:]
	}
}

func TestNoTwoNodesEverOverlap(t *testing.T) {
	assigned := 0
	for seed := range uint64(300) {
		m := &model{Rand: rand.New(rand.NewPCG(seed, 0))}
		m.restart()
		for step := range 1000 {
			m.step()
			taken := []netip.Prefix{services}
			for _, n := range m.nodes {
				for _, r := range n.Assigned {
					if n.gone {
						break
					}
					if slices.ContainsFunc(taken, r.Overlaps) || !cidr.Within(r, []netip.Prefix{pool4, pool6}) {
						t.Fatalf("seed %d, step %d: the Node %s has %s, and %v are taken", seed, step, n.Name, r, taken)
					}
					taken = append(taken, r)
				}
			}
		}
		for _, n := range m.nodes {
			assigned += min(len(n.Assigned), 1)
		}
	}
	if assigned < 1000 {
		t.Errorf("only %d Nodes got ranges", assigned)
	}
}
