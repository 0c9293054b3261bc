package nsx

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
	"berth.internal/berth/internal/cloud/vsphere/config"
)

const (
	poolsPath = "/infra/lb-pools"
	poolPath  = poolsPath + "/a"
	password  = "not-for-printing"
)

// serve starts a manager with replies that the simulator never gives, and returns the settings for it.
func serve(t *testing.T, handler http.HandlerFunc) (*config.NSX, *httptest.Server) {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	return &config.NSX{Host: server.Listener.Addr().String(), Insecure: true, User: "berth", Password: password}, server
}

func open(t *testing.T, settings *config.NSX, env cloud.Env) *Client {
	t.Helper()
	c, err := Open(settings, env)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func clientOf(t *testing.T, handler http.HandlerFunc) *Client {
	settings, _ := serve(t, handler)
	return open(t, settings, cloud.Env{})
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func withCode(code int) string {
	return fmt.Sprintf(`{"error_code": %d, "error_message": "No."}`, code)
}

func TestErrorClasses(t *testing.T) {
	const related = `{"error_code": 500060, "error_message": "See below.", "related_errors": [{"error_code": 520054, "error_message": "None\n\u001b left."}]}`
	for name, c := range map[string]struct {
		status   int
		body     string
		want     cloud.Failure
		mentions string
	}{
		"a wrong password":      {403, withCode(403), cloud.Unauthenticated, "credentials"},
		"a 403 with no code":    {403, "<html>Bad credentials</html>", cloud.Unauthenticated, "proxy"},
		"a missing role":        {403, withCode(401), cloud.Forbidden, "role"},
		"a missing licence":     {403, withCode(505), cloud.Forbidden, "licence"},
		"a stale revision":      {412, withCode(604), cloud.Conflict, poolPath},
		"a concurrent write":    {409, "", cloud.Conflict, poolPath},
		"a missing revision":    {400, withCode(500127), cloud.Conflict, "500127"},
		"an object that went":   {404, withCode(500090), cloud.Conflict, poolPath},
		"a code in quotes":      {400, `{"error_code": "500030"}`, cloud.InUse, "500030"},
		"a related error":       {400, related, cloud.Quota, "See below. None left."},
		"another's object":      {400, withCode(289), cloud.Rejected, "principal identity"},
		"a secret in the reply": {400, `{"error_code": 1, "error_message": "Sent ` + password + `."}`, cloud.Rejected, "Sent ..."},
		"the rate":              {429, withCode(102), cloud.Throttled, "rate"},
		"an internal error":     {500, withCode(99), cloud.Unreachable, "HTTP 500"},
		"a proxy's error":       {502, "<html>", cloud.Unreachable, "HTTP 502"},
		"a proxy's login page":  {200, "<html>", cloud.Unreachable, "cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			err := clientOf(t, answer(c.status, c.body)).Put(t.Context(), Pools, poolPath, struct{}{}, nil)
			e := cloud.AsError(err)
			if err == nil || IsNotFound(err) || e.Failure != c.want || e.Fix == "" || !strings.Contains(e.Cause+e.Fix, c.mentions) {
				t.Errorf("got %s %+v", e.Failure, e.Problem)
			}
		})
	}
}

func TestOnlyNSXSaysThatAnObjectIsGone(t *testing.T) {
	for body, want := range map[string]bool{
		withCode(500090): true, withCode(600): true, withCode(258): false, "<html>": false, `{"message": "no route"}`: false, "": false,
	} {
		c := clientOf(t, answer(http.StatusNotFound, body))
		getErr := c.Get(t.Context(), Pools, poolPath, &Object{})
		_, listErr := List[Object](t.Context(), c, Pools, poolsPath, 0)
		deleteErr := c.Delete(t.Context(), Pools, poolPath)
		if !call.Is[*cloud.Error](getErr) || IsNotFound(getErr) != want || IsNotFound(listErr) != want || (deleteErr == nil) != want {
			t.Errorf("%q gives %v, %v and %v", body, getErr, listErr, deleteErr)
		}
	}
}

func TestPathsStayPaths(t *testing.T) {
	var sent atomic.Value
	c := clientOf(t, func(_ http.ResponseWriter, r *http.Request) { sent.Store(r.RequestURI) })
	for path, want := range map[string]string{
		poolsPath + "/a b?c#d;e%2F": apiRoot + poolsPath + "/a%20b%3Fc%23d%3Be%252F",
		poolsPath + "/fd00::_64":    apiRoot + poolsPath + "/fd00::_64",
		poolsPath + "/":             "", poolsPath + "/..": "", "/infra//a": "", "@other/a": "", "": "",
	} {
		sent.Store("")
		err := c.Delete(t.Context(), Pools, path)
		if sent.Load() != want || (err == nil) != (want != "") {
			t.Errorf("%q is sent as %q: %v", path, sent.Load(), err)
		}
	}
}

func TestAListIsWholeOrAnError(t *testing.T) {
	const a, b = `{"path": "/a"}`, `{"path": "/b"}`
	const first = `{"results": [` + a + `], "result_count": 2, "cursor": "next"}`
	for name, c := range map[string]struct {
		// pages are the replies in turn. The last is repeated, and an empty one is NSX's 404.
		pages []string
		// want is the number of items, or -1 for an error.
		want int
	}{
		"empty":                    {[]string{`{"results": [], "result_count": 0}`}, 0},
		"more than the count":      {[]string{`{"results": [` + a + `], "result_count": 1, "cursor": "c"}`, `{"results": [` + b + `]}`}, 2},
		"an empty page halfway":    {[]string{first, `{"results": [], "cursor": "c"}`, `{"results": [` + b + `]}`}, 2},
		"an object on two pages":   {[]string{first, `{"results": [` + a + `,` + b + `]}`}, 2},
		"a cursor that stays":      {[]string{first, `{"results": [` + b + `], "cursor": "c"}`, `{"results": [], "cursor": "c"}`}, 2},
		"a deletion between pages": {[]string{first, `{"results": []}`, `{"results": [` + b + `], "result_count": 1}`}, 1},
		"short":                    {[]string{`{"results": [` + a + `], "result_count": 2}`}, -1},
		"short each time":          {[]string{first, `{"results": []}`, first, `{"results": []}`, first, `{"results": []}`}, -1},
		"cursors in a ring":        {[]string{first}, -1},
		"gone halfway":             {[]string{first, ""}, -1},
		"another object":           {[]string{`{}`}, -1},
		"null":                     {[]string{`null`}, -1},
		"no body":                  {[]string{` `}, -1},
		"cut off":                  {[]string{`{"results": [`}, -1},
	} {
		t.Run(name, func(t *testing.T) {
			var served atomic.Int32
			client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
				if page := c.pages[min(int(served.Add(1)), len(c.pages))-1]; page != "" {
					answer(http.StatusOK, page)(w, r)
				} else {
					answer(http.StatusNotFound, withCode(500090))(w, r)
				}
			})
			items, err := List[struct{ Object }](t.Context(), client, Pools, poolsPath, 0)
			if len(items) != max(c.want, 0) || (err != nil) != (c.want < 0) || IsNotFound(err) {
				t.Errorf("got %v, %v", items, err)
			}
		})
	}
}

