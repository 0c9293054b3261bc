package nsx

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
)

const (
	// listAttempts allows for a deletion between two pages, which moves an object on to the page before.
	listAttempts = 3
	// mostPages ends a list whose cursors never do.
	mostPages = 10_000
)

// page is one reply to a list. Results is nil for a reply that is no list.
type page[T any] struct {
	Results []T `json:"results"`
	// Count is that of the whole list. Only the first page has it.
	Count  int    `json:"result_count"`
	Cursor string `json:"cursor"`
}

// errShort is a list that has ended before its count was reached.
var errShort = errors.New("short list")

// List reads a collection, whole or not at all. A pageSize of 0 is NSX's default.
func List[T any](ctx context.Context, c *Client, kind Kind, path string, pageSize int) ([]T, error) {
	query := url.Values{}
	if pageSize > 0 {
		query.Set("page_size", strconv.Itoa(pageSize))
	}
	return list[T](ctx, c, kind.List, path, query)
}

func list[T any](ctx context.Context, c *Client, operation *call.Operation, path string, query url.Values) ([]T, error) {
	for attempt := 1; ; attempt++ {
		var l listing[T]
		m := message{method: http.MethodGet, path: path, query: query}
		err := c.exchange(ctx, operation, m, func(r call.Request, send sender) error {
			l = listing[T]{seen: map[string]bool{}}
			return c.calls.Pages(ctx, r, func(ctx context.Context, cursor string) (string, error) {
				return l.readPage(ctx, send, m, cursor)
			})
		})
		if err == nil {
			return l.items, nil
		}
		mayHaveMoved := errors.Is(err, errShort) && l.pages > 1
		if !mayHaveMoved || attempt == listAttempts {
			return nil, cloud.AsError(err)
		}
	}
}

// listing gathers the pages of one list.
type listing[T any] struct {
	items        []T
	count, pages int
	// seen holds the items' paths. A creation between two pages moves an object on to both.
	seen map[string]bool
}

// readPage returns the next page's cursor, or nothing at the end.
func (l *listing[T]) readPage(ctx context.Context, send sender, m message, cursor string) (string, error) {
	var p page[T]
	m.into, m.cursor = &p, cursor
	if err := send(ctx, m); err != nil {
		return "", err
	}
	if p.Results == nil || l.pages == mostPages {
		return "", call.ErrUnreadable
	}
	if l.pages == 0 {
		l.count = p.Count
	}
	l.pages++
	for _, item := range p.Results {
		l.add(item)
	}

	isWhole := len(l.items) >= l.count
	switch {
	case p.Cursor == "" && !isWhole:
		return "", errShort
	case p.Cursor == cursor && len(p.Results) == 0 && isWhole:
		// Past the end, some lists give the cursor back and do not drop it.
		return "", nil
	}
	return p.Cursor, nil
}

func (l *listing[T]) add(item T) {
	if object, ok := any(item).(identified); ok && object.identity() != "" {
		if l.seen[object.identity()] {
			return
		}
		l.seen[object.identity()] = true
	}
	l.items = append(l.items, item)
}
