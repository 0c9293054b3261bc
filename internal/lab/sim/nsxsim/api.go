package nsxsim

import (
	"encoding/json"
	"io"
	"net/http"
	"path"
	"strings"

	"berth.internal/berth/internal/lab/sim"
)

const (
	apiRoot    = "/policy/api/v1"
	maxRequest = 16 << 20
)

// The endpoints that are no collection.
const (
	entitiesPath    = "/infra/realized-state/realized-entities"
	searchPath      = "/search/query"
	poolStatusPath  = services + "/*/lb-pools/*/detailed-status"
	permissionsPath = "/aaa/effective-permissions"
)

// request is a call to the Policy API.
type request struct {
	*http.Request
	body []byte
	// path is the URL's, without apiRoot.
	path string
	// endpoint is a kind's collection or one of the other endpoints, or empty for an unknown URL.
	endpoint string
	// kind is that of the objects that the call is about, if it is about any.
	kind   *kind
	isList bool
	call   sim.Call
	user   string
}

func (m *Manager) serve(w http.ResponseWriter, r *http.Request) {
	// Until the body is read, net/http does not notice that the caller has given up.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		http.Error(w, "unreadable request", http.StatusBadRequest)
		return
	}
	if r.URL.Path == TokenPath {
		m.serveToken(w, r, body)
		return
	}
	q := parseRequest(r, body)
	inFlight, leave := m.limits.enter()
	defer leave()
	fault := m.faults.Enter(r.Context(), q.call)
	if refused := m.admit(q, fault, inFlight); refused != nil {
		writeJSON(w, refused.status, refused.body(), sim.None)
		return
	}
	if q.call.Write && q.call.Route {
		m.RouteWriteArrived()
	}
	reply, refused := m.answer(q, fault)
	if refused != nil {
		writeJSON(w, refused.status, refused.body(), fault)
		return
	}
	if q.call.Write && q.call.Balancer {
		m.balancerWritten(q.call)
	}
	writeJSON(w, http.StatusOK, reply, fault)
}

func parseRequest(r *http.Request, body []byte) *request {
	at, isPolicy := strings.CutPrefix(r.URL.Path, apiRoot)
	q := &request{Request: r, body: body, path: at}
	verb := strings.ToLower(r.Method)
	switch {
	case !isPolicy || strings.Contains(strings.ToUpper(r.URL.EscapedPath()), "%2F"):
		// An escaped slash does not part two segments, and no ID may have one.
	case at == entitiesPath:
		q.endpoint = entitiesPath
		q.kind = kindAt(r.URL.Query().Get("intent_path"))
		verb = "list"
	case at == searchPath:
		q.endpoint = searchPath
		q.kind = kindIn(routes)
		verb = "list"
	case at == permissionsPath:
		q.endpoint = permissionsPath
	case matches(poolStatusPath, at):
		q.endpoint = poolStatusPath
		q.kind = kindIn(pools)
	case kindIn(at) != nil:
		q.kind = kindIn(at)
		q.endpoint = q.kind.collection
		q.isList = true
		verb = "list"
	case kindAt(at) != nil:
		q.kind = kindAt(at)
		q.endpoint = q.kind.collection
	}
	q.call = sim.Call{
		Op:        path.Base(q.endpoint) + "." + verb,
		Write:     r.Method != http.MethodGet,
		LaterPage: r.URL.Query().Get("cursor") != "",
		Route:     q.kind != nil && q.kind.isForRoutes(),
		Balancer:  q.kind != nil && !q.kind.isForRoutes(),
	}
	if q.endpoint == "" {
		q.call.Op = r.Method + " " + r.URL.Path
	}
	return q
}

// admit finds out who calls, and refuses what never reaches the store.
func (m *Manager) admit(q *request, fault sim.Fault, inFlight int) *refusal {
	switch fault {
	case sim.ServerError:
		return refuse(http.StatusServiceUnavailable, codeUnavailable, "Some appliance components are not functioning properly.")
	case sim.Deny:
		return badCredentials()
	case sim.Forbid:
		return noPermission()
	case sim.Throttle:
		return rateExceeded(User)
	}
	var refused *refusal
	if q.user, refused = m.logins.identify(q.Request); refused != nil {
		return refused
	}
	if refused := m.limits.refusal(q.user, inFlight); refused != nil {
		return refused
	}
	switch {
	case q.endpoint == "":
		return refuse(http.StatusNotFound, codeNoURI, "The requested URI: %s could not be found.", q.URL.Path)
	case !q.hasKnownMethod():
		return refuse(http.StatusMethodNotAllowed, codeUnknown, "Method is not allowed")
	}
	return m.authorize(q)
}

func (q *request) hasKnownMethod() bool {
	switch q.Method {
	case http.MethodGet:
		return true
	case http.MethodPut, http.MethodPatch, http.MethodDelete:
		k := kindIn(q.endpoint)
		return k != nil && k.fields != nil && !q.isList
	}
	return false
}

// answer returns the reply's body, which is nil for a PATCH and a DELETE.
func (m *Manager) answer(q *request, fault sim.Fault) (object, *refusal) {
	var network network
	if q.endpoint == poolStatusPath {
		network = m.network()
	}
	defer m.lock()()
	s := m.store
	if fault == sim.WrongAccount {
		s = newStore(true)
	}
	query := q.URL.Query()
	switch {
	case q.endpoint == entitiesPath:
		return s.entities(query.Get("intent_path"))
	case q.endpoint == permissionsPath:
		return m.role.effective(query)
	case q.endpoint == poolStatusPath:
		return s.poolStatus(q.path, network)
	case q.endpoint == searchPath || q.isList:
		all, refused := s.find(q)
		if refused != nil {
			return nil, refused
		}
		return m.page(all, query)
	case q.Method == http.MethodDelete:
		if refused := s.checkAccess(q); refused != nil {
			return nil, refused
		}
		return nil, s.remove(q.path)
	case q.call.Write:
		return s.write(q)
	case s.resources[q.path] == nil:
		return nil, notFound(q.path)
	}
	return s.show(s.resources[q.path]), nil
}

func (s *store) find(q *request) ([]object, *refusal) {
	if q.isList {
		return s.list(q.path)
	}
	return s.search(q.URL.Query().Get("query"))
}

func writeJSON(w http.ResponseWriter, status int, body object, fault sim.Fault) {
	if body == nil && fault != sim.Malformed {
		w.WriteHeader(status)
		return
	}
	data, err := json.Marshal(body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	if fault == sim.Malformed {
		status = http.StatusOK
		data = data[:len(data)/2]
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(data)
}
