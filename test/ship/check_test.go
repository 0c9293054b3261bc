//go:build ship

package ship

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

// rbacLine is one verb on one resource, as `berth check -o json` spells it.
type rbacLine struct {
	Name, Place string
	Optional    bool
}

// covers takes a Place for a namespace, a name, or both.
func (granted rbacLine) covers(asked rbacLine) bool {
	isThere := granted.Place == "" || strings.Contains("/"+asked.Place+"/", "/"+granted.Place+"/")
	return granted.Name == asked.Name && isThere
}

func rbacLinesOf(role rbacv1.Role) (lines []rbacLine) {
	for _, rule := range role.Rules {
		resource, subresource, _ := strings.Cut(rule.Resources[0], "/")
		resource = path.Join(strings.TrimSuffix(resource+"."+rule.APIGroups[0], "."), subresource)
		names := rule.ResourceNames
		if len(names) == 0 {
			names = []string{""}
		}
		for _, verb := range rule.Verbs {
			for _, name := range names {
				lines = append(lines, rbacLine{Name: verb + " " + resource, Place: path.Join(role.Namespace, name)})
			}
		}
	}
	return lines
}

// rolesAndArgs returns what a rendered chart grants, and its manager's flags.
func rolesAndArgs(t *testing.T, manifests string) (granted []rbacLine, args []string) {
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		var role rbacv1.Role
		bedtest.Check(t, yaml.Unmarshal([]byte(document), &role))
		granted = append(granted, rbacLinesOf(role)...)
		if role.Kind == "DaemonSet" {
			var set appsv1.DaemonSet
			bedtest.Check(t, yaml.Unmarshal([]byte(document), &set))
			args = set.Spec.Template.Spec.Containers[0].Args[1:]
		}
	}
	return granted, args
}

func TestTheChartGrantsWhatCheckAsksForAndNoMore(t *testing.T) {
	t.Parallel()
	cluster := bedtest.Cluster(t, testbed.Options{})
	for name, values := range map[string]string{
		"aws":     "metrics.enabled=true",
		"azure":   "nodeDeletion=report,sideBySide=true",
		"gce":     "networkGate.kind=pods,networkGate.selector=app=cni",
		"vsphere": "lifecycle=false,leaderElection.namespace=default",
		withNSX:   "loadBalancers.nsxt=true,credentials.secrets[0].namespace=default,credentials.secrets[0].name=" + nsxSecret,
	} {
		t.Run(name, func(t *testing.T) {
			provider, cloud := startCloud(t, name)
			berth := bedtest.Berth(t, cluster, provider, cloud)
			if name == withNSX {
				berth.Env = append(berth.Env, "NSXT_SECRET_NAMESPACE=default", "NSXT_SECRET_NAME="+nsxSecret)
			}
			granted, args := rolesAndArgs(t, render(t, "--set=cloud="+provider+","+values))
			result := bedtest.Run(t, berth, slices.Concat([]string{"check", "-o=json"}, args, berth.CloudFlags())...)
			var report struct {
				Cluster struct{ Permissions []rbacLine }
			}
			if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || len(granted) == 0 {
				t.Fatalf("the chart grants %v, and check gives %+v", granted, result)
			}
			for _, asked := range report.Cluster.Permissions {
				if !asked.Optional && !slices.ContainsFunc(granted, func(g rbacLine) bool { return g.covers(asked) }) {
					t.Errorf("the chart does not grant %+v", asked)
				}
			}
			for _, line := range granted {
				if !slices.ContainsFunc(report.Cluster.Permissions, line.covers) {
					t.Errorf("check does not ask for %+v", line)
				}
			}
		})
	}
}
