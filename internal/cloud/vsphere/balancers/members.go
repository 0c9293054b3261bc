package balancers

import (
	"context"
	"encoding/json"
	"slices"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere/balancers/model"
)

// storedMember keeps a member's JSON, so that its weight and state outlast a change to the others.
type storedMember struct {
	model.Member
	text json.RawMessage
}

func (m *storedMember) UnmarshalJSON(text []byte) error {
	m.text = slices.Clone(text)
	return json.Unmarshal(text, &m.Member)
}

const membersKey = "members"

func (d document) memberIDs() ([]string, error) {
	var members []model.Member
	err := d.get(membersKey, &members)
	return model.MemberIDs(members), err
}

func (c *client) changeMembers(ctx context.Context, change cloud.Change) error {
	_, err := c.edit(ctx, change.Part, func(pool document) (bool, error) {
		var stored []storedMember
		if err := pool.get(membersKey, &stored); err != nil {
			return false, err
		}
		members := []any{}
		isThere := map[string]bool{}
		for _, member := range stored {
			id := member.ID()
			isThere[id] = true
			if _, isNamed := slices.BinarySearch(change.Members, id); !isNamed || change.Action == cloud.AddMembers {
				members = append(members, member.text)
			}
		}
		for _, id := range change.Members {
			if change.Action == cloud.AddMembers && !isThere[id] {
				members = append(members, c.cluster.MemberBody(id, change.Backends[id].Node))
			}
		}
		if len(members) == len(stored) {
			return false, nil
		}
		return pool.set(map[string]any{membersKey: members})
	})
	return err
}
