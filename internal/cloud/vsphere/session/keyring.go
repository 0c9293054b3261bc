package session

import (
	"context"
	"sync"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
)

// keyring gives a vCenter's credentials afresh for each login, so that a rotation needs
// no restart, and keeps refused ones from locking the account.
type keyring struct {
	sources credentialSources

	mu sync.Mutex
	// last stays in use if its Secret goes.
	last    credentials
	lockout call.Lockout[credentials]
}

// get returns the credentials to log in with, unless they were refused a short time ago.
func (k *keyring) get(ctx context.Context) (credentials, error) {
	found, err := k.sources.read(ctx)
	k.mu.Lock()
	defer k.mu.Unlock()
	if err == nil {
		k.last = found
	}
	if !k.last.usable() {
		return credentials{}, err
	}
	if err := k.lockout.Err(k.last); err != nil {
		return credentials{}, err
	}
	return k.last, nil
}

// record takes note of a login's result, and returns the error to pass on.
func (k *keyring) record(used credentials, err error) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err == nil {
		k.lockout = call.Lockout[credentials]{}
		return nil
	}
	// vCenter answers the login of a user who has no role at all with NoPermission, so
	// both kinds of denial count.
	denial := cloud.AsError(err)
	if !denial.Failure.IsDenial() {
		return err
	}
	return k.lockout.Refused(used, denial)
}
