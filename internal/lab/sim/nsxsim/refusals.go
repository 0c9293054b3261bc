package nsxsim

import (
	"fmt"
	"net/http"
	"strings"
)

// Error codes that are reported: by VMware's own client vmware-nsxlib, which branches on most of
// them, or in the issues of terraform-provider-nsxt.
const (
	codeUntrustedCertificate = 99
	codeRate                 = 102
	codeBadCredentials       = 403
	codeInvalidPath          = 500012
	codeInUse                = 500030
	codePendingDelete        = 500045
	codeNoObject             = 500090
	codeExists               = 500127
)

// Error codes that are assumed.
const (
	codeUnavailable   = 101
	codeInvalidField  = 255
	codeNoURI         = 258
	codeProtected     = 289
	codeNoPermission  = 401
	codeStaleRevision = 604
	codeInRelated     = 500060
	// codeUnknown is made up. It stands where NSX's code is not known, so no client may rely on it.
	codeUnknown = 599999
)

// refusal is an error as the API reports it.
type refusal struct {
	status, code int
	message      string
	related      *refusal
}

func refuse(status, code int, format string, args ...any) *refusal {
	return &refusal{status: status, code: code, message: fmt.Sprintf(format, args...)}
}

// invalid refuses a field. As in NSX, only the related error says what is wrong.
func invalid(format string, args ...any) *refusal {
	e := refuse(http.StatusBadRequest, codeInvalidField, "Field level validation errors.")
	e.related = refuse(http.StatusBadRequest, codeInvalidField, format, args...)
	return e
}

// rejected refuses a request that is well formed, and does not go with what is stored.
func rejected(format string, args ...any) *refusal {
	e := refuse(http.StatusBadRequest, codeInRelated, "Found errors in the request. Please refer to the related errors for details.")
	e.related = refuse(http.StatusBadRequest, codeUnknown, format, args...)
	return e
}

func notFound(path string) *refusal {
	return refuse(http.StatusNotFound, codeNoObject, "Policy object path=[%s] does not exist.", path)
}

func invalidPath(path string) *refusal {
	return refuse(http.StatusBadRequest, codeInvalidPath, "The path=[%s] is invalid", path)
}

func (e *refusal) body() object {
	// Codes from 500000 up are the policy module's.
	module := "common-services"
	if e.code >= 500000 {
		module = "Policy"
	}
	status := strings.ToUpper(strings.ReplaceAll(http.StatusText(e.status), " ", "_"))
	body := object{"httpStatus": status, "error_code": e.code, "module_name": module, "error_message": e.message}
	if e.related != nil {
		body["related_errors"] = []object{e.related.body()}
	}
	return body
}

// asError returns a refusal, which may be nil, to a test.
func (e *refusal) asError() error {
	switch {
	case e == nil:
		return nil
	case e.related != nil:
		return e.related.asError()
	}
	return fmt.Errorf("NSX refuses with code %d: %s", e.code, e.message)
}
