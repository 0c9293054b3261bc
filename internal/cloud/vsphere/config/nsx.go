package config

import (
	"cmp"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	"berth.internal/berth/internal/conf"
)

const (
	nsxHostKey            = "host"
	nsxTokenKey           = "vmcAccessToken|vmc-access-token"
	nsxAuthHostKey        = "vmcAuthHost|vmc-auth-host"
	nsxCertificateKey     = "clientAuthCertFile|client-auth-cert-file"
	nsxKeyKey             = "clientAuthKeyFile|client-auth-key-file"
	nsxSecretNameKey      = "secretName|secret-name"
	nsxSecretNamespaceKey = "secretNamespace|secret-namespace"
)

// prefixForm is the path that may follow a host. VMware Cloud has one in both of its addresses.
var prefixForm = regexp.MustCompile(`^(/[\w~-][\w.~-]*)*$`)

// NSX says how to reach the NSX manager, and how to log in.
type NSX struct {
	// Host is what follows https:// in the manager's address: a host, and perhaps a port and a path.
	Host     string
	Insecure bool
	CAFile   string

	User, Password string
	// Secret holds a user and a password, which come before any other login.
	Secret SecretName
	// RemoteAuth is true if the user is one of vIDM's.
	RemoteAuth bool
	// VMCToken is the refresh token that VMCAuthHost trades for access tokens. That has Host's form.
	VMCToken, VMCAuthHost string
	// CertificateFile and KeyFile hold a client certificate. Either both are set, or neither.
	CertificateFile, KeyFile string

	// CA, Certificate and Key, when set, are the contents of those files, which are not on this machine.
	CA, Certificate, Key []byte
	// Idle is true if no controller that runs needs NSX, so that its files need not be there.
	Idle bool
}

// readNSX reads the section nsxt, and the variables that override it.
func readNSX(file *conf.File) *NSX {
	s := file.Root().Section("nsxt")
	n := &NSX{
		Host:            cmp.Or(os.Getenv("NSXT_MANAGER_HOST"), s.String(nsxHostKey)),
		User:            cmp.Or(os.Getenv("NSXT_USERNAME"), s.Secret("user")),
		Password:        cmp.Or(os.Getenv("NSXT_PASSWORD"), s.Secret("password")),
		Insecure:        readNSXInsecure(file, s),
		CAFile:          cmp.Or(os.Getenv("NSXT_CA_FILE"), s.String("caFile|ca-file")),
		RemoteAuth:      s.Bool("remoteAuth|remote-auth"),
		VMCToken:        strings.TrimSpace(s.Secret(nsxTokenKey)),
		VMCAuthHost:     s.String(nsxAuthHostKey),
		CertificateFile: cmp.Or(os.Getenv("NSXT_CLIENT_AUTH_CERT_FILE"), s.String(nsxCertificateKey)),
		KeyFile:         cmp.Or(os.Getenv("NSXT_CLIENT_AUTH_KEY_FILE"), s.String(nsxKeyKey)),
		Secret: SecretName{
			Namespace: cmp.Or(os.Getenv("NSXT_SECRET_NAMESPACE"), s.String(nsxSecretNamespaceKey)),
			Name:      cmp.Or(os.Getenv("NSXT_SECRET_NAME"), s.String(nsxSecretNameKey)),
		},
	}
	n.Host = strings.TrimSuffix(n.Host, "/")
	n.checkHosts(file, s)
	n.checkLogin(s)

	// Beside a whole login, half of another has no effect.
	n.Secret = newSecretName(n.Secret.Namespace, n.Secret.Name)
	if n.CertificateFile == "" {
		n.KeyFile = ""
	}
	return n
}

func readNSXInsecure(file *conf.File, s *conf.Section) bool {
	const variable = "NSXT_ALLOW_UNVERIFIED_SSL"
	inFile := s.Bool("insecureFlag|insecure-flag")
	text := os.Getenv(variable)
	if text == "" {
		return inFile
	}
	insecure, err := strconv.ParseBool(text)
	if err != nil {
		file.Errorf("the variable %s is %q; it must be true or false", variable, text)
	}
	return insecure
}

// checkHosts repeats no value, because a URL can hold a password.
func (n *NSX) checkHosts(file *conf.File, s *conf.Section) {
	const form = "must be a host name or an IP address, as in nsx.example.com or [2001:db8::1]:443, with no https://"
	switch {
	case n.Host == "":
		s.Errorf(nsxHostKey, "is required for routes and load balancers; set it to the NSX manager's name or address")
	case isAddress(n.Host):
	case os.Getenv("NSXT_MANAGER_HOST") != "":
		file.Errorf("the variable NSXT_MANAGER_HOST %s", form)
	default:
		s.Errorf(nsxHostKey, "%s", form)
	}

	switch {
	case n.VMCToken == "":
	case n.VMCAuthHost == "":
		s.Errorf(nsxAuthHostKey, "is required with %s; set it to the host and path that issue access tokens", s.Setting(nsxTokenKey))
	case !isAddress(strings.TrimSuffix(n.VMCAuthHost, "/")):
		s.Errorf(nsxAuthHostKey, "must be a host and a path, as in csp.example.com/authorize, with no https:// and no query")
	}
}

// isAddress reports whether text is a host with an optional port and path, and nothing else.
func isAddress(text string) bool {
	address, err := url.Parse("https://" + text)
	if err != nil || address.Host+address.Path != text || !prefixForm.MatchString(address.Path) {
		return false
	}
	port, err := strconv.ParseUint(cmp.Or(address.Port(), "443"), 10, 16)
	if err != nil || port == 0 {
		return false
	}
	isIPv6 := strings.Contains(address.Hostname(), ":")
	return isHost(address.Hostname()) && isIPv6 == strings.HasPrefix(text, "[")
}

// checkLogin judges the first login of which any part is set, in upstream's order.
func (n *NSX) checkLogin(s *conf.Section) {
	require := func(key, value, other string) {
		if value == "" {
			s.Errorf(key, "is required with %s; set both or neither", s.Setting(other))
		}
	}
	if n.CertificateFile != "" {
		require(nsxKeyKey, n.KeyFile, nsxCertificateKey)
	}
	switch {
	case n.VMCToken != "":
	case n.User != "":
		require("password", n.Password, "user")
	case n.CertificateFile != "", n.KeyFile != "":
		require(nsxCertificateKey, n.CertificateFile, nsxKeyKey)
	case n.Secret != SecretName{}:
		require(nsxSecretNameKey, n.Secret.Name, nsxSecretNamespaceKey)
		require(nsxSecretNamespaceKey, n.Secret.Namespace, nsxSecretNameKey)
	default:
		s.Errorf("user", "is missing, and there is no other login; set user and password, %s and %s, %s and %s, or %s and %s",
			s.Setting(nsxSecretNameKey), s.Setting(nsxSecretNamespaceKey),
			s.Setting(nsxCertificateKey), s.Setting(nsxKeyKey), s.Setting(nsxTokenKey), s.Setting(nsxAuthHostKey))
	}
}