func TestAReplyIsBounded(t *testing.T) {
	if readObject(strings.NewReader(`{}`), 2, nil) != nil || readObject(strings.NewReader(`{} `), 2, nil) == nil {
		t.Error("the limit is not kept to the byte")
	}
}

func TestRealization(t *testing.T) {
	const realized = `{"state": "REALIZED", "intent_paths": ["` + poolPath + `"], "extended_attributes": [{"key": "k", "values": ["v"]}, {"key": "none"}]}`
	const failed = `{"state": "ERROR", "alarms": [{"message": "No\nedge."}, {"error_details": {"error_message": "Full."}}]}`
	const noEntity = "NSX shows no realised entity for it"
	for entities, want := range map[string]Realization{
		"":       {State: Unrealized, Doubt: noEntity},
		realized: {State: Realized, Attributes: map[string]string{"k": "v"}},
		`{"state": "REALIZED"}, {"state": "UNAVAILABLE"}`:   {State: Unrealized, Doubt: `NSX gives its state as "UNAVAILABLE"`},
		`{"state": "UNREALIZED"}, {"state": "UNAVAILABLE"}`: {State: Unrealized},
		`{"state": "REALIZED"}, ` + failed:                  {State: Failed, Detail: "Full. No edge."},
		`{"state": "REALIZED", "intent_paths": ["/other"]}`: {State: Unrealized, Doubt: noEntity},
	} {
		c := clientOf(t, answer(http.StatusOK, `{"results": [`+entities+`]}`))
		got, err := c.AwaitRealization(t.Context(), poolPath, time.Millisecond)
		if want.Attributes == nil {
			want.Attributes = map[string]string{}
		}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", entities, err, diff)
		}
	}
}
