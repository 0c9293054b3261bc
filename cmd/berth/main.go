// Command berth is a Kubernetes cloud controller manager for AWS, Azure, GCE and
// vSphere, with commands that say why a node's network is as it is.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"berth.internal/berth/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
