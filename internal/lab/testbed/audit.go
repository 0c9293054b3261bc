package testbed

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
rules:
- level: None
  users: ["system:apiserver"]
- level: None
  users: [` + AdminUser + `]
  verbs: [get, list, watch]
- level: Metadata
`

// Request is one request that reached the API server.
type Request struct {
	User, Verb                             string
	Resource, Subresource, Namespace, Name string
	// Code is the HTTP status. It is zero until there is one.
	Code int
}

// IsWrite reports whether the request asked for a change, even one that changed
// nothing or was refused.
func (r Request) IsWrite() bool {
	return slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, r.Verb)
}

// Succeeded reports whether the reply was 2xx.
func (r Request) Succeeded() bool { return r.Code/100 == 2 }

// Requests returns all requests so far but the administrator's, in the order of
// their arrival. It waits for the replies to writes that are under way, so a write
// whose effect has been seen is always there. It needs Options.Audit.
func (c *Cluster) Requests(ctx context.Context) ([]Request, error) {
	requests, err := c.allRequests(ctx)
	return slices.DeleteFunc(requests, func(r Request) bool { return r.User == AdminUser }), err
}

// allRequests is Requests with the administrator's writes.
func (c *Cluster) allRequests(ctx context.Context) ([]Request, error) {
	if !c.options.Audit {
		return nil, errors.New("requests are recorded only with Options.Audit")
	}
	path := c.path("audit.log")
	first, _, err := c.audit.read(path)
	if err != nil {
		return nil, err
	}
	var requests []Request
	err = Poll(ctx, func() error {
		all, answered, err := c.audit.read(path)
		if err == nil && answered < len(first) {
			return fmt.Errorf("no reply to %+v", all[answered])
		}
		requests = all
		return err
	})
	if err != nil {
		return nil, err
	}
	return requests[:len(first)], nil
}

// Writes returns the successful writes to a resource, such as "nodes", and to its
// subresources, those that changed nothing included. An empty user or resource
// matches all. It needs Options.Audit.
func (c *Cluster) Writes(ctx context.Context, user, resource string) ([]Request, error) {
	requests, err := c.Requests(ctx)
	return slices.DeleteFunc(requests, func(r Request) bool {
		return !r.IsWrite() || !r.Succeeded() || (user != "" && r.User != user) || (resource != "" && r.Resource != resource)
	}), err
}

// auditLog reads the API server's audit log, each line once.
type auditLog struct {
	mu       sync.Mutex
	offset   int64
	requests []Request
	// open holds the place in requests of those that have no reply yet.
	open map[string]int
}

type auditEvent struct {
	AuditID, Stage, Verb string
	User                 struct{ Username string }
	ObjectRef            struct{ Resource, Subresource, Namespace, Name string }
	ResponseStatus       struct{ Code int }
}

// read returns the requests, and how many come before the first unanswered write.
func (l *auditLog) read(path string) (requests []Request, answered int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	data, err := readFrom(path, l.offset)
	if err != nil {
		return nil, 0, err
	}
	for line := range bytes.Lines(data) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break
		}
		var event auditEvent
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, 0, fmt.Errorf("%s: %w", path, err)
		}
		l.add(event)
		l.offset += int64(len(line))
	}
	answered = len(l.requests)
	for _, i := range l.open {
		if l.requests[i].IsWrite() {
			answered = min(answered, i)
		}
	}
	return slices.Clone(l.requests), answered, nil
}

func (l *auditLog) add(e auditEvent) {
	if l.open == nil {
		l.open = map[string]int{}
	}
	i, known := l.open[e.AuditID]
	if !known && e.Stage != "RequestReceived" {
		// It ends a request that was forgotten, such as the watch of a process that is gone.
		return
	}
	if !known {
		i = len(l.requests)
		l.requests = append(l.requests, Request{})
		l.open[e.AuditID] = i
	}
	ref := e.ObjectRef
	l.requests[i] = Request{
		User: e.User.Username, Verb: e.Verb, Code: e.ResponseStatus.Code,
		Resource: ref.Resource, Subresource: ref.Subresource, Namespace: ref.Namespace, Name: ref.Name,
	}
	if e.Stage == "ResponseComplete" || e.Stage == "Panic" {
		delete(l.open, e.AuditID)
	}
}

// serverDied gives up on the replies that a killed API server still owed.
func (l *auditLog) serverDied(path string) {
	_, _, _ = l.read(path)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = nil
}

// forget drops the requests so far.
func (l *auditLog) forget(path string) error {
	_, _, err := l.read(path)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests = nil
	l.open = nil
	return err
}

func readFrom(path string, offset int64) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return nil, err
	}
	return io.ReadAll(file)
}
