// Package waitcmd is `berth wait`.
package waitcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"berth.internal/berth/internal/cli/cmdutil"
	"berth.internal/berth/internal/readiness"
)

type flags struct {
	nodes             int
	selector, network string
	timeout           time.Duration
}

// New returns the wait command.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait",
		Short: "Wait until nodes can really run pods",
		Long: `Wait until nodes can really run pods, under any cloud controller manager. A node
counts when it is initialised, Ready, has an address, and its network is up.
On a time-out it says what each late node lacks, and exits with 1.

` + cmdutil.ConnectionHelp,
		Example: cmdutil.Examples(`
berth wait --nodes 5 --timeout 15m

# Every Windows node, even if no CNI has reported anywhere yet
berth wait -l kubernetes.io/os=windows --network=required`),
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}
	var f flags
	cmd.Flags().IntVar(&f.nodes, "nodes", 0, "wait for at least `N` nodes (default: all)")
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "count only nodes with these `labels`")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 10*time.Minute, "give up after this long; 0 checks once")
	cmd.Flags().StringVar(&f.network, "network", string(readiness.Auto),
		"demand NetworkUnavailable=False: required,\nignore, or auto for once any node has the\ncondition")
	cmdutil.CompleteValues(cmd, "network", "auto", "required", "ignore")
	output, connection := cmdutil.AddOutputFlag(cmd), cmdutil.AddConnectionFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		goal, err := f.goal(cmd)
		if err != nil {
			return err
		}
		client, err := connection.Client()
		if err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(cmd.Context())
		defer cancel()
		progress := &progress{Printer: cmdutil.NewPrinter(cmd.ErrOrStderr())}
		result, err := await(ctx, client, goal, time.Now().Add(f.timeout), progress.show)
		if progress.Erase(); err != nil {
			return err
		}
		if output.JSON {
			err = cmdutil.WriteJSON(cmd.OutOrStdout(), result)
		} else {
			err = printResult(cmdutil.NewPrinter(cmd.OutOrStdout()), result, f.timeout)
		}
		if err == nil && !result.Reached {
			return cmdutil.ErrFound
		}
		return err
	}
	return cmd
}

func (f flags) goal(cmd *cobra.Command) (readiness.Goal, error) {
	goal := readiness.Goal{Nodes: f.nodes, Network: readiness.Network(strings.ToLower(f.network))}
	var mistakes []error
	var err error
	if goal.Selector, err = labels.Parse(f.selector); err != nil {
		mistakes = append(mistakes, fmt.Errorf("--selector: %w; write it as for kubectl get -l", err))
	}
	if cmd.Flags().Changed("nodes") && f.nodes < 1 {
		mistakes = append(mistakes, fmt.Errorf("--nodes: %d nodes can run no pod; use 1 or more, or leave it out to wait for all", f.nodes))
	}
	if f.timeout < 0 {
		mistakes = append(mistakes, fmt.Errorf("--timeout: %v is below zero; use a time such as 10m", f.timeout))
	}
	if !slices.Contains([]readiness.Network{readiness.Auto, readiness.Required, readiness.Ignore}, goal.Network) {
		mistakes = append(mistakes, fmt.Errorf("--network: %q is not known; use auto, required or ignore", f.network))
	}
	return goal, errors.Join(mistakes...)
}
