package gce

import (
	"context"
	"sync"
	"time"
)

// cached holds a value that is fetched when first needed. Failures are not kept. The
// zero value is ready.
type cached[T any] struct {
	mu    sync.Mutex
	value T
	valid bool
	// until is zero for a value that never changes.
	until time.Time
	// fetching is closed when the fetch under way ends.
	fetching chan struct{}
}

// get returns the value, or fetches it with the time for which it holds; zero is for
// ever. One caller fetches at a time, and on its own context, so that no caller fails
// because another was cancelled.
func (c *cached[T]) get(ctx context.Context, fetch func() (T, time.Duration, error)) (T, error) {
	for {
		c.mu.Lock()
		value, fetching := c.value, c.fetching
		fresh := c.valid && (c.until.IsZero() || time.Now().Before(c.until))
		if !fresh && fetching == nil {
			c.fetching = make(chan struct{})
		}
		c.mu.Unlock()
		if fresh {
			return value, nil
		}
		if fetching == nil {
			return c.fill(fetch())
		}
		select {
		case <-fetching:
		case <-ctx.Done():
			return value, noAnswer("Google Cloud", "berth retries. If this lasts, check that the manager can reach the metadata server and the API", ctx.Err())
		}
	}
}

func (c *cached[T]) fill(value T, life time.Duration, err error) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.value, c.valid, c.until = value, err == nil, time.Time{}
	if life != 0 {
		c.until = time.Now().Add(life)
	}
	close(c.fetching)
	c.fetching = nil
	return value, err
}

func (c *cached[T]) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.valid = false
}
