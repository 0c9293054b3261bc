// Package check_test runs `berth check` as its users do, and the manager under what it prints.
package check_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.internal/berth/internal/check"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/sims"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

const withRoutes = "--cluster-cidr=10.244.0.0/16"

// rig is a simulator and the binary, on a cluster that tests share.
type rig struct {
	*testing.T
	cluster *testbed.Cluster
	cloud   sim.Cloud
	berth   *testbed.Berth
}

func newRig(t *testing.T, cluster *testbed.Cluster, provider string) *rig {
	start, err := sims.Named(provider)
	bedtest.Check(t, err)
	cloud := bedtest.Cloud(t, start)
	return &rig{T: t, cluster: cluster, cloud: cloud, berth: bedtest.Berth(t, cluster, provider, cloud)}
}

func onEachCloud(cluster *testbed.Cluster, test func(*rig)) func(*testing.T) {
	return func(t *testing.T) {
		for _, provider := range sims.Names() {
			t.Run(provider, func(t *testing.T) { test(newRig(t, cluster, provider)) })
		}
	}
}

// TestCheck shares one API server, so its parts run in turn.
func TestCheck(t *testing.T) {
	cluster := bedtest.Cluster(t, testbed.Options{Audit: true})
	t.Run("a denial is named, and nothing is written", onEachCloud(cluster, (*rig).namesADenial))
	t.Run("refused credentials are one finding, and the record has no names", onEachCloud(cluster, (*rig).keepsSecrets))
	t.Run("what cannot be checked has not passed", func(t *testing.T) { newRig(t, cluster, "aws").keepsUncheckedApart() })
	t.Run("NSX has a role and results of its own", func(t *testing.T) { newNSXRig(t, cluster).checksNSX() })
	t.Run("RBAC follows the settings", func(t *testing.T) { newRig(t, cluster, "gce").followsTheSettings() })
	t.Run("RBAC follows the accounts that write", func(t *testing.T) { newRig(t, cluster, "aws").followsTheAccounts() })
	t.Run("the running manager gives the settings", func(t *testing.T) { newRig(t, cluster, "aws").readsTheRunningManager() })
	t.Run("the least policy and role do the whole job", onEachCloud(cluster, (*rig).doesTheWholeJob))
}

// run runs check, and wants an exit code.
func (r *rig) run(exitCode int, flags ...string) testbed.Result {
	r.Helper()
	result := bedtest.Run(r.T, r.berth, slices.Concat([]string{"check"}, r.berth.CloudFlags(), flags)...)
	if result.ExitCode != exitCode {
		r.Fatalf("check %v ended with %d, want %d:\n%s%s", flags, result.ExitCode, exitCode, result.Stdout, result.Stderr)
	}
	return result
}

type line struct {
	Name, Place, For, Without, Result, Reason, Fix string
	Optional                                       bool
}

type report struct {
	Complete       bool
	Cloud, Cluster struct {
		Identity    string
		Notes       []string
		Permissions []line
	}
	Findings []struct{ Code string }
}

func (r *rig) report(exitCode int, flags ...string) report {
	r.Helper()
	var parsed report
	bedtest.Check(r.T, json.Unmarshal([]byte(r.run(exitCode, append(flags, "-o=json")...).Stdout), &parsed))
	return parsed
}

// needed returns the names of the needed lines that have a result.
func needed(lines []line, result string) []string {
	var names []string
	for _, l := range lines {
		if !l.Optional && l.Result == result {
			names = append(names, l.Name)
		}
	}
	return names
}

func (r *rig) wantNames(got []string, want ...string) {
	r.Helper()
	if !slices.Equal(got, want) {
		r.Errorf("got %q, want %q", got, want)
	}
}

func (r *rig) wantText(text string, parts ...string) {
	r.Helper()
	joined := strings.Join(strings.Fields(text), " ")
	for _, part := range parts {
		if !strings.Contains(joined, part) {
			r.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// policy prints one with no cluster and no credentials.
func (r *rig) policy(flags ...string) string {
	r.Helper()
	command := testbed.Command{Path: r.berth.Binary, Args: slices.Concat([]string{"check"}, r.berth.CloudFlags(), flags), Dir: r.TempDir()}
	result, err := command.Run(r.Context())
	bedtest.Check(r.T, err)
	if result.ExitCode != 0 {
		r.Fatal(result.Stderr)
	}
	return result.Stdout
}

// runAs gives berth a new ServiceAccount with exactly some rules, and returns its user name.
func (r *rig) runAs(name string, rules []check.Rule) string {
	user, err := r.cluster.ServiceAccount(r.Context(), metav1.NamespaceSystem, name)
	bedtest.Check(r.T, err)
	r.berth.Kubeconfig = user.Kubeconfig
	byNamespace := map[string][]rbacv1.PolicyRule{}
	for _, rule := range rules {
		granted := rbacv1.PolicyRule{
			Verbs: []string{rule.Verb}, APIGroups: []string{rule.Group}, ResourceNames: strings.Fields(rule.Name),
			Resources: []string{strings.TrimSuffix(rule.Resource+"/"+rule.Subresource, "/")},
		}
		byNamespace[rule.Namespace] = append(byNamespace[rule.Namespace], granted)
	}
	for namespace, granted := range byNamespace {
		r.bind(user.Name, name+"-"+namespace, namespace, granted)
	}
	return user.Name
}

// bind returns once the API server's authorizer knows of the binding.
func (r *rig) bind(user, name, namespace string, rules []rbacv1.PolicyRule) {
	api, meta, options := r.cluster.Client.RbacV1(), metav1.ObjectMeta{Name: name}, metav1.CreateOptions{}
	_, err := api.ClusterRoles().Create(r.Context(), &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}, options)
	bedtest.Check(r.T, err)
	role, subjects := rbacv1.RoleRef{Kind: "ClusterRole", Name: name}, []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}}
	if namespace == "" {
		_, err = api.ClusterRoleBindings().Create(r.Context(), &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects}, options)
	} else {
		_, err = api.RoleBindings(namespace).Create(r.Context(), &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects}, options)
	}
	bedtest.Check(r.T, err)
	bedtest.Eventually(r.T, func() error { return r.mayDo(user, namespace, rules[0]) })
}
