package cases

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"berth.internal/berth/internal/cli/cmdutil"
)

func TestAMistakeInTheBalancersSectionStopsWhatWouldUseIt(t *testing.T) {
	const (
		dir       = "testdata/vsphere-network-names"
		mistake   = "[LoadBalancer] size is missing"
		wayOut    = "--controllers=*,-service"
		wouldStop = "The manager would not start"
		harmless  = "This stops nothing"
		files     = " -f " + dir + "/in"
		beside    = " --leader-elect-resource-name=berth"
	)
	cluster := httptest.NewServer(http.NotFoundHandler())
	defer cluster.Close()
	t.Setenv("KUBECONFIG", write(t, filepath.Join(t.TempDir(), "kubeconfig"),
		"{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: '"+cluster.URL+"'}}]}"))
	flawed := write(t, filepath.Join(t.TempDir(), "cloud.conf"), read(t, dir+"/cloud.conf")+"\n[LoadBalancer]\nip-pool-name = demo\n")
	for line, says := range map[string]string{
		"controller --dry-run":        "",
		"check":                       "",
		"values":                      "",
		"diff" + files:                "",
		"explain service/web" + files: "",
		"diff --controllers=*,service" + beside + files: "",
		"explain" + files:                                wouldStop,
		"explain " + wayOut + files:                      harmless,
		"diff " + wayOut + files:                         harmless,
		"diff" + beside + files:                          harmless,
		"check --print-policy " + wayOut:                 harmless,
		"explain --controllers=cloud-node,route" + files: harmless,
	} {
		t.Run(line, func(t *testing.T) {
			args := append(strings.Fields(line), "--cloud-provider=vsphere")
			stdout, stderr, exit := run(t, "", slices.Concat(args, []string{"--cloud-config=" + flawed})...)
			stderr = strings.Join(strings.Fields(stderr), " ")
			if !strings.Contains(stderr, mistake) || !strings.Contains(stderr, says) || says != harmless && !strings.Contains(stderr, wayOut) {
				t.Errorf("stderr is %s", stderr)
			}
			wantStdout, wantExit := "", cmdutil.ExitFailed
			if says != "" {
				wantStdout, _, wantExit = run(t, "", slices.Concat(args, []string{"--cloud-config=" + dir + "/cloud.conf"})...)
			}
			if exit != wantExit || stdout != wantStdout || (exit == cmdutil.ExitFailed) != (says == "") {
				t.Errorf("exit %d, want %d: %s%s", exit, wantExit, stdout, stderr)
			}
		})
	}
}
