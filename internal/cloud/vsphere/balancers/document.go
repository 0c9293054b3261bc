package balancers

import (
	"bytes"
	"context"
	"encoding/json"
	"sync"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
	"berth.internal/berth/internal/cloud/vsphere/balancers/model"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
)

// editTries bounds the reads of an object that someone else keeps writing.
const editTries = 3

// document is an object as NSX sent it. A PUT replaces the whole object, so it has to carry the
// fields that berth does not know, and the revision that shows that nobody has written since.
type document map[string]json.RawMessage

// get leaves into alone if the key is missing.
func (d document) get(key string, into any) error {
	if len(d[key]) == 0 {
		return nil
	}
	return unreadable(json.Unmarshal(d[key], into))
}

// set reports whether it has changed anything. A nil value removes its key.
func (d document) set(values map[string]any) (bool, error) {
	isChanged := false
	for key, value := range values {
		if value == nil {
			isChanged = isChanged || d[key] != nil
			delete(d, key)
			continue
		}
		text, err := json.Marshal(value)
		if err != nil {
			return false, unreadable(err)
		}
		isChanged = isChanged || !bytes.Equal(text, d[key])
		d[key] = text
	}
	return isChanged, nil
}

func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return call.NoAnswer("the NSX manager", "check that nsxt.host is an NSX manager", call.ErrUnreadable)
}

// edit changes an object, and returns it as it then is. change reports whether a write is needed.
func (c *client) edit(ctx context.Context, part cloud.Part, change func(document) (bool, error)) (document, error) {
	// A Node that joins would otherwise cost a read of every pool. If the kept document is out of
	// date NSX refuses it, and only a fresh one can show that no write is needed.
	if kept, isKept := c.pools.get(model.PathOf(part)); isKept {
		if isChanged, err := change(kept); err == nil && isChanged {
			stored, err := c.put(ctx, part, kept)
			if !call.Failed(err, cloud.Conflict) {
				return stored, err
			}
		}
	}
	for try := 1; ; try++ {
		var current document
		if err := c.nsx.Get(ctx, kinds[part.Key.Kind], model.PathOf(part), &current); err != nil {
			return nil, err
		}
		if isChanged, err := change(current); err != nil || !isChanged {
			return current, err
		}
		stored, err := c.put(ctx, part, current)
		if !call.Failed(err, cloud.Conflict) || try == editTries {
			return stored, err
		}
	}
}

// put writes a whole object, and returns it as NSX has stored it.
func (c *client) put(ctx context.Context, part cloud.Part, body any) (document, error) {
	var reply json.RawMessage
	if err := c.nsx.Put(ctx, kinds[part.Key.Kind], model.PathOf(part), body, &reply); err != nil {
		return nil, err
	}
	if part.Key.Kind == model.KindPool {
		var pool listedPool
		if err := json.Unmarshal(reply, &pool); err != nil {
			return nil, unreadable(err)
		}
		c.pools.keep(pool)
	}
	var stored document
	return stored, unreadable(json.Unmarshal(reply, &stored))
}

// documents holds the newest known JSON of the cluster's pools. NSX allows a load balancer service
// some thousands of members in all, so it stays small. The zero value is ready.
type documents struct {
	mu     sync.Mutex
	byPath map[string]keptDocument
}

type keptDocument struct {
	object nsx.Object
	text   json.RawMessage
}

func (d *documents) get(path string) (document, bool) {
	d.mu.Lock()
	text := d.byPath[path].text
	d.mu.Unlock()
	var kept document
	return kept, json.Unmarshal(text, &kept) == nil
}

func (d *documents) keep(pool listedPool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byPath == nil {
		d.byPath = map[string]keptDocument{}
	}
	d.byPath[pool.Path] = keptDocument{object: pool.Object, text: pool.text}
}

// replace takes a survey's pools, but for those that have been written while it ran.
func (d *documents) replace(pools []listedPool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	earlier := d.byPath
	d.byPath = map[string]keptDocument{}
	for _, pool := range pools {
		kept := earlier[pool.Path]
		if isNewer := kept.object.CreateTime == pool.CreateTime && kept.object.Revision > pool.Revision; !isNewer {
			kept = keptDocument{object: pool.Object, text: pool.text}
		}
		d.byPath[pool.Path] = kept
	}
}
