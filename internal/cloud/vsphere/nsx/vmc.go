package nsx

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
)

const (
	// usualTokenLife is assumed for a token that comes with none. It is also the longest that one is kept.
	usualTokenLife = 30 * time.Minute
	// largestTokenReply is far more than a reply with three tokens needs.
	largestTokenReply = 1 << 20

	vmcPeer = "VMware Cloud's token service"
	vmcFix  = "Check vmcAccessToken and vmcAuthHost in the cloud config"
)

// tokenReply is the token service's answer.
type tokenReply struct {
	AccessToken string `json:"access_token"`
	// ExpiresIn is in seconds, with or without quotes.
	ExpiresIn json.Number `json:"expires_in"`
}

// keepFor leaves a quarter of the token's life, so that none expires on its way to NSX.
func (r tokenReply) keepFor() time.Duration {
	life := usualTokenLife
	if seconds, err := r.ExpiresIn.Float64(); err == nil && seconds > 0 && seconds < life.Seconds() {
		life = max(time.Duration(seconds*float64(time.Second)), time.Millisecond)
	}
	return life - life/4
}

func (c *Client) currentAccessToken(ctx context.Context) (string, error) {
	return c.accessToken.Get(ctx, func() (string, time.Duration, error) {
		reply, err := call.Fetch(ctx, c.calls, call.Request{Operation: getAccessToken}, c.requestToken)
		return reply.AccessToken, reply.keepFor(), err
	})
}

func (c *Client) requestToken(ctx context.Context) (tokenReply, error) {
	form := url.Values{"refresh_token": {c.config.VMCToken}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+c.config.VMCAuthHost, strings.NewReader(form.Encode()))
	if err != nil {
		return tokenReply{}, err
	}
	request.Header.Set("User-Agent", c.userAgent)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	// Logins are rare, and a connection that was kept for the next would outlive Close.
	request.Close = true

	reply, err := newHTTPClient(c.tokenServiceTLS()).Do(request)
	if err != nil {
		return tokenReply{}, err
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		return tokenReply{}, &refusal{status: reply.StatusCode, header: reply.Header}
	}
	var token tokenReply
	err = readObject(reply.Body, largestTokenReply, &token)
	if err == nil && token.AccessToken == "" {
		err = call.ErrUnreadable
	}
	return token, err
}

// tokenServiceTLS ignores insecureFlag, which is about the manager: a refresh token opens a whole
// organisation. The CA file counts beside the system's, for a proxy that inspects TLS.
func (c *Client) tokenServiceTLS() *tls.Config {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if c.config.CAFile != "" {
		// A file that cannot be used is reported by the request to the manager.
		_ = addCA(pool, c.config)
	}
	return &tls.Config{RootCAs: pool}
}

func classifyVMC(err error) *cloud.Error {
	status, _ := replyOf(err)
	switch status {
	case 0:
		return call.NoAnswer(vmcPeer, vmcFix, err)
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden:
		return call.Fail(cloud.Unauthenticated, vmcPeer+" refused the refresh token", vmcFix, err)
	case http.StatusTooManyRequests:
		return call.Fail(cloud.Throttled, vmcPeer+" is limiting the rate of requests", throttleFix, err)
	}
	return call.Fail(cloud.Unreachable, fmt.Sprintf("%s answered with HTTP %d and no token", vmcPeer, status), vmcFix, err)
}
