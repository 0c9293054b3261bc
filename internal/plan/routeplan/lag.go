package routeplan

import (
	"maps"
	"time"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/plan/attempt"
)

// listLag is how long after a change a list may still show what it replaced. EC2 sets no
// bound, and advises waiting "up to a few minutes":
// https://docs.amazonaws.cn/ec2/latest/devguide/eventual-consistency.html
const listLag = 2 * time.Minute

// additionLag is how long a new route may be missing from lists before it is added again.
// That does no harm, and a route that someone has deleted should soon be back.
const additionLag = 8 * time.Second

// The least and the most time between two lists, while one is out of date.
const (
	soonestRelist = time.Second
	latestRelist  = 16 * time.Second
)

// Recent is what berth has changed within listLag. The zero value holds nothing.
//
// A list that began after a change may still not show it, even if an earlier list did. To
// replace the old route once more would delete the new one, since a cloud may delete by
// range or by a name that both share.
type Recent struct {
	// removed holds failed tries too: a replacement can fail after its first half.
	removed map[removal]time.Time
	added   map[Slot]addition
}

type removal struct {
	slot      Slot
	name, hop string
}

type addition struct {
	hop string
	at  time.Time
}

// with returns r with the results of the attempts, and without what is too old to matter to
// a list that began at listBegan.
func (r Recent) with(attempts Attempts, listBegan time.Time) Recent {
	next := Recent{removed: map[removal]time.Time{}, added: map[Slot]addition{}}
	maps.Copy(next.removed, r.removed)
	maps.Copy(next.added, r.added)
	for slot, a := range attempts.All() {
		if a.Change.removes {
			next.removed[removal{slot: slot, name: a.Change.removedName, hop: a.Change.removedHop}] = a.Ended
		}
		worked := a.Successes > 0 && a.Err == nil
		switch {
		case worked && a.Change.adds:
			next.added[slot] = addition{hop: a.Change.addedHop, at: a.Ended}
		case worked && a.Change.removedHop == next.added[slot].hop:
			delete(next.added, slot)
		}
	}
	isOld := func(at time.Time) bool { return listBegan.Sub(at) >= listLag }
	maps.DeleteFunc(next.removed, func(_ removal, at time.Time) bool { return isOld(at) })
	maps.DeleteFunc(next.added, func(_ Slot, a addition) bool { return isOld(a.at) })
	return next
}

// addedAt returns when berth made the route that a change adds, if it has done so lately.
func (r Recent) addedAt(slot Slot, key ChangeKey) (at time.Time, found bool) {
	added, found := r.added[slot]
	return added.at, found && key.adds && added.hop == key.addedHop
}

// madeAt returns when berth made a change, if a list that began at listBegan may lack it for
// no other reason than that it lags.
func (r Recent) madeAt(slot Slot, key ChangeKey, listBegan time.Time) (at time.Time, done bool) {
	at, wasAdded := r.addedAt(slot, key)
	if !key.removes {
		return at, wasAdded && listBegan.Sub(at) < additionLag
	}
	_, wasRemoved := r.removed[removal{slot: slot, name: key.removedName, hop: key.removedHop}]
	return at, wasAdded && wasRemoved
}

// explains reports whether an addition may have been refused because berth's own route, which
// lists do not show yet, is in its place.
func (r Recent) explains(slot Slot, key ChangeKey, err error) bool {
	_, wasAdded := r.addedAt(slot, key)
	return wasAdded && cloud.AsError(err).Failure == cloud.Conflict
}

// holdRepeats holds the changes that berth has made lately. If there are any, it returns when
// to list again.
func (r Recent) holdRepeats(wanted []attempt.Want[Slot, ChangeKey], listBegan, now time.Time) (relist time.Time) {
	for i, want := range wanted {
		at, done := r.madeAt(want.Slot, want.Change, listBegan)
		if !done {
			continue
		}
		wanted[i].Held = true
		relist = soonerRelist(relist, at, now)
	}
	return relist
}

// soonerRelist brings the time of the next list, if there is one, forward for something that
// lists have failed to show since a time.
func soonerRelist(relist, since, now time.Time) time.Time {
	// Waiting as long again doubles the time between lists.
	due := now.Add(min(max(now.Sub(since), soonestRelist), latestRelist))
	if relist.IsZero() || due.Before(relist) {
		return due
	}
	return relist
}
