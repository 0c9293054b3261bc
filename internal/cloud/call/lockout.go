package call

import (
	"time"

	"berth.internal/berth/internal/cloud"
)

const (
	// vCenter's own accounts lock after five failures in three minutes, NSX's after five in
	// fifteen, and a directory's often after as many in half an hour.
	firstLoginPause   = 2 * time.Minute
	longestLoginPause = 30 * time.Minute
	// rotationCheck is how often the credentials are read again during such a pause.
	rotationCheck = 20 * time.Second
)

// Lockout keeps refused credentials from locking their account. A Pause cannot do that, because
// other credentials must be tried at once. The zero value is ready. It is not safe for concurrent use.
type Lockout[Credentials comparable] struct {
	refused Credentials
	err     *cloud.Error
	pause   time.Duration
	until   time.Time
}

// Err returns the refusal of credentials that must still wait, or nil.
func (l *Lockout[Credentials]) Err(credentials Credentials) error {
	if credentials == l.refused && time.Now().Before(l.until) {
		return l.err
	}
	return nil
}

// Refused starts a pause, and returns the error to pass on. Each refusal of the same
// credentials doubles it, since each has counted against the account.
func (l *Lockout[Credentials]) Refused(credentials Credentials, refusal *cloud.Error) error {
	pause := firstLoginPause
	if l.err != nil && credentials == l.refused {
		pause = min(2*l.pause, longestLoginPause)
	}
	denial := *refusal
	denial.RetryAfter = rotationCheck
	*l = Lockout[Credentials]{refused: credentials, err: &denial, pause: pause, until: time.Now().Add(pause)}
	return l.err
}

// Accepted forgets the refusals of some credentials.
func (l *Lockout[Credentials]) Accepted(credentials Credentials) {
	if credentials == l.refused {
		*l = Lockout[Credentials]{}
	}
}
