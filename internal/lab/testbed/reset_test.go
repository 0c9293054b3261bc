package testbed_test

import (
	"errors"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"berth.internal/berth/internal/lab/sim"
	"berth.internal/berth/internal/lab/testbed"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

func TestReset(t *testing.T) {
	ctx := t.Context()
	c := bedtest.Cluster(t, testbed.Options{Audit: true})

	t.Run("nothing of the last user's is left", func(t *testing.T) {
		user, err := c.User("writer", "system:masters")
		bedtest.Check(t, err)
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "cloud"}}
		_, err = kubernetes.NewForConfigOrDie(user.Config).CoreV1().Secrets("kube-system").Create(ctx, secret, metav1.CreateOptions{})
		bedtest.Check(t, err)
		bedtest.Register(t, c, sim.Identity{NodeName: "n1"})
		bedtest.CreateService(t, c, "web", func(s *corev1.Service) { s.Finalizers = []string{"example.com/held"} })
		process, err := c.Spawn(testbed.Command{Path: "sleep", Args: []string{"3600"}})
		bedtest.Check(t, err)

		bedtest.Check(t, c.Reset(ctx))

		if _, err := c.Client.CoreV1().Secrets("kube-system").Get(ctx, "cloud", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			t.Errorf("the Secret gives %v", err)
		}
		if _, err := c.Node(ctx, "n1"); !apierrors.IsNotFound(err) {
			t.Errorf("the Node gives %v", err)
		}
		bedtest.Check(t, c.ServiceGone(ctx, "web"))
		if _, err := os.Stat(user.Kubeconfig); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("the kubeconfig gives %v", err)
		}
		if writes := bedtest.Writes(t, c, "writer", ""); len(writes) > 0 {
			t.Errorf("the audit log has %+v", writes)
		}
		if !process.Exited() {
			t.Error("the process still runs")
		}
		_, err = c.Service(ctx, "kubernetes")
		bedtest.Check(t, err)
	})
	t.Run("a new role spends the cluster", func(t *testing.T) {
		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "reader"}}
		_, err := c.Client.RbacV1().ClusterRoles().Create(ctx, role, metav1.CreateOptions{})
		bedtest.Check(t, err)
		if err := c.Reset(ctx); !errors.Is(err, testbed.ErrSpent) {
			t.Errorf("got %v", err)
		}
	})
}
