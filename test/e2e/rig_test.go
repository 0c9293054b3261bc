// Package e2e runs the real binary against a real API server and the simulators.
package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	authv1 "k8s.io/api/authorization/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.internal/berth/internal/finding"
	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/sim/sims"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

const (
	clusterCIDR = "--cluster-cidr=10.244.0.0/16,fd00:244::/48"
	// Short periods let a test see many passes.
	fastRefresh   = "--node-status-update-frequency=1s"
	fastLifecycle = "--node-monitor-period=500ms"
)

var clusters = &bedtest.Pool{ServiceCIDRs: testbed.ServicesDualStack}

func TestMain(m *testing.M) { bedtest.Main(m, clusters) }

// rig is one cluster on one simulated cloud.
type rig struct {
	*testing.T
	cluster *testbed.Cluster
	history *testbed.History
	cloud   sim.Cloud
	berth   *testbed.Berth
	added   int
}

func newRig(t *testing.T, cloud string) *rig {
	t.Parallel()
	return newLoneRig(t, cloud)
}

// newLoneRig is for a test that must not share the processors with the package's others.
func newLoneRig(t *testing.T, cloud string) *rig {
	start, err := sims.Named(cloud)
	bedtest.Check(t, err)
	r := &rig{T: t, cloud: bedtest.Cloud(t, start)}
	r.cluster = clusters.Cluster(t)
	r.history, r.berth = bedtest.History(t, r.cluster), bedtest.Berth(t, r.cluster, cloud, r.cloud)
	return r
}

func onClouds(t *testing.T, clouds []string, test func(*rig)) {
	t.Parallel()
	for _, cloud := range clouds {
		t.Run(cloud, func(t *testing.T) { test(newRig(t, cloud)) })
	}
}

func (r *rig) check(err error) {
	r.Helper()
	bedtest.Check(r.T, err)
}

func (r *rig) eventually(check func() error) {
	r.Helper()
	bedtest.Eventually(r.T, check)
}

func (r *rig) start(flags ...string) *testbed.Process {
	// Before Kubernetes 1.33 there is no ServiceCIDR, and only the flag tells of the second family.
	_, err := r.cluster.Client.NetworkingV1().ServiceCIDRs().List(r.Context(), metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		flags = append([]string{"--service-cluster-ip-range=" + testbed.ServicesDualStack}, flags...)
	}
	return bedtest.Manager(r.T, r.berth, flags...)
}

func (r *rig) setConfig(text string) { r.check(os.WriteFile(r.berth.CloudConfig, []byte(text), 0o600)) }

// machine creates a dual-stack machine.
func (r *rig) machine(changes ...func(*sim.Machine)) sim.Identity {
	m := sim.NumberedMachine(r.added)
	r.added++
	for _, change := range changes {
		change(&m)
	}
	return bedtest.Add(r.T, r.cloud, m)
}

func (r *rig) register(id sim.Identity, options ...testbed.NodeOption) sim.Identity {
	bedtest.Register(r.T, r.cluster, id, options...)
	return id
}

func (r *rig) join(options ...testbed.NodeOption) sim.Identity {
	return r.register(r.machine(), options...)
}

func (r *rig) await(id sim.Identity, wanted func(*v1.Node) bool) *v1.Node {
	r.Helper()
	return bedtest.AwaitNode(r.T, r.cluster, id.NodeName, wanted)
}

func (r *rig) node(id sim.Identity) *v1.Node {
	r.Helper()
	node, err := r.cluster.Node(r.Context(), id.NodeName)
	r.check(err)
	return node
}

func (r *rig) setStatus(id sim.Identity, changes ...testbed.NodeOption) {
	r.Helper()
	r.check(r.cluster.UpdateNodeStatus(r.Context(), id.NodeName, changes...))
}

func (r *rig) delete(id sim.Identity) {
	r.check(r.cluster.Client.CoreV1().Nodes().Delete(r.Context(), id.NodeName, metav1.DeleteOptions{}))
}

func (r *rig) awaitGone(id sim.Identity) {
	r.Helper()
	r.eventually(func() error {
		if _, err := r.cluster.Node(r.Context(), id.NodeName); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s is still there (%w)", id.NodeName, err)
		}
		return nil
	})
}

func (r *rig) versions(id sim.Identity) (nodes []*v1.Node) {
	r.check(r.history.Sync(r.Context()))
	for _, v := range r.history.Of(id.NodeName) {
		nodes = append(nodes, v.Node)
	}
	return nodes
}

// writes counts berth's successful writes to Nodes, those that changed nothing too.
func (r *rig) writes() int { return len(bedtest.Writes(r.T, r.cluster, testbed.BerthUser, "nodes")) }

// passes waits until berth has made several more calls that match.
func (r *rig) passes(match func(sim.Call) bool) {
	r.Helper()
	for range 4 {
		before := r.cloud.Faults().Count(match)
		r.eventually(func() error { return unless(r.cloud.Faults().Count(match) > before, "berth makes no call") })
	}
}

