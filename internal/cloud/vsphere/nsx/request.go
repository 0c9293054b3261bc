package nsx

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"berth.internal/berth/internal/cloud/call"
)

const (
	apiRoot = "/policy/api/v1"
	// largestReply holds a page of a thousand pools with five hundred members each.
	largestReply = 64 << 20
	// largestRefusal is far more than an error needs.
	largestRefusal = 64 << 10
)

// message is one request to the Policy API.
type message struct {
	method, path string
	query        url.Values
	cursor       string
	body         []byte
	// into, when set, takes the reply.
	into any
}

// sender sends a message once, with a login. Its errors are for the call layer to classify.
type sender func(context.Context, message) error

// isPolicyPath refuses a path in which an empty or odd ID would lead to another object.
func isPolicyPath(path string) bool {
	steps, isAbsolute := strings.CutPrefix(path, "/")
	return isAbsolute && !slices.ContainsFunc(strings.Split(steps, "/"), func(step string) bool {
		return step == "" || step == "." || step == ".."
	})
}

func (m message) url(host string) string {
	steps := strings.Split(m.path, "/")
	for i, step := range steps {
		steps[i] = url.PathEscape(step)
	}
	address := "https://" + host + apiRoot + strings.Join(steps, "/")

	query := url.Values{}
	maps.Copy(query, m.query)
	if m.cursor != "" {
		query.Set("cursor", m.cursor)
	}
	if len(query) == 0 {
		return address
	}
	return address + "?" + query.Encode()
}

func (c *Client) send(ctx context.Context, client *http.Client, login login, m message) error {
	request, err := http.NewRequestWithContext(ctx, m.method, m.url(c.config.Host), bytes.NewReader(m.body))
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", c.userAgent)
	request.Header.Set("Accept", "application/json")
	if m.body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	login.sign(request)

	reply, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode >= http.StatusMultipleChoices {
		return readRefusal(reply, login)
	}
	return readObject(reply.Body, largestReply, m.into)
}

// readObject takes nothing but a JSON object, or no body where none is wanted. A proxy's login
// page comes with 200 too, and must not pass for a write that was made.
func readObject(body io.Reader, limit int64, into any) error {
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	if errors.Is(err, io.ErrUnexpectedEOF) || int64(len(data)) > limit {
		return call.ErrUnreadable
	}
	if err != nil {
		return err
	}
	data = bytes.TrimSpace(data)
	if into == nil && len(data) == 0 {
		return nil
	}
	if into == nil {
		into = &struct{}{}
	}
	if !bytes.HasPrefix(data, []byte("{")) || json.Unmarshal(data, into) != nil {
		return call.ErrUnreadable
	}
	return nil
}

// readRefusal drops the secrets from NSX's words, since a server may quote what it was sent.
func readRefusal(reply *http.Response, sent login) *refusal {
	r := &refusal{status: reply.StatusCode, header: reply.Header, method: reply.Request.Method, hadCertificate: sent.isEmpty()}
	if readObject(reply.Body, largestRefusal, &r.apiError) != nil {
		r.apiError = apiError{}
	}
	r.words = r.text()
	for _, secret := range sent.secrets() {
		if secret != "" {
			r.words = strings.ReplaceAll(r.words, secret, "...")
		}
	}
	return r
}
