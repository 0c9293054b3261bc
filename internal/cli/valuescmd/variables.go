package valuescmd

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/cli/managerflags"
	"berth.internal/berth/internal/running"
)

// publicVariable matches the variables that are known to be settings. Any other may be a secret,
// whatever its name, so its value is never printed.
var publicVariable = regexp.MustCompile(`^(` + strings.Join([]string{
	`AWS_((DEFAULT_)?REGION|ROLE_(ARN|SESSION_NAME)|PROFILE|CA_BUNDLE|USE_\w+_ENDPOINT|STS_REGIONAL_ENDPOINTS|ENDPOINT_URL\w*|EC2_METADATA_\w+)`,
	`AWS_(CONFIG|SHARED_CREDENTIALS|WEB_IDENTITY_TOKEN)_FILE`,
	`AZURE_((CLIENT|TENANT)_ID|AUTHORITY_HOST|FEDERATED_TOKEN_FILE|ENVIRONMENT_FILEPATH)`,
	`GOOGLE_APPLICATION_CREDENTIALS|GCE_METADATA_HOST`,
	`VSPHERE_(VCENTER\w*|LABEL_\w+|NODES_\w+|SECRETS_DIRECTORY)`,
	`(VSPHERE|VCENTER_\w+)_(SERVER|PORT|DATACENTERS?|INSECURE|CAFILE|THUMBPRINT|IP_FAMILY|SECRET_NAME(SPACE)?)`,
	`NSXT_(MANAGER_HOST|ALLOW_UNVERIFIED_SSL|(CA|CLIENT_AUTH_(CERT|KEY))_FILE|SECRET_NAME(SPACE)?)`,
	`SKIP_NODE_DELETION|ENABLE_ALPHA_DUAL_STACK|KUBERNETES_SERVICE_(HOST|PORT)|SSL_CERT_(FILE|DIR)`,
	`(?i:(https?|no)_proxy)|TZ|GO(DEBUG|GC|MAXPROCS|MEMLIMIT)`,
}, "|") + `)$`)

// mayPrint also looks at the value: a URL can hold a password, and a key gets put where its path belongs.
func mayPrint(v corev1.EnvVar) bool {
	return v.Value == "" || (publicVariable.MatchString(v.Name) && !strings.ContainsAny(v.Value, "@?{\n"))
}

func isReadByBerth(name string) bool {
	return publicVariable.MatchString(name) || managerflags.IsCloudVariable(name)
}

// refersTo reports whether an argument or a variable needs another variable to be in the pod.
func (b *builder) refersTo(name string) bool {
	reference := "$(" + name + ")"
	inArgument := func(word string) bool { return strings.Contains(running.Template(word), reference) }
	inVariable := func(v corev1.EnvVar) bool { return mayPrint(v) && strings.Contains(v.Value, reference) }
	return slices.ContainsFunc(b.manager.Args, inArgument) || slices.ContainsFunc(b.manager.Container.Env, inVariable)
}

func (b *builder) carryVariables() {
	m := b.manager
	b.objects = append(b.objects, m.ObjectsOfVariables()...)
	for i, source := range m.Container.EnvFrom {
		// The chart puts envSecret first.
		if i == 0 && source.SecretRef != nil && source.SecretRef.Optional == nil && source.Prefix == "" {
			b.values.set("credentials.envSecret", source.SecretRef.Name)
		} else {
			b.values.add("extraEnvFrom", source)
		}
	}
	covered := slices.Concat(b.coveredVariables, b.carryServiceHost())
	for _, v := range m.Container.Env {
		switch {
		case slices.Contains(covered, v.Name):
		case mayPrint(v):
			b.values.add("extraEnv", v)
		case isReadByBerth(v.Name) || b.refersTo(v.Name):
			b.missing("the variable %s, whose value may be a secret. Put it in a Secret, and name that in credentials.envSecret.", v.Name)
		default:
			b.notCarried("the variable %s, which is no setting of berth's, and may be a secret.", v.Name)
		}
	}
	for _, name := range m.ScriptVariables {
		if isReadByBerth(name) {
			b.missing("the variable %s, which the manager's script sets. Add it to extraEnv, or to the Secret in credentials.envSecret.", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.Variables)) {
		if value := m.Variables[name].Value; publicVariable.MatchString(name) && path.IsAbs(value) {
			b.files = append(b.files, value)
		}
	}
}

// carryServiceHost returns the variables that apiServer stands for.
func (b *builder) carryServiceHost() []string {
	names := []string{"KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"}
	if b.values["apiServer"] != nil || b.values["kubeconfig"] != nil {
		return names
	}
	literals := map[string]string{}
	for _, v := range b.manager.Container.Env {
		if !slices.Contains(names, v.Name) {
			continue
		}
		if v.ValueFrom != nil || strings.Contains(v.Value, "$") {
			return nil
		}
		literals[v.Name] = v.Value
	}
	if literals[names[0]] == "" {
		return nil
	}
	b.setAPIServer(literals[names[0]], literals[names[1]])
	return names
}