func (r *rig) events(name string, reason finding.Code) (messages []string) {
	list, err := r.cluster.Client.CoreV1().Events("").List(r.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + name + ",reason=" + string(reason)})
	r.check(err)
	for _, e := range list.Items {
		messages = append(messages, e.Message)
	}
	return messages
}

func (r *rig) awaitEvent(name string, reason finding.Code) string {
	r.Helper()
	r.eventually(func() error { return unless(len(r.events(name, reason)) > 0, "%s has no Event %s", name, reason) })
	return r.events(name, reason)[0]
}

func (r *rig) awaitEventWith(id sim.Identity, reason finding.Code, words string) {
	r.Helper()
	r.eventually(func() error {
		messages := strings.Join(r.events(id.NodeName, reason), "\n")
		return unless(strings.Contains(messages, words), "no Event %s has %q: %s\n%s", reason, words, messages, testbed.Describe(r.node(id)))
	})
}

func (r *rig) awaitLog(p *testbed.Process, text string) {
	r.Helper()
	r.check(p.Await(r.Context(), func() error { return unless(strings.Contains(p.Log(), text), "the log lacks %q", text) }))
}

// run runs a command, and wants an exit code.
func (r *rig) run(exit int, args ...string) string {
	r.Helper()
	if args[0] == "explain" || args[0] == "diff" {
		args = slices.Concat(args, r.berth.CloudFlags())
	}
	result := bedtest.Run(r.T, r.berth, args...)
	if result.ExitCode != exit {
		r.Fatalf("berth %v: exit %d, want %d:\n%s%s", args, result.ExitCode, exit, result.Stdout, result.Stderr)
	}
	return result.Stdout + result.Stderr
}

func (r *rig) mentions(text string, words ...string) {
	r.Helper()
	for _, word := range words {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), word) {
			r.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}

// rule takes resources and verbs with spaces between.
func rule(group, resources, verbs string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: strings.Fields(resources), Verbs: strings.Fields(verbs)}
}

// runAs makes berth run as a user who has only these rights.
func (r *rig) runAs(name string, rules ...rbacv1.PolicyRule) {
	rbac, meta := r.cluster.Client.RbacV1(), metav1.ObjectMeta{Name: name}
	_, err := rbac.ClusterRoles().Create(r.Context(), &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}, metav1.CreateOptions{})
	r.check(err)
	_, err = rbac.ClusterRoleBindings().Create(r.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: name}},
	}, metav1.CreateOptions{})
	r.check(err)
	user, err := r.cluster.User(name)
	r.check(err)
	r.berth.Kubeconfig = user.Kubeconfig
	r.eventually(func() error {
		return unless(bedtest.Run(r.T, r.berth, "wait", "--timeout=0").ExitCode != 2, "the role is not in force yet")
	})
}

func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func problem(n *v1.Node) v1.NodeCondition { return testbed.Condition(n, finding.ConditionType) }

func hasProblem(code finding.Code) func(*v1.Node) bool {
	return func(n *v1.Node) bool {
		return problem(n).Status == v1.ConditionTrue && problem(n).Reason == string(code)
	}
}

func solved(n *v1.Node) bool { return testbed.Initialized(n) && problem(n).Status == v1.ConditionFalse }

func networkUp(n *v1.Node) bool {
	return testbed.Condition(n, v1.NodeNetworkUnavailable).Status == v1.ConditionFalse
}

func internalIPs(n *v1.Node) []string { return testbed.Addresses(n, v1.NodeInternalIP) }

func withPodCIDRs(ranges ...string) testbed.NodeOption {
	return func(n *v1.Node) { n.Spec.PodCIDR, n.Spec.PodCIDRs = ranges[0], ranges }
}

func calicoIsUp(n *v1.Node) {
	testbed.WithCondition(v1.NodeNetworkUnavailable, v1.ConditionFalse, "CalicoIsUp")(n)
}

func isLookup(c sim.Call) bool     { return !c.Auth && !c.Route }
func isRouteRead(c sim.Call) bool  { return c.Route && !c.Write }
func isCloudWrite(c sim.Call) bool { return c.Write && !c.Auth }

// grant adds a rule to a role that runAs made.
func (r *rig) grant(name string, more rbacv1.PolicyRule) {
	roles := r.cluster.Client.RbacV1().ClusterRoles()
	role, err := roles.Get(r.Context(), name, metav1.GetOptions{})
	r.check(err)
	role.Rules = append(role.Rules, more)
	_, err = roles.Update(r.Context(), role, metav1.UpdateOptions{})
	r.check(err)
	r.eventually(func() error {
		review, err := r.cluster.Client.AuthorizationV1().SubjectAccessReviews().Create(r.Context(), &authv1.SubjectAccessReview{Spec: authv1.SubjectAccessReviewSpec{
			User: name, ResourceAttributes: &authv1.ResourceAttributes{Group: more.APIGroups[0], Resource: more.Resources[0], Verb: more.Verbs[0]},
		}}, metav1.CreateOptions{})
		r.check(err)
		return unless(review.Status.Allowed, "the rule is not in force yet")
	})
}
