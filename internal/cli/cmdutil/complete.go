package cmdutil

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"berth.internal/berth/internal/snapshot"
)

// completionTimeout is as long as a person waits after pressing Tab.
const completionTimeout = 3 * time.Second

// CompleteFlag sets a flag's completion. It panics if the flag does not exist.
func CompleteFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err)
	}
}

// CompleteValues completes a flag from a fixed list.
func CompleteValues(cmd *cobra.Command, flag string, values ...string) {
	CompleteFlag(cmd, flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// CompleteNodes is a ValidArgsFunction that offers the Nodes not named yet: those
// in the -f files if there are any, else the cluster's.
func (c *Connection) CompleteNodes(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(context.Background(), completionTimeout)
	defer cancel()
	var names []string
	if s, err := c.nodes(ctx, cmd); err == nil {
		for _, node := range s.Nodes {
			if strings.HasPrefix(node.Name, prefix) && !slices.Contains(args, node.Name) && Escape(node.Name) == node.Name {
				names = append(names, node.Name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (c *Connection) nodes(ctx context.Context, cmd *cobra.Command) (*snapshot.Snapshot, error) {
	if paths, _ := cmd.Flags().GetStringArray(filesFlag); len(paths) > 0 {
		files := snapshot.Files{Stdin: strings.NewReader(""), IsDump: func([]byte) bool { return true }}
		return files.Read(ctx, paths...)
	}
	client, err := c.Client()
	if err != nil {
		return nil, err
	}
	return snapshot.Live(ctx, client, snapshot.Nodes)
}

func (c *Connection) completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	config, err := c.loader().RawConfig()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
}
