package cloud

import (
	"errors"
	"sync"
	"time"
)

// Failure is the kind of a failed call.
type Failure string

// The failures. Their values are those of the result label in metrics.
const (
	// Unreachable covers network errors, time-outs, 5xx and unreadable replies.
	Unreachable Failure = "unreachable"
	// Denied covers missing or refused credentials and missing permissions.
	Denied Failure = "denied"
	// Throttled is the cloud's rate limit, however it is signalled.
	Throttled Failure = "throttled"
	// Rejected is any other refusal of a request, such as a quota.
	Rejected Failure = "rejected"
)

// Error is a failed cloud call. Its text goes on Nodes and into Events, so it holds
// no secret, request ID, time or ephemeral port: one fault always reads the same.
type Error struct {
	Failure Failure
	Problem
	// RetryAfter is the pause that the cloud asked for, or that keeps an account
	// from being locked.
	RetryAfter time.Duration
	// Err is the SDK's error. It is there for errors.Is and errors.As, and is never
	// printed.
	Err error
}

func (e *Error) Error() string { return e.Cause }
func (e *Error) Unwrap() error { return e.Err }

// AsError returns the *Error in err's chain. Any other error counts as Unreachable.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	cause := "the cloud gave no answer"
	if err != nil {
		cause = err.Error()
	}
	return &Error{Failure: Unreachable, Problem: Problem{Cause: cause}, Err: err}
}

// Holdoff keeps an adapter from calling while the cloud has asked for a pause: an
// early retry earns a longer one, or locks an account. The zero value is ready.
type Holdoff struct {
	mu    sync.Mutex
	until time.Time
	cause *Error
}

// Note starts a pause if err asks for one.
func (h *Holdoff) Note(err error) {
	e, ok := errors.AsType[*Error](err)
	if !ok || e.RetryAfter <= 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if until := time.Now().Add(e.RetryAfter); until.After(h.until) {
		h.until, h.cause = until, e
	}
}

// Err returns the error that started the current pause, with the time that is left
// as its RetryAfter, or nil when calls may be made.
func (h *Holdoff) Err() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	left := time.Until(h.until)
	if left <= 0 {
		return nil
	}
	e := *h.cause
	e.RetryAfter = left
	return &e
}

// Reset ends the pause, as when the credentials have changed.
func (h *Holdoff) Reset() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.until = time.Time{}
}
