package nsxsim

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/util/keyutil"

	"berth.internal/berth/internal/lab/sim"
)

// The ways to log in to a new manager, beside ClientCertificate.
const (
	// User logs in with the scheme Basic, and RemoteUser, of vIDM, with Remote. Both have Password.
	User       = "berth"
	RemoteUser = "berth@corp.example.com"
	Password   = "simulated-nsx-password"

	// RefreshToken buys an access token at TokenPath, as from VMware Cloud's login service.
	RefreshToken = "simulated-refresh-token"
	TokenPath    = "/csp/gateway/am/api/auth/api-tokens/authorize"
)

const (
	// otherUser is who the controls write as.
	otherUser = "admin"
	// tokenLifetime is assumed.
	tokenLifetime = 30 * time.Minute
)

// logins holds the credentials. NSX locks an account after a few wrong passwords; this does not.
type logins struct {
	certificate tls.Certificate
	keyPEM      []byte

	mu       sync.Mutex
	password string
	// expiry holds the end of each access token.
	expiry map[string]time.Time
}

func newLogins() (*logins, error) {
	certificate, err := sim.SelfSigned("berth-principal")
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(certificate.PrivateKey)
	return &logins{certificate: certificate, keyPEM: keyPEM, password: Password, expiry: map[string]time.Time{}}, err
}

// ClientCertificate returns the certificate and the key of the manager's one principal identity.
func (m *Manager) ClientCertificate() (certPEM, keyPEM []byte) {
	return sim.CertificatePEM(m.logins.certificate), m.logins.keyPEM
}

// VMCAuthHost is the value of vmcAuthHost that goes with RefreshToken. It has the manager's certificate.
func (m *Manager) VMCAuthHost() string { return m.address + TokenPath }

// SetPassword changes the password of both users.
func (m *Manager) SetPassword(password string) {
	m.logins.mu.Lock()
	defer m.logins.mu.Unlock()
	m.logins.password = password
}

// ExpireTokens ends every access token that has been given out.
func (m *Manager) ExpireTokens() {
	m.logins.mu.Lock()
	defer m.logins.mu.Unlock()
	clear(m.logins.expiry)
}

// identify returns who sent a request. The replies to a wrong password and to an unknown
// certificate are reported (vmware-nsxlib). That to a dead token is assumed.
func (l *logins) identify(r *http.Request) (string, *refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if presented := r.TLS.PeerCertificates; len(presented) > 0 {
		if !presented[0].Equal(l.certificate.Leaf) {
			return "", refuse(http.StatusInternalServerError, codeUntrustedCertificate, "The client certificate is not trusted.")
		}
		return l.certificate.Leaf.Subject.CommonName, nil
	}
	scheme, credentials, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// The vendor's SDK sends a token in a header of its own.
	if token := r.Header.Get("csp-auth-token"); token != "" || scheme == "Bearer" {
		if time.Now().After(l.expiry[cmp.Or(token, credentials)]) {
			return "", refuse(http.StatusUnauthorized, codeUnknown, "The access token is invalid or has expired.")
		}
		return RemoteUser, nil
	}
	user := map[string]string{"Basic": User, "Remote": RemoteUser}[scheme]
	if user == "" || credentials != base64.StdEncoding.EncodeToString([]byte(user+":"+l.password)) {
		return "", badCredentials()
	}
	return user, nil
}

// badCredentials has the status of a missing permission. Only the code tells the two apart.
func badCredentials() *refusal {
	return refuse(http.StatusForbidden, codeBadCredentials, "The credentials were incorrect or the account specified has been locked.")
}

// serveToken stands for VMware Cloud's login service. The form is what upstream sends, and the
// refusals are assumed.
func (m *Manager) serveToken(w http.ResponseWriter, r *http.Request, body []byte) {
	fault := m.faults.Enter(r.Context(), sim.Call{Op: "api-tokens.authorize", Auth: true})
	form, err := url.ParseQuery(string(body))
	isForm := err == nil && r.Method == http.MethodPost && strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded")
	status := map[sim.Fault]int{
		sim.ServerError: http.StatusServiceUnavailable, sim.Throttle: http.StatusTooManyRequests, sim.Forbid: http.StatusForbidden,
	}[fault]
	switch {
	case status != 0:
		writeJSON(w, status, object{"statusCode": status, "message": http.StatusText(status)}, fault)
	case fault == sim.Deny || !isForm || form.Get("refresh_token") != RefreshToken:
		writeJSON(w, http.StatusBadRequest, object{"statusCode": http.StatusBadRequest, "message": "invalid_grant: Invalid refresh token"}, fault)
	default:
		writeJSON(w, http.StatusOK, object{
			"access_token": m.logins.issueToken(), "token_type": "bearer", "expires_in": tokenLifetime.Seconds(), "refresh_token": RefreshToken,
		}, fault)
	}
}

func (l *logins) issueToken() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	token := "simulated-access-token-" + rand.Text()
	l.expiry[token] = time.Now().Add(tokenLifetime)
	return token
}
