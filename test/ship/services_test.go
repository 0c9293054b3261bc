//go:build ship

package ship

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"berth.internal/berth/internal/lab/testbed/bedtest"
)

// rightsOnServices returns the rules about Services of the manifests' one ClusterRole.
func rightsOnServices(t *testing.T, manifests string) (rights []string) {
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		var role rbacv1.ClusterRole
		bedtest.Check(t, yaml.Unmarshal([]byte(document), &role))
		for _, rule := range role.Rules {
			if strings.HasPrefix(rule.Resources[0], "services") {
				rights = append(rights, fmt.Sprint(rule.Verbs, rule.Resources, rule.ResourceNames))
			}
		}
	}
	return rights
}

func TestWhoServesServices(t *testing.T) {
	t.Parallel()
	type mode struct {
		controllers string
		rights      []string
		alerts      bool
	}
	serves := mode{"*", []string{"[list watch] [services] []", "[patch] [services/status] []"}, true}
	warns := mode{"*", []string{"[list] [services] []"}, false}
	leaves := mode{"*,-service", []string{"[list] [services] [kubernetes]"}, false}
	for values, want := range map[string]mode{
		"cloud=aws": serves,
		// An upgrade with --reuse-values has no default for a value that is new.
		"cloud=aws,loadBalancers=null":          serves,
		"cloud=aws,loadBalancers.enabled=false": leaves,
		"cloud=aws,sideBySide=true":             leaves,
		"cloud=azure":                           serves,
		"cloud=gce":                             serves,
		"cloud=vsphere":                         warns,
		"cloud=gce,loadBalancers.enabled=false": leaves,
		"cloud=gce,sideBySide=true":             leaves,

		"cloud=vsphere,loadBalancers=null":                                                           warns,
		"cloud=vsphere,loadBalancers.nsxt=true":                                                      serves,
		"cloud=vsphere,loadBalancers.nsxt=true,sideBySide=true":                                      leaves,
		"cloud=vsphere,cloudConfig.content=loadBalancer:\r\n  tier1GatewayPath: /infra/tier-1s/a":    serves,
		"cloud=vsphere,cloudConfig.content=[LoadBalancer]\nLB-Service-ID = \"a\"":                    serves,
		"cloud=vsphere,cloudConfig.content=# lbServiceId: a\ntier1GatewayPath: \"\"\nrouterPath: /a": warns,
	} {
		manifests := render(t, "--set=metrics.alerts=true,"+values)
		if !strings.Contains(manifests, "- --controllers="+want.controllers+"\n") {
			t.Errorf("%s: want --controllers=%s", values, want.controllers)
		}
		if got := rightsOnServices(t, manifests); !slices.Equal(got, want.rights) {
			t.Errorf("%s: the role has %q, want %q", values, got, want.rights)
		}
		if got := strings.Contains(manifests, "alert: BerthServiceStuck"); got != want.alerts {
			t.Errorf("%s: alerts for Services: %t", values, got)
		}
	}
}
