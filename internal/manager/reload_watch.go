package manager

import (
	"context"
	"time"

	"berth.internal/berth/internal/controller/pace"
)

const (
	// reloadPeriod is how often an input that may change is read again.
	reloadPeriod = 15 * time.Second
	// settlePeriod is how long a new version must stay the same, since the first half of a
	// file that is being written can be valid.
	settlePeriod = 2 * time.Second
)

// watchedInput is something that the manager takes in only at its start.
type watchedInput[T any] struct {
	running T
	read    func() (T, error)
	equal   func(a, b T) bool
	// rehearse fails if the manager could not start with a version.
	rehearse func(T) error
	// onUnusable is called once for each new cause, and onRestored when the running version is back after one.
	onUnusable func(error)
	onRestored func()
}

// awaitChange returns true once there is a new version that the manager could start with, and
// false when ctx ends. One that it could not is tried again each period, since what it lacks,
// such as a CA file, may come later.
func (w watchedInput[T]) awaitChange(ctx context.Context) bool {
	var complaint string
	previous := w.running
	for wait := reloadPeriod; pace.Sleep(ctx, time.Now().Add(wait)); {
		wait = reloadPeriod
		current, err := w.read()
		settled := w.equal(current, previous)
		previous = current
		switch {
		case err != nil:
		case w.equal(current, w.running):
			if complaint != "" {
				w.onRestored()
			}
			complaint = ""
			continue
		case !settled:
			wait = settlePeriod
			continue
		default:
			err = w.rehearse(current)
		}
		if err == nil {
			return true
		}
		if err.Error() != complaint && ctx.Err() == nil {
			complaint = err.Error()
			w.onUnusable(err)
		}
	}
	return false
}
