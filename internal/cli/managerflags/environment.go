package managerflags

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"berth.internal/berth/internal/running"
)

// cloudVariables says which of the manager's variables a command takes over on one cloud.
type cloudVariables struct {
	// all matches every variable that the cloud's adapter or SDK may read.
	all *regexp.Regexp
	// taken matches those that are plain settings or credentials. None of them names a
	// program, a proxy, an endpoint that cloud.Login does not report, or a local file that
	// cloud.Portable would send anywhere.
	taken *regexp.Regexp
	// usersLogin holds those by which a user has chosen credentials, and then none is taken.
	usersLogin []string
}

var variablesByCloud = map[string]cloudVariables{
	"aws": {
		all:        regexp.MustCompile(`^AWS_`),
		taken:      regexp.MustCompile(`^AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|REGION)$`),
		usersLogin: []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE"},
	},
	"azure": {
		all:        regexp.MustCompile(`^AZURE_`),
		taken:      regexp.MustCompile(`^AZURE_(TENANT_ID|CLIENT_ID|CLIENT_SECRET)$`),
		usersLogin: []string{"AZURE_CLIENT_SECRET", "AZURE_FEDERATED_TOKEN_FILE"},
	},
	"gce": {all: regexp.MustCompile(`^(GOOGLE|GCE)_`)},
	"vsphere": {
		all:   regexp.MustCompile(`^(VSPHERE_|VCENTER_|NSXT_|SKIP_NODE_DELETION$)`),
		taken: regexp.MustCompile(`^(VSPHERE_|VCENTER_|NSXT_|SKIP_NODE_DELETION$)`),
	},
}

// IsCloudVariable reports whether any cloud's adapter or SDK may read a variable.
func IsCloudVariable(name string) bool {
	for _, rules := range variablesByCloud {
		if rules.all.MatchString(name) {
			return true
		}
	}
	return false
}

// environment holds the variables that a command has taken over from the manager's pod.
type environment struct {
	values map[string]string
	// left names the cloud's variables that were not taken, and gaps those that could not be read.
	left, gaps []string
}

func userSets(name string) bool { return os.Getenv(name) != "" }

func borrow(m *running.Manager, cloudName string) environment {
	e := environment{values: map[string]string{}}
	rules, isKnown := variablesByCloud[strings.ToLower(strings.TrimSpace(cloudName))]
	if !isKnown {
		return e
	}
	takesAny := rules.taken != nil && !slices.ContainsFunc(rules.usersLogin, userSets)
	for _, name := range slices.Sorted(maps.Keys(m.Variables)) {
		switch variable := m.Variables[name]; {
		case !rules.all.MatchString(name):
		case !takesAny || !rules.taken.MatchString(name) || userSets(name):
			e.left = append(e.left, name)
		case variable.Gap != "":
			e.gaps = append(e.gaps, "the manager's variable "+name+": "+variable.Gap)
		default:
			e.values[name] = variable.Value
		}
	}
	return e
}

// during sets the variables only while the adapter reads them. Left in place, they would reach
// the kubeconfig's credential plugin, which would then sign in to the cluster as the manager.
func (e environment) during(read func() error) error {
	var failures []error
	for name, value := range e.values {
		if err := os.Setenv(name, value); err != nil {
			failures = append(failures, fmt.Errorf("the manager's variable %s: %w", name, err))
		}
	}
	if len(failures) == 0 {
		failures = append(failures, read())
	}
	for name := range e.values {
		failures = append(failures, os.Unsetenv(name))
	}
	return errors.Join(failures...)
}
