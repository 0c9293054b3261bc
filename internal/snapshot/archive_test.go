package snapshot_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/snapshot"
)

func TestAnArchiveReadsLikeItsFolder(t *testing.T) {
	root := folder(t, map[string]string{"must-gather/core/nodes.json": smallNode, "must-gather/timestamp": "2030-01-01\n"})
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	if files.AddFS(os.DirFS(root)) != nil || files.Close() != nil || zipped.Close() != nil {
		t.Fatal("the archive cannot be written")
	}
	whole := archive.String()
	s, err := readText(t, whole)
	wantContents(t, s, err, "Node a", "1 nodes")
	if len(s.Skipped) != 1 {
		t.Errorf("skipped %v, want the timestamp", s.Skipped)
	}
	for _, length := range []int{len(whole) / 2, len(whole) - 4} {
		_, err = readText(t, whole[:length])
		wantError(t, err, "standard input", "not a whole .tar.gz")
	}
}

func TestADamagedDeploymentCostsOnlyItsKind(t *testing.T) {
	s, err := readText(t, smallNode+`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}, "spec": {"replicas": "two"}}`)
	wantContents(t, s, err, "Node a", "1 nodes")
	if gap := s.Coverage[snapshot.Deployments].Gap; !strings.Contains(gap, "cannot be read") {
		t.Errorf("the gap is %q", gap)
	}
}

func TestOnlyAFewOfAManagersArgumentsAreKept(t *testing.T) {
	want := []string{"--cloud-provider=aws", "--controllers=*,-service", "--leader-elect=false"}
	for _, command := range [][]string{
		{"ccm", "--cloud-provider", "aws", "--token=hunter2", "--controllers=*,-service", "--leader-elect=false", "--leader-elect-retry-period=2s"},
		{"sh", "-c", "exec ccm \\\n  --cloud-provider=aws --password hunter2 \"--controllers=*,-service\" --leader-elect='false'"},
	} {
		if got := snapshot.ManagerArgs(&corev1.PodSpec{Containers: []corev1.Container{{Command: command}}}); !slices.Equal(got, want) {
			t.Errorf("%q gives %q", command, got)
		}
	}
}

func TestCredentialsInOthersWordsAreHidden(t *testing.T) {
	for text, want := range map[string]string{
		"Post https://admin:hunter2@vc.example/sdk: refused":   "Post https://admin:REDACTED@vc.example/sdk: refused",
		"GET /x?sv=1&sig=hunter2&se=2":                         "GET /x?sv=1&sig=REDACTED&se=2",
		`{"client_secret": "hunter2"}`:                         `{"client_secret": "REDACTED"}`,
		"Authorization: Bearer hunter2.hunter2":                "Authorization: Bearer REDACTED",
		"the key AKIAIOSFODNN7EXAMPLE is unknown":              "the key REDACTED is unknown",
		`body {\"token\":\"hunter2\"}`:                         `body {\"token\":\"REDACTED\"}`,
		"password: hunter2, Authorization: Basic aHVudGVyMg==": "password: REDACTED, Authorization: Basic REDACTED",
		"Authorization: Remote aHVudGVyMg==":                   "Authorization: Remote REDACTED",
		"csp-auth-token: hunter2.hunter2":                      "csp-auth-token: REDACTED",
		`vmcAccessToken: "hunter2hunter2"`:                     `vmcAccessToken: "REDACTED"`,
		"vmc-access-token = hunter2hunter2":                    "vmc-access-token = REDACTED",
		"refresh_token=hunter2 NSXT_PASSWORD=hunter2":          "refresh_token=REDACTED NSXT_PASSWORD=REDACTED",
		"eyJhbGci.eyJzdWIi.c2ln has expired":                   "REDACTED has expired",
		"cannot get token: timed out":                          "cannot get token: timed out",
		`secret "creds" not found`:                             `secret "creds" not found`,
	} {
		if got := snapshot.Redact(text); got != want || snapshot.Redact(got) != got {
			t.Errorf("%q gives %q", text, got)
		}
	}
}
