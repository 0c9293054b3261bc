package nsxsim

import (
	"cmp"
	"maps"
	"path"
	"time"
)

// The states of a realised entity.
const (
	Realized   = "REALIZED"
	Unrealized = "UNREALIZED"
	Failed     = "ERROR"
)

// realizationDelay is assumed. That a write only records an intent is documented.
const realizationDelay = 500 * time.Millisecond

// SetRealization has state decide on each object: Unrealized holds it, Failed fails it with an
// alarm, and "" leaves it to the manager. While an object's last write is held or failed, the
// version before it stays at work. Any other object that is held or failed does no work at all.
// state must not call the simulator. Nil removes it.
func (m *Manager) SetRealization(state func(path string) string) {
	defer m.lock()()
	m.store.override = state
}

func (s *store) overridden(at string) string {
	if s.override == nil {
		return ""
	}
	if state := s.override(at); state != Realized {
		return state
	}
	return ""
}

// realize puts into effect the writes and deletions that are due.
func (s *store) realize() {
	now := time.Now()
	for at, r := range s.pending {
		if !now.Before(r.due) && s.overridden(at) == "" {
			r.live = r.intent
			delete(s.pending, at)
		}
	}
	maps.DeleteFunc(s.deleted, func(_ string, r *resource) bool { return !now.Before(r.due) })
}

func (s *store) stateOf(r *resource) string {
	switch state := s.overridden(r.path); {
	case state != "":
		return state
	case s.pending[r.path] != nil:
		return Unrealized
	case r.alarm != "":
		return Failed
	}
	return Realized
}

// liveAt returns the version of an object that packets meet, or nil.
func (s *store) liveAt(at string) object {
	r := cmp.Or(s.resources[at], s.deleted[at])
	if r == nil || s.pending[at] == nil && s.overridden(at) != "" {
		return nil
	}
	return r.live
}

// entities answers realized-entities. Clients are written to meet both a 404 and an empty list
// (vmware-nsxlib). Which comes when is assumed.
func (s *store) entities(intentPath string) (object, *refusal) {
	r := s.resources[intentPath]
	switch {
	case intentPath == "":
		return nil, invalid("required property intent_path is missing")
	case kindAt(intentPath) == nil:
		return nil, invalidPath(intentPath)
	case r == nil:
		return nil, notFound(intentPath)
	case r.live == nil && time.Until(r.due) > s.delay/2:
		return object{"results": []object{}, "result_count": 0}, nil
	}
	state := s.stateOf(r)
	entity := object{
		"resource_type": "GenericPolicyRealizedResource", "entity_type": r.kind.entityType,
		"id": path.Base(r.path), "display_name": path.Base(r.path),
		"path":         "/infra/realized-state/enforcement-points/default/" + path.Base(path.Dir(r.path)) + "/" + path.Base(r.path),
		"intent_paths": []string{r.path}, "state": state, "runtime_status": "UNINITIALIZED", "alarms": []object{},
	}
	if state == Failed {
		cause := refusal{code: codeUnknown, message: cmp.Or(r.alarm, "The enforcement point did not accept the configuration.")}
		entity["alarms"] = []object{{
			"resource_type": "PolicyAlarmResource", "source_reference": entity["path"], "message": cause.message,
			"error_details": object{"error_code": cause.code, "module_name": "Policy", "error_message": cause.message},
		}}
	}
	if state == Realized && r.kind.collection == allocations {
		entity["extended_attributes"] = []object{
			{"key": "allocation_ip", "data_type": "STRING", "multivalue": false, "values": []string{r.address.String()}},
		}
	}
	return object{"results": []object{entity}, "result_count": 1}, nil
}
