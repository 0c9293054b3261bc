package nsx

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
	"berth.internal/berth/internal/cloud/vsphere/config"
)

// failuresThatLock is NSX's default, for 15 minutes.
const failuresThatLock = 5

var secretName = config.SecretName{Namespace: "ns", Name: "nsx"}

func TestABurstDoesNotLockTheAccount(t *testing.T) {
	var accepted, inSecret atomic.Value
	var failures atomic.Int32
	settings, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, sent, _ := r.BasicAuth(); sent != accepted.Load() {
			failures.Add(1)
			// A refusal is slow, so that all requests which may overlap it do.
			time.Sleep(100 * time.Millisecond)
			answer(http.StatusForbidden, withCode(403))(w, r)
		}
	})
	settings.Secret = secretName
	c := open(t, settings, cloud.Env{Secret: func(context.Context, string, string) (map[string][]byte, error) {
		return map[string][]byte{"username": []byte("berth"), "password": []byte(inSecret.Load().(string))}, nil
	}})

	for _, step := range []struct {
		about, accepted, inSecret string
		mostFailures              int32
	}{
		{"mistyped", "first", "wrong", 1},
		{"mistyped, and paused", "first", "wrong", 0},
		{"corrected", "first", "first", 0},
		{"changed in NSX", "second", "first", failuresThatLock - 1},
		{"changed in NSX, and paused", "second", "first", 0},
		{"changed in the Secret too", "second", "second", 0},
	} {
		accepted.Store(step.accepted)
		inSecret.Store(step.inSecret)
		failures.Store(0)
		var burst sync.WaitGroup
		for range 12 {
			burst.Go(func() {
				err := c.Delete(t.Context(), Pools, poolPath)
				if isRight := step.accepted == step.inSecret; isRight != (err == nil) || !isRight && !call.Failed(err, cloud.Unauthenticated) {
					t.Errorf("%s: %v", step.about, err)
				}
			})
		}
		burst.Wait()
		if failures.Load() > step.mostFailures {
			t.Errorf("%s: %d logins have failed", step.about, failures.Load())
		}
	}
}

func TestRetriesDoNotLockTheAccount(t *testing.T) {
	keys := credentials{user: "berth", password: "old"}
	refused := call.Fail(cloud.Unauthenticated, "refused", "", &refusal{})
	for together := 1; together <= passwordWidth; together++ {
		synctest.Test(t, func(t *testing.T) {
			var k keyring
			var failures []time.Time
			fail := func() {
				failures = append(failures, time.Now())
				_ = k.record(keys, refused)
			}
			for range together {
				fail()
			}
			// This one was let in just before the password changed.
			_ = k.record(keys, nil)
			for len(failures) < 2*failuresThatLock {
				if k.paused(keys) == nil {
					fail()
				}
				time.Sleep(10 * time.Second)
			}
			for i, last := range failures[failuresThatLock-1:] {
				if took := last.Sub(failures[i]); took <= 15*time.Minute {
					t.Errorf("after %d refusals at once, five fall within %v", together, took)
				}
			}
		})
	}
}

func TestABurstThatLocksNoAccountIsOneRefusal(t *testing.T) {
	for name, c := range map[string]struct {
		keys  credentials
		reply *refusal
	}{
		"a token":       {credentials{refreshToken: "t"}, &refusal{status: http.StatusBadRequest}},
		"a proxy's 403": {credentials{user: "u", password: "p"}, &refusal{status: http.StatusForbidden}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var k keyring
			for _, want := range []time.Duration{2 * time.Minute, 4 * time.Minute} {
				for range passwordWidth {
					_ = k.record(c.keys, call.Fail(cloud.Unauthenticated, "refused", "", c.reply))
				}
				began := time.Now()
				for k.paused(c.keys) != nil {
					time.Sleep(time.Minute)
				}
				if got := time.Since(began); got != want {
					t.Errorf("%s: a pause of %v, want %v", name, got, want)
				}
			}
		})
	}
}

func TestTheSecretIsKeptForAFewSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads int
		k := keyring{config: &config.NSX{Secret: secretName}, readSecret: func(context.Context, string, string) (map[string][]byte, error) {
			reads++
			return map[string][]byte{"username": []byte("u"), "password": []byte("p")}, nil
		}}
		for range 10 {
			if _, err := k.current(t.Context()); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Second)
		}
		if reads != 2 {
			t.Errorf("ten seconds cost %d reads", reads)
		}
	})
}

