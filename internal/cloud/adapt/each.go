package adapt

import (
	"sync"

	"golang.org/x/sync/errgroup"

	"berth.internal/berth/internal/cloud"
)

// patience is the number of failures in a row that means that the cloud, and not one
// item, is at fault.
const patience = 4

// Each calls do for some items at a time. Once the cloud keeps failing, the rest go to
// skip with the last error, so that an outage costs the same for any number of items.
// A rejection is one item's own, and does not count.
func Each[T any](items []T, width int, do func(T) error, skip func(T, error)) {
	var (
		group    errgroup.Group
		mu       sync.Mutex
		failures int
		stop     error
	)
	group.SetLimit(width)
	for _, item := range items {
		group.Go(func() error {
			mu.Lock()
			err := stop
			mu.Unlock()
			if err != nil {
				skip(item, err)
				return nil
			}
			err = do(item)
			mu.Lock()
			defer mu.Unlock()
			if err == nil || Failed(err, cloud.Rejected) {
				failures = 0
			} else if failures++; failures >= patience {
				stop = err
			}
			return nil
		})
	}
	_ = group.Wait()
}
