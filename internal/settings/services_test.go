package settings

import (
	"errors"
	"strings"
	"testing"

	"berth.internal/berth/internal/cloud"
)

func TestWhoServesServices(t *testing.T) {
	const (
		beside    = " --leader-elect-resource-name=berth"
		leftAlone = "left to upstream's manager, since the lease is berth"
		unserved  = "Service load balancers are not served"
	)
	for _, c := range []struct {
		line          string
		serves, warns bool
		notices       []string
	}{
		{line: "balancing", serves: true},
		{line: "balancing --controllers=cloud-node,service", serves: true},
		{line: "balancing --controllers=cloud-node,service-lb-controller", serves: true},
		{line: "balancing --controllers=cloud-node"},
		{line: "balancing --controllers=*,-service"},
		{line: "balancing --controllers=*,-service,service"},
		{line: "balancing --leader-elect-resource-name=aws-manager", serves: true},
		{line: "balancing" + beside, notices: []string{leftAlone}},
		{line: "balancing --controllers=*,-service" + beside},
		{line: "balancing --controllers=*,service" + beside, serves: true},
		{line: "plain", warns: true, notices: []string{unserved}},
		{line: "plain" + beside, warns: true, notices: []string{unserved}},
	} {
		t.Run(c.line, func(t *testing.T) {
			setup := mustResolve(t, "--cloud-provider="+c.line)
			if setup.Policy.Balancers != c.serves || setup.WatchLoadBalancers != c.warns {
				t.Errorf("serves %t and warns %t, want %t and %t", setup.Policy.Balancers, setup.WatchLoadBalancers, c.serves, c.warns)
			}
			wantEach(t, setup.Notices, c.notices)
		})
	}
}

// flawedConfig has a mistake in its section for load balancers.
type flawedConfig struct{ testConfig }

func (flawedConfig) BalancerMistakes() error { return errors.New("size is missing") }

// A running manager tries a changed config with ResolveSource, and restarts only if that succeeds.
func TestWhomAMistakeInTheBalancersSectionStops(t *testing.T) {
	drivers := []cloud.Driver{{Name: "plain", Load: func(cloud.Source, cloud.Options) (cloud.Config, error) { return flawedConfig{}, nil }}}
	for line, stops := range map[string]bool{
		"":                                   true,
		"--controllers=*,service":            true,
		"--leader-elect-resource-name=other": true,
		"--leader-elect-resource-name=berth --controllers=*,service": true,
		"--leader-elect-resource-name=berth":                         false,
		"--controllers=*,-service":                                   false,
		"--controllers=cloud-node":                                   false,
	} {
		t.Run(line, func(t *testing.T) {
			flags := parse(t, line)
			_, err := flags.ResolveSource(drivers, cloud.Source{})
			if (err != nil) != stops {
				t.Fatalf("got %v", err)
			}
			if stops {
				wantEach(t, strings.Split(err.Error(), "\n"), []string{"size is missing", "--controllers=*,-service"})
			}

			flags.NeedsNoBalancers = stops
			setup, err := flags.ResolveSource(drivers, cloud.Source{})
			if err != nil || setup.Policy.Balancers {
				t.Fatalf("got %+v, %v", setup, err)
			}
			verdict := map[bool]string{true: "would not start", false: "stops nothing"}[stops]
			wantEach(t, setup.BalancerWarnings, []string{"size is missing", verdict})
			wantEach(t, setup.Notices[:2], setup.BalancerWarnings)
		})
	}
}
