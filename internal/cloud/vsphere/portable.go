package vsphere

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/vsphere/config"
)

const directoryVariable = "VSPHERE_SECRETS_DIRECTORY"

// Files implements cloud.Portable.
func (l loaded) Files() []string {
	files := []string{l.SecretsDirectory}
	for _, v := range l.VCenters {
		files = append(files, v.CAFile)
	}
	if l.NSX != nil {
		files = append(files, l.NSX.CAFile, l.NSX.CertificateFile, l.NSX.KeyFile)
	}
	return slices.DeleteFunc(files, func(file string) bool { return file == "" })
}

// Away implements cloud.Portable. The pod's files are read from the objects that fill its volumes.
func (l loaded) Away(home cloud.Home) (cloud.Config, cloud.Login) {
	away := *l.Config
	away.VCenters = slices.Clone(away.VCenters)
	var mounted cloud.ObjectName
	var isMounted bool
	if !home.UserSets(directoryVariable) {
		mounted, isMounted = home.SecretAt(away.SecretsDirectory)
		if !home.IsUsersConfig {
			away.SecretsDirectory = ""
		}
	}
	var login cloud.Login
	var sources []string
	for i := range away.VCenters {
		v := &away.VCenters[i]
		if isMounted && !v.OwnSecret {
			v.Secret = config.SecretName(mounted)
		}
		source := "the manager's user and password"
		if v.Secret.Name != "" {
			source = fmt.Sprintf("the Secret %s/%s", v.Secret.Namespace, v.Secret.Name)
		}
		if !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
		login.Endpoints = append(login.Endpoints, "https://"+v.Address())
		if v.CAFile == "" {
			continue
		}
		var err error
		if v.CA, err = home.ReadFile(v.CAFile); err != nil && !home.IsUsersConfig {
			login.Gaps = append(login.Gaps, fmt.Sprintf("the CA file %s: %v. This machine's file of that name is tried", v.CAFile, err))
		}
	}
	login.Credentials = strings.Join(sources, " and ")
	if login.IsUsers = userHasCredentials(home); login.IsUsers {
		login.Credentials += ", or with your VSPHERE_ variables"
	}
	if away.NSX != nil {
		away.NSX = nsxAway(*away.NSX, home, &login)
	}
	return loaded{&away}, login
}

func userHasCredentials(home cloud.Home) bool {
	return slices.ContainsFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		isOurs := strings.HasPrefix(name, "VSPHERE_") || strings.HasPrefix(name, "VCENTER_")
		return isOurs && home.UserSets(name) && (name == directoryVariable || strings.HasSuffix(name, "_PASSWORD"))
	})
}
