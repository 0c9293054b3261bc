package nsx

import (
	"context"

	"berth.internal/berth/internal/cloud/vsphere/config"
)

const (
	// width leaves some of the 40 requests that NSX serves a user at once to `berth check` and the like.
	width = 32
	// passwordWidth keeps an account from being locked. Each request is a login, and a password
	// can be changed at any moment. All requests under way then fail, and the fifth failure locks.
	passwordWidth = 4
)

// turns bounds the requests that are under way.
type turns struct {
	all gate
	// trials is for credentials that NSX has not accepted yet, so that wrong ones fail only once.
	trials gate
}

func newTurns(c *config.NSX) *turns {
	t := &turns{all: make(gate, width), trials: make(gate, 1)}
	if c.Secret.Name != "" || inConfig(c).password != "" {
		t.all = make(gate, passwordWidth)
	}
	return t
}

// try waits until the credentials are proven, or until it is this request's turn to try them.
func (t *turns) try(ctx context.Context, isProven func() bool) (leave func(), err error) {
	if isProven() {
		return func() {}, nil
	}
	leave, err = t.trials.enter(ctx)
	if err != nil || !isProven() {
		return leave, err
	}
	leave()
	return func() {}, nil
}

// gate lets in as many as its capacity.
type gate chan struct{}

func (g gate) enter(ctx context.Context) (leave func(), err error) {
	select {
	case g <- struct{}{}:
		return func() { <-g }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
