package vsphere

import (
	"cmp"
	"fmt"
	"slices"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere/config"
)

const (
	nsxPasswordVariable    = "NSXT_PASSWORD"
	nsxCAVariable          = "NSXT_CA_FILE"
	nsxCertificateVariable = "NSXT_CLIENT_AUTH_CERT_FILE"
	nsxKeyVariable         = "NSXT_CLIENT_AUTH_KEY_FILE"
)

var (
	nsxSecretVariables      = []string{"NSXT_SECRET_NAME", "NSXT_SECRET_NAMESPACE"}
	nsxCertificateVariables = []string{nsxCertificateVariable, nsxKeyVariable}
)

// nsxLoginVariables choose what the NSX manager is sent. Terraform's provider reads most of them
// too, so an administrator's shell may well have them.
var nsxLoginVariables = slices.Concat([]string{"NSXT_USERNAME", nsxPasswordVariable}, nsxSecretVariables, nsxCertificateVariables)

// nsxAway returns the settings for NSX as they work on the user's machine, and adds them to login.
func nsxAway(settings config.NSX, home cloud.Home, login *cloud.Login) *config.NSX {
	if settings.Idle {
		// No command calls it either. With no login, none could send one to a host that goes unreported.
		return &config.NSX{Host: settings.Host, Idle: true}
	}
	dropOutranking(&settings, home)
	login.Endpoints = append(login.Endpoints, "https://"+settings.Host)
	if settings.VMCToken != "" {
		login.Endpoints = append(login.Endpoints, "https://"+settings.VMCAuthHost)
	}

	// Where the cluster has chosen a path, this machine's file of that name must not stand in.
	var caErr, certificateErr, keyErr error
	settings.CA, caErr = readPodsFile(home, nsxCAVariable, settings.CAFile)
	if caErr != nil {
		settings.CAFile = ""
		login.Gaps = append(login.Gaps, fmt.Sprintf("NSX's CA file %v. This machine's authorities are tried; to use a copy, set %s", caErr, nsxCAVariable))
	}
	settings.Certificate, certificateErr = readPodsFile(home, nsxCertificateVariable, settings.CertificateFile)
	settings.Key, keyErr = readPodsFile(home, nsxKeyVariable, settings.KeyFile)
	if err := cmp.Or(certificateErr, keyErr); err != nil {
		settings.CertificateFile, settings.KeyFile = "", ""
		login.Gaps = append(login.Gaps,
			fmt.Sprintf("NSX's client certificate or key %v. To use copies, set %s and %s", err, nsxCertificateVariable, nsxKeyVariable))
	}

	login.Credentials += "; for NSX, " + nsxCredentials(settings)
	if slices.ContainsFunc(nsxLoginVariables, home.UserSets) {
		// Even beside the manager's Secret: they are sent if that cannot be read.
		login.IsUsers = true
		login.Credentials += ", with your NSXT_ variables where they apply"
	}
	return &settings
}

// dropOutranking takes away the manager's logins that would be chosen before one of the user's.
func dropOutranking(settings *config.NSX, home cloud.Home) {
	hasPassword := home.UserSets(nsxPasswordVariable) && settings.User != ""
	hasCertificate := slices.ContainsFunc(nsxCertificateVariables, home.UserSets) && settings.CertificateFile != ""
	if (hasPassword || hasCertificate) && !slices.ContainsFunc(nsxSecretVariables, home.UserSets) {
		settings.Secret = config.SecretName{}
	}
	if hasPassword && !hasCertificate {
		settings.CertificateFile, settings.KeyFile, settings.VMCToken = "", "", ""
	}
}

// readPodsFile returns nil for a path that is the user's, by their variable or their config.
func readPodsFile(home cloud.Home, variable, path string) ([]byte, error) {
	isUsers := home.UserSets(variable) || (home.IsUsersConfig && !home.PodSets(variable))
	if path == "" || isUsers {
		return nil, nil
	}
	data, err := home.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// A Secret's empty key may be nil, which would mean this machine's file.
	return append([]byte{}, data...), nil
}

// nsxCredentials names the login that is tried first.
func nsxCredentials(settings config.NSX) string {
	switch {
	case settings.Secret.Name != "":
		return fmt.Sprintf("the Secret %s/%s", settings.Secret.Namespace, settings.Secret.Name)
	case settings.CertificateFile != "":
		return "the client certificate " + settings.CertificateFile
	case settings.VMCToken != "":
		return "the manager's VMC token"
	case settings.User != "":
		return "a user and password"
	}
	return "no login"
}
