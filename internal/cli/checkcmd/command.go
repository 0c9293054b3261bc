// Package checkcmd is `berth check`.
package checkcmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"berth.internal/berth/internal/check"
	"berth.internal/berth/internal/cli/cmdutil"
	"berth.internal/berth/internal/cli/managerflags"
	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/finding"
	"berth.internal/berth/internal/plan"
	"berth.internal/berth/internal/version"
)

// errNoWrites stops a write that a mistake in an adapter would send.
var errNoWrites = errors.New("berth check changes nothing")

type command struct {
	flags      *managerflags.Flags
	connection *cmdutil.Connection
	output     *cmdutil.Output
	policy     policyFlag
	report     bool
	strict     bool
}

// New returns the check command.
func New(drivers []cloud.Driver) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check the cloud permissions and RBAC rules that the settings need",
		Long: `Check each cloud permission and RBAC rule that the manager's settings need, by
a real read, the cloud's dry run or its permission test. It needs no Node, and
changes nothing. It exits with 1 if a needed one is denied.

Give it the manager's own flags, or none to take those of the manager that runs.
The results are those of the credentials and the identity that it runs with.

` + cmdutil.ConnectionHelp,
		Example: cmdutil.Examples(`
berth check --cloud-provider=aws --cloud-config=cloud.conf

# With the manager's RBAC in place of your own
berth check --as=system:serviceaccount:kube-system:berth

# The least policy or role, with no credentials and no cluster
berth check --print-policy --cloud-provider=aws --cluster-cidr=10.244.0.0/16`),
		Args: func(_ *cobra.Command, args []string) error {
			// Templates leave empty arguments, which the manager passes over too.
			for _, arg := range args {
				if arg != "" {
					return fmt.Errorf("unexpected argument %q; a switch is written --flag=value", arg)
				}
			}
			return nil
		},
	}
	c := &command{output: cmdutil.AddOutputFlag(cmd), connection: cmdutil.AddConnectionFlags(cmd)}
	c.flags = managerflags.Add(cmd, drivers)
	c.policy.add(cmd)
	cmd.Flags().BoolVar(&c.report, "report", false, "print a record of the calls and results, with no secret, ID or name in it")
	cmd.Flags().BoolVar(&c.strict, "strict", false, "exit with 1 also if a needed permission could not be checked")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return c.run(cmd) }
	return cmd
}

func (c *command) run(cmd *cobra.Command) error {
	if c.policy.isSet() && (c.report || c.strict) {
		return errors.New("--print-policy checks nothing, so it goes with neither --report nor --strict")
	}
	// --as names whose role to check. A manager's own account may not read its workload or config.
	reader, clientErr := c.connection.WithoutImpersonation().Client()
	settings, err := c.flags.Resolve(reader)
	if !c.policy.isSet() {
		err = errors.Join(err, clientErr)
	}
	if err != nil {
		return err
	}
	for _, notice := range settings.Notices {
		cmdutil.Note(cmd, notice)
	}
	if c.policy.isSet() {
		return c.printPolicies(cmd, settings)
	}

	client, err := c.connection.Client()
	if err != nil {
		return err
	}
	var recorder check.Recorder
	report, err := runCheck(cmd, client, settings, &recorder)
	if err != nil {
		return err
	}
	switch {
	case c.report:
		err = cmdutil.WriteJSON(cmd.OutOrStdout(), recorder.Record(report))
	case c.output.JSON:
		err = cmdutil.WriteJSON(cmd.OutOrStdout(), report)
	default:
		p := cmdutil.NewPrinter(cmd.OutOrStdout())
		printReport(p, report)
		err = p.Err()
	}
	if err == nil && (report.Fails() || c.strict && !report.Complete) {
		return cmdutil.ErrFound
	}
	return err
}

func runCheck(cmd *cobra.Command, client kubernetes.Interface, settings *managerflags.Settings, recorder *check.Recorder) (check.Report, error) {
	ctx := cmd.Context()
	report := check.Report{Version: version.String(), Provider: settings.Driver.Name}
	manager, err := managerOf(settings)
	if err != nil {
		return report, err
	}
	connection, err := settings.Connect(cloud.Env{OnReply: recorder.Add, MayWrite: func() error { return errNoWrites }})
	if err != nil {
		return report, err
	}
	defer connection.Close()

	report.Cluster, err = check.Cluster(ctx, client, manager)
	if err != nil {
		return report, fmt.Errorf("cannot ask the API server what this identity may do: %w", err)
	}
	report.Findings = append([]finding.Finding{}, settings.Config.Warnings()...)
	report.Cloud, err = check.Cloud(ctx, connection.Tester, check.Grants(settings.Config, settings.Policy, cloud.Optional))
	for _, failure := range failuresIn(err) {
		report.Findings = append(report.Findings, plan.CloudFinding("", failure))
	}
	finding.Sort(report.Findings)
	noteIdentities(&report, settings.Manager)
	needed, _ := report.Count()
	report.Complete = needed[cloud.Unchecked] == 0
	return report, ctx.Err()
}

// failuresIn takes apart what errors.Join has put together, so that no failure hides another.
func failuresIn(err error) []error {
	if joined, isJoined := err.(interface{ Unwrap() []error }); isJoined {
		return joined.Unwrap()
	}
	if err == nil {
		return nil
	}
	return []error{err}
}
