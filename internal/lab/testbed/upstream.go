package testbed

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Confine prepares the environment for a program that may be one of upstream's managers, and
// sends whatever it asks of another host to a fence.
func (b *Berth) Confine(fence *Fence) {
	// The environment is clean already, and upstream takes an empty variable for a value.
	b.Env = slices.DeleteFunc(b.Env, func(pair string) bool { return strings.HasSuffix(pair, "=") })
	b.Env = append(b.Env, fence.Env()...)
}

// UpstreamFlags returns the flags without which a cloud's upstream manager does not start on the simulator.
func UpstreamFlags(cloud string) []string {
	if cloud == "gce" {
		// It otherwise stops for want of a cluster ID.
		return []string{"--allow-untagged-cloud"}
	}
	return nil
}

// AzureConfigForUpstream changes the simulator's config so that upstream's manager stays on
// loopback, and sets some more keys.
func AzureConfigForUpstream(data []byte, more map[string]any) ([]byte, error) {
	var config map[string]any
	if err := json.Unmarshal(data, &config); err != nil {
		return nil, err
	}
	// With a secret, upstream first asks Microsoft's real login address about the tenant.
	// A managed identity goes to IDENTITY_ENDPOINT, which is the simulator.
	delete(config, "aadClientId")
	delete(config, "aadClientSecret")
	config["useManagedIdentityExtension"] = true
	config["useInstanceMetadata"] = false
	maps.Copy(config, more)
	return json.MarshalIndent(config, "", "  ")
}
