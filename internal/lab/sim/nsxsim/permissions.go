package nsxsim

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
)

// featureOf holds the feature that a role needs for each endpoint: read for a GET, and crud for
// the rest. They are documented for a method of each kind, but assumed for gateways, for listing
// realised entities, and for the search.
var featureOf = map[string]string{
	gateways:       "policy_t1",
	routes:         "policy_t1",
	ipPools:        "policy_ipam",
	allocations:    "policy_ipam",
	services:       "policy_lb",
	servers:        "policy_lb",
	pools:          "policy_lb",
	monitors:       "policy_lb",
	profiles:       "policy_lb",
	poolStatusPath: "policy_statistics",
	entitiesPath:   "infra_admin",
	searchPath:     "utilities_search",
}

// permissions holds the documented levels, from the least.
var permissions = []string{"none", "read", "execute", "crud"}

// role holds the permission for each feature. Nil allows everything.
type role map[string]string

// Restrict leaves every caller with one role, in the JSON that /aaa/roles takes.
func (m *Manager) Restrict(document []byte) error {
	var parsed struct {
		Features []struct{ Feature, Permission string }
	}
	if err := json.Unmarshal(document, &parsed); err != nil {
		return err
	}
	if parsed.Features == nil {
		return errors.New("the NSX role has no list of features")
	}
	granted := role{}
	for _, f := range parsed.Features {
		if !slices.Contains(slices.Collect(maps.Values(featureOf)), f.Feature) || !slices.Contains(permissions, f.Permission) {
			return fmt.Errorf("NSX has no permission %q on a feature %q", f.Permission, f.Feature)
		}
		granted[f.Feature] = f.Permission
	}
	defer m.lock()()
	m.role = granted
	return nil
}

func (r role) permission(feature string) string {
	if r == nil {
		return "crud"
	}
	if granted, has := r[feature]; has {
		return granted
	}
	return "none"
}

func (m *Manager) authorize(q *request) *refusal {
	if q.endpoint == permissionsPath {
		return nil
	}
	defer m.lock()()
	granted := m.role.permission(featureOf[q.endpoint])
	if granted == "none" || q.call.Write && granted != "crud" {
		return noPermission()
	}
	return nil
}

func noPermission() *refusal {
	return refuse(http.StatusForbidden, codeNoPermission, "User is not authorized to perform this operation on the application.")
}

// effective answers a caller's question about its own rights. As documented, they are none for a
// feature that is unknown or does not go with the path.
func (r role) effective(query url.Values) (object, *refusal) {
	feature, at := query.Get("feature_name"), query.Get("object_path")
	if !query.Has("feature_name") || at == "" {
		return nil, invalid("the properties feature_name and object_path are required")
	}
	operation := "none"
	if k := kindIn(path.Dir(at)); k != nil && featureOf[k.collection] == feature {
		operation = r.permission(feature)
	}
	return object{"object_path": at, "operation": operation}, nil
}
