// Package nsx is the way to an NSX manager's Policy API: logins, the operations that berth may
// call, paging, realisation and the classes of errors. Every error of a call is a *cloud.Error.
//
// A path is a policy path as NSX gives it, such as /infra/lb-pools/ID. It is escaped when sent.
package nsx

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
	"berth.internal/berth/internal/cloud/vsphere/config"
)

// Client is one NSX manager. It shares no limit, pause or login with the vCenters, and is safe
// for concurrent use.
type Client struct {
	config    *config.NSX
	userAgent string
	calls     *call.Client
	keyring   *keyring
	turns     *turns
	manager   call.Cached[*http.Client]
	// accessToken is VMware Cloud's.
	accessToken call.Cached[string]
}

// Open returns a Client that has made no call. Its error is a mistake that no retry can mend.
func Open(settings *config.NSX, env cloud.Env) (*Client, error) {
	if !settings.Idle {
		if _, err := managerTLS(settings); err != nil {
			return nil, err
		}
	}
	return &Client{
		config:    settings,
		userAgent: env.UserAgent,
		calls:     call.NewClient(env, call.API{Reply: replyOf, Classify: classify}),
		keyring:   &keyring{config: settings, readSecret: env.Secret},
		turns:     newTurns(settings),
	}, nil
}

// Close ends the connections. There is no session to log out of.
func (c *Client) Close() { c.disconnect() }

// Get reads one object.
func (c *Client) Get(ctx context.Context, kind Kind, path string, into any) error {
	return c.do(ctx, kind.Get, message{method: http.MethodGet, path: path, into: into})
}

// Put creates an object or, if body has its _revision, replaces it. A revision that is stale or
// missing is a cloud.Conflict. into may be nil.
func (c *Client) Put(ctx context.Context, kind Kind, path string, body, into any) error {
	return c.write(ctx, kind, message{method: http.MethodPut, path: path, into: into}, body)
}

// Patch creates or changes an object, whatever its revision.
func (c *Client) Patch(ctx context.Context, kind Kind, path string, body any) error {
	return c.write(ctx, kind, message{method: http.MethodPatch, path: path}, body)
}

// Delete removes an object. One that is gone is no error.
func (c *Client) Delete(ctx context.Context, kind Kind, path string) error {
	err := c.do(ctx, kind.Delete, message{method: http.MethodDelete, path: path})
	if IsNotFound(err) {
		return nil
	}
	return err
}

func (c *Client) write(ctx context.Context, kind Kind, m message, body any) error {
	var err error
	m.body, err = json.Marshal(body)
	if err != nil {
		return call.Fail(cloud.Rejected, fmt.Sprintf("berth cannot encode its %s request", kind.Write.Name), "Report this as a bug", err)
	}
	return c.do(ctx, kind.Write, m)
}

func (c *Client) do(ctx context.Context, operation *call.Operation, m message) error {
	return c.exchange(ctx, operation, m, func(r call.Request, send sender) error {
		return c.calls.Do(ctx, r, func(ctx context.Context) error { return send(ctx, m) })
	})
}

// exchange runs the requests about one path, with a login. run passes r to the call layer.
func (c *Client) exchange(ctx context.Context, operation *call.Operation, m message, run func(r call.Request, send sender) error) error {
	if !isPolicyPath(m.path) {
		return call.Fail(cloud.Rejected, call.Quote(m.path)+" is not the path of an object in NSX", configFix, nil)
	}
	r := call.Request{Operation: operation, Place: c.config.Host, Resource: m.path}
	if m.body == nil {
		r.Expected = saysNotFound
	}
	return c.withLogin(ctx, r, func(send sender) error {
		err := run(r, send)
		if err != nil && !call.Is[*cloud.Error](err) {
			// The call layer returns an expected error as it is.
			return classify(r, notFound{err})
		}
		return err
	})
}
