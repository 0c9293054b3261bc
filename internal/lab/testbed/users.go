package testbed

import (
	"context"
	"os"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Users that the testbed makes, both with every permission.
const (
	// AdminUser is Cluster.Client's. Cluster.Requests leaves it out.
	AdminUser = "admin"
	// BerthUser is the one that Berth runs as unless it is given another.
	BerthUser = "berth"
)

// User is a way in to a Cluster.
type User struct {
	// Name is the one that RBAC and the audit log see.
	Name string
	// Config has no rate limit.
	Config *rest.Config
	// Kubeconfig is the path of a file.
	Kubeconfig string
}

// User returns credentials for any name. They allow only what RBAC grants to the
// name and its groups.
func (c *Cluster) User(name string, groups ...string) (User, error) {
	cert, key, err := c.ca.clientPair(name, groups)
	if err != nil {
		return User{}, err
	}
	return c.newUser(name, &clientcmdapi.AuthInfo{ClientCertificateData: cert, ClientKeyData: key})
}

// ServiceAccount returns credentials with a real token for a ServiceAccount, which
// it creates if need be.
func (c *Cluster) ServiceAccount(ctx context.Context, namespace, name string) (User, error) {
	accounts := c.Client.CoreV1().ServiceAccounts(namespace)
	_, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return User{}, err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}}
	token, err := accounts.CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return User{}, err
	}
	return c.newUser("system:serviceaccount:"+namespace+":"+name, &clientcmdapi.AuthInfo{Token: token.Status.Token})
}

func (c *Cluster) newUser(name string, auth *clientcmdapi.AuthInfo) (User, error) {
	const entry = "testbed"
	data, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{entry: {Server: c.URL(), CertificateAuthorityData: c.ca.pem}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{entry: auth},
		Contexts:       map[string]*clientcmdapi.Context{entry: {Cluster: entry, AuthInfo: entry}},
		CurrentContext: entry,
	})
	if err != nil {
		return User{}, err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(data)
	if err != nil {
		return User{}, err
	}
	config.QPS = -1
	path, err := c.WriteFile("kubeconfig", data)
	return User{Name: name, Config: config, Kubeconfig: path}, err
}

// WriteFile stores data in a new file in Dir whose name starts with prefix, and
// returns its path.
func (c *Cluster) WriteFile(prefix string, data []byte) (string, error) {
	file, err := os.CreateTemp(c.Dir, prefix+"-")
	if err != nil {
		return "", err
	}
	if _, err := file.Write(data); err != nil {
		_ = file.Close()
		return "", err
	}
	return file.Name(), file.Close()
}
