package routes

import (
	"encoding/json"
	"errors"

	"berth.internal/berth/internal/cloud"
)

// document is a route with every field that NSX sent.
type document struct {
	route  staticRoute
	fields map[string]json.RawMessage
	// hops has the fields of each of route.NextHops.
	hops []map[string]json.RawMessage
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *document) UnmarshalJSON(data []byte) error {
	var hops struct {
		NextHops []map[string]json.RawMessage `json:"next_hops"`
	}
	err := errors.Join(json.Unmarshal(data, &d.route), json.Unmarshal(data, &d.fields), json.Unmarshal(data, &hops))
	d.hops = hops.NextHops
	return err
}

// pointedAt returns the route with the Node's range, and with one next hop in place of those that
// carry traffic. That one keeps the first's other fields, and fallbacks stay as they are.
func (d *document) pointedAt(t *cloud.RouteTarget) map[string]any {
	var carrier map[string]any
	var fallbacks []any
	for i, hop := range d.route.NextHops {
		switch {
		case d.route.isFallback(hop) && hop.Address == hopOf(t):
			// NSX would have the Node's address twice.
		case d.route.isFallback(hop):
			fallbacks = append(fallbacks, d.hops[i])
		case carrier == nil:
			carrier = editable(d.hops[i])
		}
	}
	if carrier == nil {
		carrier = map[string]any{}
	}
	carrier["ip_address"] = hopOf(t)

	body := editable(d.fields)
	body["network"] = t.CIDR.String()
	body["next_hops"] = append([]any{carrier}, fallbacks...)
	return body
}

func editable(fields map[string]json.RawMessage) map[string]any {
	values := make(map[string]any, len(fields))
	for name, value := range fields {
		values[name] = value
	}
	return values
}