func TestWhichLoginIsUsed(t *testing.T) {
	all := config.NSX{User: "u", Password: "p", VMCToken: "token", CertificateFile: "crt", Secret: secretName}
	var data map[string][]byte
	k := keyring{config: &all, readSecret: func(context.Context, string, string) (map[string][]byte, error) {
		if data == nil {
			return nil, errors.New("not found")
		}
		return data, nil
	}}
	want := func(about string, want credentials) {
		t.Helper()
		if got, err := k.read(t.Context()); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", about, got, err)
		}
	}
	want("a certificate", credentials{})
	all.CertificateFile = ""
	want("a token", credentials{refreshToken: "token"})
	all.VMCToken = ""
	data = map[string][]byte{"username": []byte("half")}
	want("a password", credentials{user: "u", password: "p"})
	all.CertificateFile = "crt"
	data = map[string][]byte{"username": []byte("su\n"), "password": []byte("sp \r\n")}
	want("a Secret", credentials{user: "su", password: "sp "})
	data = nil
	want("a Secret that has gone", credentials{user: "su", password: "sp "})
}

func useVMC(settings *config.NSX, tokenService *httptest.Server) {
	settings.VMCToken = "a&b=" + password
	settings.VMCAuthHost = tokenService.Listener.Addr().String() + "/authorize"
	settings.CAFile = "ca.pem"
	settings.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: tokenService.Certificate().Raw})
}

func TestATokenIsRenewedBeforeItExpires(t *testing.T) {
	for life, want := range map[json.Number]time.Duration{"600": 450 * time.Second, "": 1350 * time.Second, "-1": 1350 * time.Second, "1e30": 1350 * time.Second} {
		if got := (tokenReply{ExpiresIn: life}).keepFor(); got != want {
			t.Errorf("a token for %q seconds is kept for %v", life, got)
		}
	}

	var issued atomic.Int32
	_, tokenService := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.PostFormValue("refresh_token") == "a&b="+password {
			_, _ = fmt.Fprintf(w, `{"access_token": "token-%d", "expires_in": "0.05"}`, issued.Add(1))
		}
	})
	var sent atomic.Value
	settings, _ := serve(t, func(_ http.ResponseWriter, r *http.Request) { sent.Store(r.Header.Get("csp-auth-token")) })
	useVMC(settings, tokenService)
	c := open(t, settings, cloud.Env{})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for sent.Load() != "token-2" {
		if err := c.Delete(ctx, Pools, poolPath); err != nil {
			t.Fatal(err)
		}
	}
}

func TestCredentialsGoNowhereElse(t *testing.T) {
	_, elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request has reached another server") })
	settings, redirector := serve(t, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP)
	wantFailure := func(mentions string) {
		t.Helper()
		err := open(t, settings, cloud.Env{}).Delete(t.Context(), Pools, poolPath)
		if !call.Failed(err, cloud.Unreachable) || !strings.Contains(err.Error(), mentions) {
			t.Errorf("got %v, want %q", err, mentions)
		}
	}
	wantFailure("HTTP 307")
	useVMC(settings, redirector)
	wantFailure("HTTP 307 and no token")

	// insecureFlag is set, and does not cover the token service.
	useVMC(settings, elsewhere)
	settings.CAFile = ""
	wantFailure("not trusted")
}

func TestMissingFilesStopOnlyWhatNeedsThem(t *testing.T) {
	missing := t.TempDir() + "/missing"
	settings, _ := serve(t, http.NotFound)
	settings.CAFile, settings.CertificateFile, settings.KeyFile = missing+".pem", missing+".crt", missing+".key"
	if _, err := Open(settings, cloud.Env{}); err == nil || strings.Count(err.Error(), missing) != 2 {
		t.Errorf("got %v, want both files named", err)
	}
	settings.Idle = true
	if err := open(t, settings, cloud.Env{}).Delete(t.Context(), Pools, poolPath); err == nil || !strings.Contains(err.Error(), missing) {
		t.Errorf("got %v, want the file named", err)
	}
}
