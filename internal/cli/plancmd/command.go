// Package plancmd is `berth explain` and `berth diff`: two views of one plan.
package plancmd

import (
	"slices"

	"github.com/spf13/cobra"

	"berth.internal/berth/internal/cli/cmdutil"
	"berth.internal/berth/internal/cli/managerflags"
	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/finding"
	"berth.internal/berth/internal/preview"
)

const sourcesHelp = `
` + managerflags.Help + `

It reads the cluster and the cloud, and writes nothing. With -f it needs
neither: pass --cloud-provider, ` + "`kubectl get nodes,services -A -o yaml`" + ` and
the cloud's own dump.

` + cmdutil.ConnectionHelp

// command holds what explain and diff share.
type command struct {
	drivers    []cloud.Driver
	flags      *managerflags.Flags
	connection *cmdutil.Connection
	files      *[]string
	output     *cmdutil.Output
	// balancers looks for Services that the switch would leave unserved.
	balancers bool
	// traces follows a packet to each Service that is named.
	traces bool
}

func newCommand(cmd *cobra.Command, drivers []cloud.Driver) *command {
	c := &command{drivers: drivers, files: cmdutil.AddFilesFlag(cmd), output: cmdutil.AddOutputFlag(cmd), connection: cmdutil.AddConnectionFlags(cmd)}
	c.connection.AddNamespaceFlag()
	c.flags = managerflags.Add(cmd, drivers)
	cmd.ValidArgsFunction = c.connection.CompleteNodes
	return c
}

// finish prints a report, and ends the command with its exit code.
func (c *command) finish(cmd *cobra.Command, report preview.Report, found bool, text func(*cmdutil.Printer)) error {
	var err error
	if c.output.JSON {
		err = cmdutil.WriteJSON(cmd.OutOrStdout(), report)
	} else {
		p := cmdutil.NewPrinter(cmd.OutOrStdout())
		text(p)
		err = p.Err()
	}
	if err == nil && (found || finding.HasError(report.Findings)) {
		return cmdutil.ErrFound
	}
	return err
}

// NewExplain returns the explain command.
func NewExplain(drivers []cloud.Driver) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [NODE | service/NAME]...",
		Short: "Show what berth would publish for nodes and Services, and why",
		Long: `Show what berth would publish for each node, and why each of its instance's
addresses and ranges is taken or left. For service/NAME, follow a packet from
the address to the pods, and name the first step that is broken.
` + sourcesHelp,
		Example: cmdutil.Examples(`
berth explain worker-3

# Why is this Service down?
berth explain service/web -n shop

# Offline
kubectl get nodes,services -A -o yaml > cluster.yaml
aws ec2 describe-instances > instances.json
berth explain -f cluster.yaml -f instances.json --cloud-provider=aws`),
	}
	c := newCommand(cmd, drivers)
	c.traces = true
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		c.flags.NeedsNoBalancers = !slices.ContainsFunc(names, cmdutil.IsService)
		report, setup, err := c.preview(cmd, names)
		if err != nil {
			return err
		}
		c.flags.NoteUnused()
		for _, notice := range slices.Concat(setup.BalancerWarnings, setup.NoEffect) {
			cmdutil.Note(cmd, notice)
		}
		if setup.Empty != "" {
			cmdutil.Note(cmd, setup.Empty)
		}
		return c.finish(cmd, report, false, func(p *cmdutil.Printer) { printExplanation(p, report, len(names) > 0) })
	}
	return cmd
}

// NewDiff returns the diff command.
func NewDiff(drivers []cloud.Driver) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff [NODE | service/NAME]...",
		Short: "Show only what berth would change",
		Long: `Show only what berth would change on nodes, route tables and load balancers. It
exits with 1 if anything would change, if a load balancer would go unserved, or
if --controllers leaves it nothing to compare.
` + sourcesHelp,
		Example: cmdutil.Examples(`
# Before the switch from upstream's manager
berth diff

# The same, if its cloud config is a file on the nodes
berth diff --cloud-config=azure.json

# What would a new setting do?
berth diff --node-ip-families=ipv6,ipv4`),
	}
	c := newCommand(cmd, drivers)
	c.balancers = true
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		report, setup, err := c.preview(cmd, names)
		if err != nil {
			return err
		}
		c.flags.NoteUnused()
		for _, notice := range setup.Notices {
			cmdutil.Note(cmd, notice)
		}
		whole := report
		report.Nodes = slices.DeleteFunc(slices.Clone(whole.Nodes), func(n preview.Node) bool { return !n.Differs() && !n.Blocked })
		report.Services = slices.DeleteFunc(slices.Clone(whole.Services), func(s preview.Service) bool {
			return !s.Differs() && !s.Blocked && len(s.BeyondUpstream) == 0
		})
		found := slices.ContainsFunc(report.Nodes, preview.Node.Differs) || len(report.Routes) > 0 ||
			slices.ContainsFunc(report.Services, preview.Service.Differs) ||
			slices.ContainsFunc(report.Findings, func(f finding.Finding) bool { return f.Code == finding.LoadBalancerUnserved })
		comparesRoutes := setup.Policy.Routes && len(*c.files) == 0
		fails := found || (!setup.Policy.Nodes && comparedNothing(whole, comparesRoutes))
		return c.finish(cmd, report, fails, func(p *cmdutil.Printer) { printDifferences(p, whole) })
	}
	return cmd
}

// comparedNothing reports whether the Nodes' addresses were left out, and there was nothing else
// to compare. A script must not take that for a switch that changes nothing.
func comparedNothing(report preview.Report, comparesRoutes bool) bool {
	skipsAddresses := slices.ContainsFunc(report.Nodes, func(n preview.Node) bool { return n.LeftAlone == "" && n.SkipsAddresses })
	anyService := slices.ContainsFunc(report.Services, func(s preview.Service) bool { return s.Checked == preview.CheckedCloud })
	return skipsAddresses && !comparesRoutes && !anyService
}
