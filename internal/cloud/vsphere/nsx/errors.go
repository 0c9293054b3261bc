package nsx

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
)

const (
	peer = "NSX"

	reachFix = "Check host and caFile in the cloud config's section nsxt, and that the manager can reach NSX"
	loginFix = "Correct the login for NSX, or wait 15 minutes if the account is locked. " +
		"berth tries a new password at once, and the same one only minutes apart"
	configFix    = "Check the IDs and paths in the cloud config against NSX"
	throttleFix  = "berth slows down and retries"
	conflictFix  = "berth reads it again and retries"
	inUseFix     = "berth retries. If this lasts, remove what refers to it in NSX"
	quotaFix     = "Free some of what has run out in NSX, or add more"
	licenceFix   = "Give NSX a licence that covers this feature"
	protectedFix = "Another principal identity has made the object, and berth never overrides its protection. " +
		"Log in as that identity, or have it delete the object"
)

// NSX's error codes, most of which come with HTTP 400. VMware's own clients, vmware-nsxlib and
// nsx-operator, branch on many of them. A refusal with a code that is not here is Rejected.
const (
	// codeInternal is any fault of NSX's own. It is also its answer to a certificate that it does not know.
	codeInternal   = 99
	codeUnknownURI = 258
	codeProtected  = 289
	// codeBadCredentials comes with HTTP 403, as the code for a missing role does.
	codeBadCredentials = 403
	codeNoObject       = 500090
	codeLicence        = 505
)

var (
	// conflictCodes are a stale revision, an object that exists, one whose deletion is pending,
	// and a transaction that lost to another.
	conflictCodes = []errorCode{602, 603, 604, 606, 607, 610, 100148, 500045, 500071, 500087, 500127}
	inUseCodes    = []errorCode{500030}
	// quotaCodes are an IP pool or block with no free address. They are unconfirmed: NSX mostly
	// accepts such an allocation, and then fails to realise it.
	quotaCodes = []errorCode{5109, 520012, 520054}
)

// errorCode is a number, which some versions of NSX put in quotes.
type errorCode int64

// UnmarshalJSON implements json.Unmarshaler.
func (c *errorCode) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(bytes.Trim(data, `"`), (*int64)(c))
}

// apiError is the body of a refusal.
type apiError struct {
	Code    errorCode  `json:"error_code"`
	Message string     `json:"error_message"`
	Related []apiError `json:"related_errors"`
}

// has looks at the related errors too: the first often says no more than that there are some.
func (e apiError) has(codes ...errorCode) bool {
	return slices.Contains(codes, e.Code) || slices.ContainsFunc(e.Related, func(related apiError) bool { return related.has(codes...) })
}

func (e apiError) text() string {
	words := []string{e.Message}
	for _, related := range e.Related {
		words = append(words, related.text())
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

// refusal is a reply that is no success. Its Code is zero unless the reply is NSX's own.
type refusal struct {
	status int
	header http.Header
	apiError
	// words are its text, without secrets.
	words string
	// hadCertificate is true if the request had no other login than a client certificate.
	hadCertificate bool
	method         string
}

func (r *refusal) Error() string { return http.StatusText(r.status) }

// isBareDenial reports whether the reply is a 403 that is not in NSX's words, as a proxy's is not.
func (r *refusal) isBareDenial() bool { return r.status == http.StatusForbidden && r.Code == 0 }

func (r *refusal) mayBeOfCertificate() bool { return r.Code == codeInternal && r.hadCertificate }

// replyOf implements call.API's Reply.
func replyOf(err error) (int, http.Header) {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status, r.header
	}
	return 0, nil
}

// saysNotFound reports whether NSX itself has said that an object is not there. A proxy's 404
// says nothing of the object, and nor does one for an API that this NSX lacks.
func saysNotFound(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.status == http.StatusNotFound && r.Code != 0 && r.Code != codeUnknownURI
}

// notFound marks that answer where it is definite, which it is not for a write or a list's later page.
type notFound struct{ error }

func (e notFound) Unwrap() error { return e.error }

// IsNotFound reports whether NSX has answered a List or a Get by saying that there is no such object.
func IsNotFound(err error) bool { return call.Is[notFound](err) }

// classify implements call.API's Classify.
func classify(request call.Request, err error) *cloud.Error {
	if request.Service == vmcService {
		return classifyVMC(err)
	}
	r, isRefusal := errors.AsType[*refusal](err)
	switch {
	case isRefusal:
		failure, cause, fix := r.explain(request)
		return call.Fail(failure, call.Printable(cause), fix, err)
	case errors.Is(err, errShort):
		return call.Fail(cloud.Unreachable, "NSX sent fewer objects than it counted for "+request.Name, "berth retries", err)
	}
	return call.NoAnswer(peer, reachFix, err)
}

func (r *refusal) explain(request call.Request) (failure cloud.Failure, cause, fix string) {
	refused := fmt.Sprintf("NSX refused %s with error %d: %s", request.Name, r.Code, r.words)
	isDeletedSinceRead := r.method == http.MethodPut && r.Code == codeNoObject
	switch {
	case r.status == http.StatusUnauthorized, r.Code == codeBadCredentials:
		return cloud.Unauthenticated, "NSX refused the manager's credentials", loginFix
	case r.isBareDenial():
		// This may be a wrong password too, and to take it for less could lock the account.
		return cloud.Unauthenticated, "NSX, or a proxy before it, answered with HTTP 403", loginFix
	case r.mayBeOfCertificate():
		return cloud.Unreachable, "NSX answered with error 99: it has an internal fault, or does not trust the client certificate",
			"berth retries. If this lasts, check that the certificate is a principal identity's, and then the NSX manager's services"
	case r.status == http.StatusTooManyRequests:
		return cloud.Throttled, "NSX is limiting the rate of requests", throttleFix
	case r.status == http.StatusConflict, r.status == http.StatusPreconditionFailed, isDeletedSinceRead:
		return cloud.Conflict, "someone else has changed " + request.Resource + " in NSX", conflictFix
	case r.Code == 0:
		return cloud.Unreachable, fmt.Sprintf("NSX, or a proxy before it, answered with HTTP %d", r.status), reachFix
	case r.has(codeProtected):
		return cloud.Rejected, refused, protectedFix
	case r.has(codeLicence):
		return cloud.Forbidden, refused, licenceFix
	case r.status == http.StatusForbidden:
		return cloud.Forbidden, "NSX denied the manager's user " + request.Name, "Give the user a role in NSX with " + request.Permission
	case r.has(inUseCodes...):
		return cloud.InUse, refused, inUseFix
	case r.has(quotaCodes...):
		return cloud.Quota, refused, quotaFix
	case r.has(conflictCodes...):
		return cloud.Conflict, refused, conflictFix
	case r.status >= http.StatusInternalServerError:
		return cloud.Unreachable, fmt.Sprintf("NSX answered with HTTP %d and error %d", r.status, r.Code),
			"berth retries. If this lasts, check the NSX manager's services"
	}
	return cloud.Rejected, refused, cmp.Or(request.Fix, configFix)
}
