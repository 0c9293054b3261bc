// Command berth-sim runs berth's cloud simulators, its demo and its benchmark. It
// talks to loopback only.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"berth.internal/berth/internal/cli/cmdutil"
	"berth.internal/berth/internal/simcli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	code := cmdutil.Exit(os.Stderr, simcli.New().ExecuteContext(ctx))
	stop()
	os.Exit(code)
}
