package vsphere

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"berth.internal/berth/internal/cloud"
)

const (
	vCenterAndRoutes = "global: {server: vc.example, user: u, password: p}\nroute: {routerPath: /infra/tier-1s/a}\n"
	withPassword     = "user: u, password: p"
	withFiles        = "caFile: /pod/ca, clientAuthCertFile: /pod/crt, clientAuthKeyFile: /pod/key"
)

func loadNSX(t *testing.T, text string, options cloud.Options) loaded {
	t.Helper()
	config, err := Driver.Load(cloud.Source{Name: "config", Data: []byte(text)}, options)
	if err != nil {
		t.Fatal(err)
	}
	return config.(loaded)
}

// homeOf is a pod whose files are under /pod, and hold their own paths.
func homeOf(t *testing.T, users, pods map[string]string) cloud.Home {
	for _, variables := range []map[string]string{users, pods} {
		for name, value := range variables {
			t.Setenv(name, value)
		}
	}
	return cloud.Home{
		UserSets: func(name string) bool { return users[name] != "" },
		PodSets:  func(name string) bool { return pods[name] != "" },
		SecretAt: func(string) (cloud.ObjectName, bool) { return cloud.ObjectName{}, false },
		ReadFile: func(path string) ([]byte, error) {
			if path == "/pod/empty" {
				return nil, nil
			}
			if !strings.HasPrefix(path, "/pod/") {
				return nil, errors.New("it is in no volume")
			}
			return []byte(path), nil
		},
	}
}

func TestWhatNSXIsSentAwayFromThePod(t *testing.T) {
	type variables = map[string]string
	const local = "/home/me/key"
	for name, c := range map[string]struct {
		login         string
		users, pods   variables
		isUsersConfig bool
		// localFiles are those that would be opened on this machine.
		localFiles []string
		endpoint   string
		isUsers    bool
		gaps       int
	}{
		"the cluster's password":     {login: withPassword},
		"the pod's password":         {pods: variables{"NSXT_USERNAME": "u", "NSXT_PASSWORD": "p"}},
		"the user's password":        {login: withPassword, users: variables{"NSXT_PASSWORD": "p"}, isUsers: true},
		"the user's name":            {login: withPassword, users: variables{"NSXT_USERNAME": "me"}, isUsers: true},
		"the pod's host":             {login: withPassword, pods: variables{"NSXT_MANAGER_HOST": "other.example"}, endpoint: "https://other.example"},
		"a token":                    {login: "vmcAccessToken: t, vmcAuthHost: csp.example/a", endpoint: "https://csp.example/a"},
		"the pod's files":            {login: withFiles},
		"an empty file of the pod's": {login: "clientAuthCertFile: /pod/empty, clientAuthKeyFile: /pod/empty"},
		"files that no volume has":   {login: "caFile: " + local + ", clientAuthCertFile: /pod/crt, clientAuthKeyFile: " + local, gaps: 2},
		"the user's key":             {login: withFiles, users: variables{nsxKeyVariable: local}, localFiles: []string{local}, isUsers: true},
		"the user's config":          {login: withFiles, isUsersConfig: true, localFiles: []string{"/pod/ca", "/pod/crt", "/pod/key"}},
		"the pod's key in the user's config": {
			login: withFiles, isUsersConfig: true, pods: variables{nsxKeyVariable: local}, localFiles: []string{"/pod/ca"}, gaps: 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			home := homeOf(t, c.users, c.pods)
			home.IsUsersConfig = c.isUsersConfig
			config, login := loadNSX(t, vCenterAndRoutes+"nsxt: {host: nsx.example, "+c.login+"}", cloud.Options{Routes: true}).Away(home)

			n := config.(loaded).NSX
			var localFiles []string
			for i, content := range [][]byte{n.CA, n.Certificate, n.Key} {
				if path := []string{n.CAFile, n.CertificateFile, n.KeyFile}[i]; path != "" && content == nil {
					localFiles = append(localFiles, path)
				}
			}
			if !slices.Equal(localFiles, c.localFiles) {
				t.Errorf("it would open %q, want %q", localFiles, c.localFiles)
			}
			hasEndpoints := slices.Contains(login.Endpoints, "https://"+n.Host) && (c.endpoint == "" || slices.Contains(login.Endpoints, c.endpoint))
			if !hasEndpoints || login.IsUsers != c.isUsers || len(login.Gaps) != c.gaps {
				t.Errorf("the login is %+v", login)
			}
		})
	}
}

func TestNSXsFilesAndSecretCountOnlyWhereTheyAreUsed(t *testing.T) {
	const text = vCenterAndRoutes + "nsxt: {host: nsx.example, secretName: s, secretNamespace: other, " + withFiles + "}\n" +
		"loadBalancer: {size: SMALL, lbServiceId: a, ipPoolId: b, tcpAppProfileName: c, udpAppProfileName: d}\n"
	inUse := loadNSX(t, text, cloud.Options{})
	if got := inUse.Access().Secrets; !slices.Equal(got, []cloud.ObjectName{{Namespace: "other", Name: "s"}}) {
		t.Errorf("the Secrets are %v", got)
	}
	if got := inUse.Files(); !slices.Equal(got[1:], []string{"/pod/ca", "/pod/crt", "/pod/key"}) {
		t.Errorf("the files are %q", got)
	}

	// A Secret that is not listed asks for no trust, so no command may be able to send it.
	beside := loadNSX(t, text, cloud.Options{LeavesServices: true})
	away, _ := beside.Away(homeOf(t, nil, nil))
	if n := away.(loaded).NSX; len(beside.Access().Secrets) > 0 || n.Secret.Name != "" || n.KeyFile != "" {
		t.Errorf("beside upstream, the Secrets are %v and the settings %+v", beside.Access().Secrets, n)
	}
}

func TestTheUsersLoginForNSXComesFirst(t *testing.T) {
	const all = "secretName: s, secretNamespace: ns, vmcAccessToken: t, vmcAuthHost: csp.example/a, " + withFiles
	for want, users := range map[string]map[string]string{
		"the Secret ns/s":              {"NSXT_USERNAME": "me"},
		"a user and password":          {"NSXT_USERNAME": "me", nsxPasswordVariable: "p"},
		"the client certificate /mine": {nsxCertificateVariable: "/mine", nsxKeyVariable: "/key"},
		"the Secret ns/mine":           {"NSXT_SECRET_NAME": "mine", "NSXT_USERNAME": "me", nsxPasswordVariable: "p"},
	} {
		t.Run(want, func(t *testing.T) {
			home := homeOf(t, users, nil)
			away, login := loadNSX(t, vCenterAndRoutes+"nsxt: {host: nsx.example, "+all+"}", cloud.Options{Routes: true}).Away(home)
			if got := nsxCredentials(*away.(loaded).NSX); got != want || !strings.Contains(login.Credentials, want) {
				t.Errorf("it uses %s, and says %q", got, login.Credentials)
			}
		})
	}
}
