package nsx

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
	"berth.internal/berth/internal/cloud/vsphere/config"
)

const (
	// secretTimeout is short, since the last credentials serve while the API server does not.
	secretTimeout = 5 * time.Second
	// secretLife lets a batch of requests share one read of the Secret.
	secretLife = 5 * time.Second
)

// credentials are a user and a password, or a refresh token. They are empty for a client certificate.
type credentials struct{ user, password, refreshToken string }

// inConfig chooses as upstream does: a certificate, then a token, then a password.
func inConfig(c *config.NSX) credentials {
	switch {
	case c.CertificateFile != "":
		return credentials{}
	case c.VMCToken != "":
		return credentials{refreshToken: c.VMCToken}
	case c.User != "" && c.Password != "":
		return credentials{user: c.User, password: c.Password}
	}
	return credentials{}
}

// keyring reads the credentials again every few seconds, so that a rotation needs no restart, and
// keeps refused ones from locking the account.
type keyring struct {
	config *config.NSX
	// readSecret is nil when there is no cluster.
	readSecret func(ctx context.Context, namespace, name string) (map[string][]byte, error)
	recent     call.Cached[credentials]

	mu sync.Mutex
	// lastInSecret stays in use if its Secret goes.
	lastInSecret credentials
	// proven are the credentials that NSX has last accepted.
	proven  credentials
	lockout call.Lockout[credentials]
}

func (k *keyring) current(ctx context.Context) (credentials, error) {
	return k.recent.Get(ctx, func() (credentials, time.Duration, error) {
		keys, err := k.read(ctx)
		return keys, secretLife, err
	})
}

// successorOf reads the credentials again after a refusal, and reports whether they have changed.
func (k *keyring) successorOf(ctx context.Context, refused credentials) (credentials, bool) {
	k.recent.ForgetIf(func(keys credentials) bool { return keys == refused })
	keys, err := k.current(ctx)
	return keys, err == nil && keys != refused
}

// read prefers the Secret to any login in the cloud config, as upstream does.
func (k *keyring) read(ctx context.Context) (credentials, error) {
	fallback := inConfig(k.config)
	if k.config.Secret.Name == "" {
		return fallback, nil
	}
	found, err := k.inSecret(ctx)

	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case err == nil:
		k.lastInSecret = found
		return found, nil
	case ctx.Err() != nil:
		return credentials{}, call.NoAnswer(peer, reachFix, ctx.Err())
	case k.lastInSecret != credentials{}:
		return k.lastInSecret, nil
	case fallback != credentials{}, k.config.CertificateFile != "":
		return fallback, nil
	}
	return credentials{}, err
}

func (k *keyring) inSecret(ctx context.Context) (credentials, error) {
	secret := k.config.Secret
	name := fmt.Sprintf("the Secret %s/%s", secret.Namespace, secret.Name)
	unread := name + ", which holds the credentials for NSX, cannot be read"
	if k.readSecret == nil {
		return credentials{}, call.Fail(cloud.Unauthenticated, unread, "Use a cluster, or set NSXT_USERNAME and NSXT_PASSWORD", nil)
	}
	ctx, cancel := context.WithTimeout(ctx, secretTimeout)
	defer cancel()
	data, err := k.readSecret(ctx, secret.Namespace, secret.Name)
	if err != nil {
		return credentials{}, call.Fail(cloud.Unauthenticated, unread, "Create it, and let berth get it", err)
	}

	// A Secret that was made from a file has that file's line end.
	line := func(key string) string { return strings.TrimRight(string(data[key]), "\r\n") }
	found := credentials{user: line("username"), password: line("password")}
	if found.user == "" || found.password == "" {
		return credentials{}, call.Fail(cloud.Unauthenticated, name+" has no credentials for NSX", "Give it the keys username and password", nil)
	}
	return found, nil
}

// isProven is always true for a certificate, which locks no account.
func (k *keyring) isProven(keys credentials) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return keys == k.proven || keys == credentials{}
}

// paused returns the refusal of credentials that must not be sent again yet.
func (k *keyring) paused(keys credentials) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.lockout.Err(keys)
}

// record takes note of a request's result, and returns the error to pass on.
func (k *keyring) record(used credentials, err error) error {
	if used == (credentials{}) {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	failure := cloud.AsError(err).Failure
	wasLetIn := err == nil || failure.IsRejection() || failure == cloud.Forbidden
	reply, isRefusal := errors.AsType[*refusal](err)
	paused := k.lockout.Err(used)
	switch {
	case failure == cloud.Unauthenticated && isRefusal:
		// Only a request that was under way when the pause began is refused during it. That is the
		// same refusal again, unless NSX has counted it against the account.
		if isCounted := used.password != "" && !reply.isBareDenial(); paused != nil && !isCounted {
			return paused
		}
		if k.proven == used {
			k.proven = credentials{}
		}
		return k.lockout.Refused(used, cloud.AsError(err))
	case wasLetIn && paused == nil:
		// A slow request that was let in before a refusal says nothing of the present.
		k.proven = used
		k.lockout.Accepted(used)
	}
	return err
}
