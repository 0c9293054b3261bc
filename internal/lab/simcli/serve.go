package simcli

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"berth.internal/berth/internal/conf"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/sims"
)

var faults = []string{
	string(sim.Throttle), string(sim.ServerError), string(sim.Deny), string(sim.Forbid), string(sim.Hang), string(sim.Malformed), string(sim.WrongAccount),
}

type server struct {
	rateLimits   bool
	withCluster  bool
	cloud, fault string
	options      sim.Options
	files        []string
	machines     int
	latency      time.Duration
	faultRate    float64
}

func newServe() *cobra.Command {
	var s server
	cmd := &cobra.Command{
		Use: "serve", Short: "Run one cloud's simulator until interrupted", Args: cobra.NoArgs,
		Long: `Run one cloud's simulator until interrupted. It writes a cloud config, and a file
of variables that give the SDK credentials and keep it on loopback. On a cloud with
load balancers it prints each change to them.`,
		Example: `  berth-sim serve -f instances.json --latency 100ms
  berth-sim serve --cloud gce --machines 3 --fault throttle --fault-rate 0.2
  berth-sim serve --cloud azure --machines 3 --cluster
  berth-sim serve --cloud vsphere --nsx --machines 3 --cluster`,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd) },
	}
	addCloudFlag(cmd, &s.cloud)
	f := cmd.Flags()
	f.StringArrayVarP(&s.files, "filename", "f", nil, "load a `file` of the cloud's CLI output; repeatable")
	f.IntVar(&s.machines, "machines", 0, "add this many dual-stack machines")
	f.BoolVar(&s.withCluster, "cluster", false, "also run an API server, with a Node for each of --machines")
	f.BoolVar(&s.options.NSX, "nsx", false, "on vSphere, add an NSX-T manager for routes and load balancers")
	f.StringVar(&s.options.Listen, "listen", "127.0.0.1:0", "loopback `address` to serve on")
	f.StringVar(&s.options.Dir, "dir", "", "`folder` for the config (default: a temporary one)")
	f.BoolVar(&s.rateLimits, "rate-limits", true, "enforce the cloud's request rates")
	f.BoolVar(&s.options.Instant, "instant", false, "end operations, and show changes, at once")
	f.DurationVar(&s.latency, "latency", 0, "time that each call takes")
	f.StringVar(&s.fault, "fault", "", "fail calls: "+strings.Join(faults, ", "))
	f.Float64Var(&s.faultRate, "fault-rate", 1, "share of the calls that --fault hits")
	return cmd
}

func (s *server) run(cmd *cobra.Command) error {
	s.options.NoRateLimits = !s.rateLimits
	start, err := sims.Named(s.cloud)
	switch {
	case err != nil:
		return err
	case s.fault != "" && !slices.Contains(faults, s.fault):
		return fmt.Errorf("--fault: %q is not known; use one of %s", s.fault, strings.Join(faults, ", "))
	case s.faultRate < 0 || s.faultRate > 1:
		return fmt.Errorf("--fault-rate: %v is no share; use a number from 0 to 1", s.faultRate)
	case s.options.NSX && s.cloud != "vsphere":
		return fmt.Errorf("--nsx: %s has no NSX-T; use --cloud vsphere, or leave --nsx out", s.cloud)
	case s.withCluster && s.machines < 1:
		return errors.New("--cluster: it would have no Nodes; add --machines 3")
	case s.options.Dir == "":
		if s.options.Dir, err = os.MkdirTemp("", "berth-sim-"); err == nil {
			defer func() { _ = os.RemoveAll(s.options.Dir) }()
		}
	default:
		err = os.MkdirAll(s.options.Dir, 0o700)
	}
	if err != nil {
		return fmt.Errorf("--dir: %w", err)
	}
	cloud, err := start(s.options)
	if err != nil {
		return err
	}
	defer cloud.Close()
	machines, err := s.fill(cmd, cloud)
	if err != nil {
		return err
	}
	env := cloud.Env()
	if s.withCluster {
		cluster, err := startCluster(cmd, machines)
		if err != nil {
			return err
		}
		defer cluster.Stop()
		env = append(env, "KUBECONFIG="+cluster.Kubeconfig)
	}
	if err := s.announce(cmd.OutOrStdout(), cloud, env); err != nil {
		return err
	}
	if balancing, hasBalancers := cloud.(sim.Balancing); hasBalancers {
		showBalancers(cmd.Context(), cmd.OutOrStdout(), balancing)
	}
	<-cmd.Context().Done()
	return nil
}

// announce writes the files that lead to the simulator, and says how to use them.
func (s *server) announce(out io.Writer, cloud sim.Cloud, variables []string) error {
	config, env := filepath.Join(s.options.Dir, "cloud.conf"), filepath.Join(s.options.Dir, "env")
	if err := os.WriteFile(config, cloud.Config(), 0o600); err != nil {
		return err
	}
	if err := os.WriteFile(env, sim.ShellExports(variables), 0o600); err != nil {
		return err
	}
	cloudFlags := fmt.Sprintf("--cloud-provider=%s --cloud-config=%s", s.cloud, config)
	fmt.Fprintf(out, "Simulating %s at %s. In another shell:\n  . %s\n", s.cloud, cloud.URL(), env)
	if s.withCluster {
		fmt.Fprintf(out, "  berth %s --kubeconfig=\"$KUBECONFIG\" --configure-cloud-routes=false --secure-port=0 --webhook-secure-port=0 &\n", cloudFlags)
		if _, hasBalancers := cloud.(sim.Balancing); hasBalancers {
			fmt.Fprintln(out, "  kubectl create service loadbalancer web --tcp=80")
		}
	}
	fmt.Fprintf(out, "  berth explain %s\n", cloudFlags)
	return nil
}

func (s *server) fill(cmd *cobra.Command, cloud sim.Cloud) (machines []sim.Identity, err error) {
	for _, name := range s.files {
		data, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		if err := cloud.Load(conf.Decode(data)); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	for n := range s.machines {
		id, err := cloud.Add(sim.NumberedMachine(n))
		if err != nil {
			return nil, err
		}
		machines = append(machines, id)
		fmt.Fprintf(cmd.OutOrStdout(), "%s  %s\n", id.NodeName, id.ProviderID)
	}
	cloud.Faults().SetLatency(s.latency)
	if s.fault != "" {
		cloud.Faults().Inject(sim.Rule{Fault: sim.Fault(s.fault), Match: func(sim.Call) bool { return rand.Float64() < s.faultRate }})
	}
	return machines, nil
}
