package access

import (
	"maps"
	"slices"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere/nsx"
)

// role names a role of vCenter's, and where to assign it.
type role struct {
	Role       string   `json:"role"`
	Privileges []string `json:"privileges"`
	On         []string `json:"on"`
}

// nsxRole is a custom role, as NSX's API takes it.
type nsxRole struct {
	Role        string       `json:"role"`
	DisplayName string       `json:"display_name"`
	Features    []nsxFeature `json:"features"`
}

type nsxFeature struct {
	Feature    string `json:"feature"`
	Permission string `json:"permission"`
}

// Policies returns NSX's role, if any grant is for it, and vCenter's. NSX's comes first, as the
// only one that has to be made.
func Policies(grants []cloud.Grant) []cloud.Policy {
	var inVCenter, inNSX []cloud.Grant
	for _, grant := range grants {
		if grant.Feature == cloud.ForNodes {
			inVCenter = append(inVCenter, grant)
		} else {
			inNSX = append(inNSX, grant)
		}
	}
	if len(inNSX) == 0 {
		return []cloud.Policy{vCenterPolicy(inVCenter)}
	}
	return []cloud.Policy{nsxPolicy(inNSX), vCenterPolicy(inVCenter)}
}

// vCenterPolicy names the built-in Read-only role. None can be smaller, since vCenter gives its
// privileges to every role.
func vCenterPolicy(grants []cloud.Grant) cloud.Policy {
	var objects []string
	for _, grant := range grants {
		if !slices.Contains(objects, grant.On) {
			objects = append(objects, grant.On)
		}
	}
	return cloud.Policy{
		Apply:    "Give the manager's user the built-in Read-only role on these objects, in each vCenter.",
		Document: role{Role: "ReadOnly", Privileges: cloud.PermissionNames(grants), On: objects},
	}
}

// nsxPolicy has the higher level where a feature is both read and changed, since a role takes one.
func nsxPolicy(grants []cloud.Grant) cloud.Policy {
	levels := map[string]string{}
	for _, name := range cloud.PermissionNames(grants) {
		feature, level := nsx.SplitPermission(name)
		if levels[feature] != nsx.CRUD {
			levels[feature] = level
		}
	}
	document := nsxRole{Role: "berth", DisplayName: "berth"}
	for _, feature := range slices.Sorted(maps.Keys(levels)) {
		document.Features = append(document.Features, nsxFeature{Feature: feature, Permission: levels[feature]})
	}
	return cloud.Policy{
		Apply:    "PUT this to /policy/api/v1/aaa/roles/berth on the NSX manager, and give the role to berth's user there.",
		Document: document,
	}
}
