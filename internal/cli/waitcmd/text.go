package waitcmd

import (
	"fmt"
	"strings"
	"time"

	ui "berth.internal/berth/internal/cli/cmdutil"
)

// progress redraws itself on a terminal. Elsewhere it writes a line for each change.
type progress struct {
	*ui.Printer
	last string
}

// byLack groups the late Nodes, so that a thousand with one fault take one line.
func byLack(r result) (lines []string) {
	var order []string
	nodes := map[string][]string{}
	for _, late := range r.Late {
		key := strings.Join(late.Lacks, ", ")
		if nodes[key] == nil {
			order = append(order, key)
		}
		nodes[key] = append(nodes[key], late.Node)
	}
	for _, key := range order {
		lines = append(lines, ui.Names(nodes[key])+": "+key)
	}
	if absent := r.Wanted - len(r.Up) - len(r.Late); absent > 0 {
		lines = append(lines, ui.Count(absent, "node")+" not registered")
	}
	if r.Disconnected {
		lines = append(lines, "the API server is out of reach")
	}
	return lines
}

func count(r result) string { return fmt.Sprintf("%d of %s up", len(r.Up), ui.Count(r.Wanted, "node")) }

func (p *progress) show(r result) {
	lines := byLack(r)
	text := count(r) + "; " + strings.Join(lines, "; ")
	if text == p.last {
		return
	}
	if p.last = text; !p.Terminal() {
		p.Item(0, ui.Plain("waiting: "), ui.Plain(text))
		return
	}
	p.Erase()
	p.Print(0, ui.Bold("Waiting: "+count(r)))
	for _, line := range lines {
		p.Print(2, ui.Plain(line))
	}
}

func printResult(p *ui.Printer, r result, timeout time.Duration) error {
	if r.Reached {
		p.Print(0, ui.Green(ui.Count(len(r.Up), "node")+" can run pods."))
		return p.Err()
	}
	p.Print(0, ui.Red(fmt.Sprintf("Timed out after %v: ", timeout)), ui.Plain(count(r)+"."))
	for _, late := range r.Late {
		p.Print(2, ui.Bold(late.Node), ui.Plain(": "+strings.Join(late.Lacks, ", ")))
		if late.Problem != "" {
			p.Print(4, ui.Plain(late.Problem))
		}
	}
	r.Wanted, r.Late = r.Wanted-len(r.Late), nil
	for _, line := range byLack(r) {
		p.Print(2, ui.Plain(line))
	}
	p.Print(0, ui.Plain(fmt.Sprintf("`%s doctor` looks for the cause.", ui.Name())))
	return p.Err()
}
