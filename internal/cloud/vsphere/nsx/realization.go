package nsx

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"berth.internal/berth/internal/cloud/call"
)

// The states of a Realization.
const (
	Realized = "REALIZED"
	// Unrealized is also the state of an object for which NSX has no entity, or none with a verdict.
	Unrealized = "UNREALIZED"
	Failed     = "ERROR"
)

const (
	realizedEntitiesPath = "/infra/realized-state/realized-entities"
	// Most objects are realised within a second, and a batch's polls share one rate limit.
	firstPollPause   = 100 * time.Millisecond
	longestPollPause = 2 * time.Second
)

// Realization says how far NSX has carried out a write, which by itself only records an intent.
type Realization struct {
	State string
	// Doubt says why State is Unrealized where NSX has not said so itself. It is printable.
	Doubt string
	// Detail holds NSX's alarms, and is printable.
	Detail string
	// Attributes has the first value of each extended attribute, such as allocation_ip.
	Attributes map[string]string
}

// entity is one of the things that NSX makes of an intent.
type entity struct {
	State       string   `json:"state"`
	IntentPaths []string `json:"intent_paths"`
	Alarms      []struct {
		Message string   `json:"message"`
		Details apiError `json:"error_details"`
	} `json:"alarms"`
	RuntimeError string `json:"runtime_error"`
	Attributes   []struct {
		Key    string   `json:"key"`
		Values []string `json:"values"`
	} `json:"extended_attributes"`
}

// Realization returns the state of the object at a path.
func (c *Client) Realization(ctx context.Context, path string) (Realization, error) {
	entities, err := list[entity](ctx, c, RealizedEntities.List, realizedEntitiesPath, url.Values{"intent_path": {path}})
	if err != nil && !IsNotFound(err) {
		return Realization{}, err
	}
	entities = slices.DeleteFunc(entities, func(e entity) bool {
		return len(e.IntentPaths) > 0 && !slices.Contains(e.IntentPaths, path)
	})
	return summarize(entities), nil
}

// AwaitRealization asks at once, and then until the object is Realized or has Failed. When
// patience runs out it returns the last state, with no error.
func (c *Client) AwaitRealization(ctx context.Context, path string, patience time.Duration) (Realization, error) {
	deadline := time.Now().Add(patience)
	for pause := firstPollPause; ; pause = min(2*pause, longestPollPause) {
		found, err := c.Realization(ctx, path)
		left := time.Until(deadline)
		if err != nil || found.State != Unrealized || left <= 0 {
			return found, err
		}
		if err := call.Sleep(ctx, min(pause, left)); err != nil {
			return Realization{}, call.NoAnswer(peer, reachFix, err)
		}
	}
}

// summarize takes an object for realised only when all of its entities are.
func summarize(entities []entity) Realization {
	found := Realization{State: Unrealized, Attributes: map[string]string{}}
	var open []string
	for _, e := range entities {
		if e.State != Realized {
			open = append(open, e.State)
		}
	}
	switch {
	case len(entities) == 0:
		found.Doubt = "NSX shows no realised entity for it"
	case len(open) == 0:
		found.State = Realized
	case slices.Contains(open, Failed):
		found.State = Failed
	case !slices.Contains(open, Unrealized):
		found.Doubt = "NSX gives its state as " + call.Quote(slices.Min(open))
	}

	var alarms []string
	for _, e := range entities {
		alarms = append(alarms, e.RuntimeError)
		for _, alarm := range e.Alarms {
			alarms = append(alarms, cmp.Or(alarm.Details.text(), alarm.Message))
		}
		for _, attribute := range e.Attributes {
			if len(attribute.Values) > 0 {
				found.Attributes[attribute.Key] = attribute.Values[0]
			}
		}
	}
	slices.Sort(alarms)
	found.Detail = call.Printable(strings.Join(slices.Compact(alarms), " "))
	return found
}
