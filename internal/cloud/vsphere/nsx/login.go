package nsx

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
)

// login is what one request proves its caller with. It is empty for a client certificate alone.
type login struct {
	credentials
	isRemote    bool
	accessToken string
}

func (l login) isEmpty() bool { return l.password == "" && l.accessToken == "" }

func (l login) encoded() string {
	if l.password == "" {
		return ""
	}
	return base64.StdEncoding.EncodeToString([]byte(l.user + ":" + l.password))
}

func (l login) sign(request *http.Request) {
	switch {
	case l.accessToken != "":
		request.Header.Set("csp-auth-token", l.accessToken)
	case l.password != "" && l.isRemote:
		request.Header.Set("Authorization", "Remote "+l.encoded())
	case l.password != "":
		request.Header.Set("Authorization", "Basic "+l.encoded())
	}
}

func (l login) secrets() []string { return []string{l.encoded(), l.password, l.accessToken} }

// withLogin runs some requests in their turn, with the credentials of the moment.
func (c *Client) withLogin(ctx context.Context, r call.Request, run func(sender) error) error {
	leave, err := c.turns.all.enter(ctx)
	if err != nil {
		return classify(r, err)
	}
	defer leave()
	keys, err := c.keyring.current(ctx)
	if err != nil {
		return err
	}
	err = c.tryAs(ctx, r, keys, run)
	if !call.Failed(err, cloud.Unauthenticated) {
		return err
	}
	// The Secret may have changed since it was read.
	if next, hasChanged := c.keyring.successorOf(ctx, keys); hasChanged {
		return c.tryAs(ctx, r, next, run)
	}
	return err
}

// tryAs runs the requests unless the credentials must wait.
func (c *Client) tryAs(ctx context.Context, r call.Request, keys credentials, run func(sender) error) error {
	endTrial, err := c.turns.try(ctx, func() bool { return c.keyring.isProven(keys) })
	if err != nil {
		return classify(r, err)
	}
	defer endTrial()
	if err := c.keyring.paused(keys); err != nil {
		return err
	}
	// The result is recorded before the turn ends, so the next request sees a refusal.
	return c.keyring.record(keys, c.runAs(ctx, keys, run))
}

func (c *Client) runAs(ctx context.Context, keys credentials, run func(sender) error) error {
	if keys.refreshToken == "" {
		return c.runWith(ctx, login{credentials: keys, isRemote: c.config.RemoteAuth}, run)
	}
	// An access token can be revoked before it expires, so a refused one is replaced once.
	for attempt := 1; ; attempt++ {
		token, err := c.currentAccessToken(ctx)
		if err != nil {
			return err
		}
		err = c.runWith(ctx, login{accessToken: token}, run)
		if !call.Failed(err, cloud.Unauthenticated) {
			return err
		}
		c.accessToken.ForgetIf(func(current string) bool { return current == token })
		if attempt == 2 {
			return err
		}
	}
}

func (c *Client) runWith(ctx context.Context, l login, run func(sender) error) error {
	client, err := c.connect(ctx)
	if err != nil {
		return err
	}
	err = run(func(ctx context.Context, m message) error { return c.send(ctx, client, l, m) })
	reply, hadReply := errors.AsType[*refusal](err)
	// Each of these may come from a certificate that has since been replaced in its file.
	hadNoReply := call.Failed(err, cloud.Unreachable) && !hadReply && !errors.Is(err, context.Canceled)
	if hadNoReply || hadReply && reply.mayBeOfCertificate() || call.Failed(err, cloud.Unauthenticated) {
		c.disconnect()
	}
	return err
}
