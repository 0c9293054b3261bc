package cases

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"berth.internal/berth/internal/cli/cmdutil"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// copyCase returns a case's folder with each file changed.
func copyCase(t *testing.T, name string, change func(path, text string) string) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join("testdata", name))); err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob(filepath.Join(dir, "in", "*"))
	for _, path := range append(files, filepath.Join(dir, "cloud.conf")) {
		write(t, path, change(path, read(t, path)))
	}
	return dir
}

func explain(t *testing.T, dir, cloud string) (stdout, stderr string, exit int) {
	return run(t, "", "explain", "-o", "json", "-f", filepath.Join(dir, "in"), "--cloud-provider="+cloud, "--cloud-config="+filepath.Join(dir, "cloud.conf"))
}

var perCloud = map[string]string{"aws": "aws-families-on-one-line", "azure": "azure-default", "gce": "gce-default", "vsphere": "vsphere-network-names"}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	crlf := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	for form, change := range map[string]func(string) string{
		"CRLF":        crlf,
		"BOM":         func(text string) string { return "\ufeff" + text },
		"blank lines": func(text string) string { return "\n\n" + text + "\n\n" },
		"PowerShell": func(text string) string {
			encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf(text))
			return encoded
		},
	} {
		for cloud, name := range perCloud {
			t.Run(cloud+" "+form, func(t *testing.T) {
				want, _, _ := explain(t, filepath.Join("testdata", name), cloud)
				got, stderr, exit := explain(t, copyCase(t, name, func(_, text string) string { return change(text) }), cloud)
				if exit != 0 || got != want {
					t.Errorf("exit %d: %s\n%s", exit, stderr, got)
				}
			})
		}
	}
}

func TestTimestampsInADumpDoNotMatter(t *testing.T) {
	dir := copyCase(t, perCloud["aws"], func(_, text string) string { return strings.ReplaceAll(text, "+00:00", "+0000") })
	if _, stderr, exit := explain(t, dir, "aws"); exit != 0 {
		t.Errorf("exit %d: %s", exit, stderr)
	}
}

func TestAnEmptyConfigIsNamed(t *testing.T) {
	dir := copyCase(t, perCloud["aws"], func(_, text string) string { return text })
	write(t, filepath.Join(dir, "cloud.conf"), "\n")
	if _, stderr, exit := explain(t, dir, "aws"); exit != 0 || !strings.Contains(stderr, "empty") {
		t.Errorf("exit %d: %s", exit, stderr)
	}
}

func TestATruncatedDumpIsAnError(t *testing.T) {
	for cloud, name := range perCloud {
		for _, share := range []int{30, 60, 95} {
			t.Run(fmt.Sprint(cloud, " ", share), func(t *testing.T) {
				dir := copyCase(t, name, func(path, text string) string {
					if strings.HasSuffix(path, ".json") {
						return text[:len(text)*share/100]
					}
					return text
				})
				if _, stderr, exit := explain(t, dir, cloud); exit != cmdutil.ExitFailed || !strings.Contains(stderr, ".json") {
					t.Errorf("exit %d: %s", exit, stderr)
				}
			})
		}
	}
}

func TestRefusals(t *testing.T) {
	dir := t.TempDir()
	file := func(name, text string) string { return write(t, filepath.Join(dir, name), text) }
	const aws = "testdata/aws-default/in"
	explain := func(flags ...string) []string { return append([]string{"explain", "-f", aws}, flags...) }
	nsx := file("nsx.conf", "[VirtualCenter \"vc\"]\nuser=u\npassword=hunter2\n[Route]\nrouter-path=/infra/tier-1s/t1\n")
	vcenter := "--cloud-config=" + file("vc.conf", "[VirtualCenter \"vc\"]\nuser=u\npassword=hunter2\n")
	for name, c := range map[string]struct{ args, mentions []string }{
		"all mistakes at once": {
			explain("--cloud-provider=aws", "--node-ip-cidrs=10.0.0.0/33", "--network-gate=maybe", "--cloud-config="+file("bad.conf", "[Global]\nNodeIPFamilies=ipv7\nRoleARN=admin\n")),
			[]string{"10.0.0.0/33", "maybe", "bad.conf", "NodeIPFamilies", "ipv7", "RoleARN", "admin"},
		},
		"no cloud":               {explain(), []string{"--cloud-provider", "vsphere"}},
		"a missing config":       {explain("--cloud-provider=aws", "--cloud-config=nowhere.conf"), []string{"nowhere.conf"}},
		"a config past 1 MiB":    {explain("--cloud-provider=aws", "--cloud-config="+file("big.conf", strings.Repeat("; x\n", 1<<19))), []string{"big.conf", "1 MiB"}},
		"another cloud's dump":   {explain("--cloud-provider=gce"), []string{"instances.json", "aws"}},
		"an unknown Node":        {explain("--cloud-provider=aws", "nobody"), []string{"nobody"}},
		"overlapping ranges":     {explain("--cloud-provider=gce", "--cluster-cidr=10.0.0.0/8,10.1.0.0/16"), []string{"--cluster-cidr"}},
		"a mask that cannot fit": {explain("--cloud-provider=gce", "--allocate-node-cidrs", "--cluster-cidr=10.0.0.0/25"), []string{"/24", "10.0.0.0/25"}},
		"a legacy allocator":     {explain("--cloud-provider=gce", "--allocate-node-cidrs", "--cluster-cidr=10.0.0.0/8", "--cidr-allocator-type=IPAMFromCloud"), []string{"IPAMFromCloud"}},
		"routes with no NSX":     {explain("--cloud-provider=vsphere", "--cluster-cidr=10.244.0.0/16", "--cloud-config="+nsx), []string{"nsx.conf", "[nsxt] host", "[nsxt] user"}},
		"the service controller": {explain("--cloud-provider=vsphere", vcenter, "--controllers=service"), []string{"load balancer", "-service"}},
		"a stray file":           {[]string{"doctor", "-f", file("notes.txt", "hello\n")}, []string{"notes.txt", "kubectl get"}},
		"a dump alone":           {[]string{"doctor", "-f", aws + "/instances.json"}, []string{"no Node"}},
		"cut-off objects":        {[]string{"doctor", "-f", file("cut.json", `{"apiVersion":"v1","kind":"List","items":[{"kind":"Node","metad`)}, []string{"cut.json"}},
		"wait's flags":           {[]string{"wait", "--nodes=0", "--network=up", "-l", "a in"}, []string{"--nodes", "--network", "--selector"}},
		"a Service with no name": {explain("--cloud-provider=aws", "service/"), []string{"service/NAME"}},
		"a misspelt type": {
			explain("--cloud-provider=aws", "-f", file("web.yaml", "kind: Service\nmetadata: {name: web}\nspec: {type: Loadbalancer}\n")),
			[]string{"web.yaml", "Loadbalancer", "LoadBalancer"},
		},
		"a bad namespace":         {explain("--cloud-provider=aws", "svc/web", "-n", "a,b"), []string{"--namespace", "a,b"}},
		"no load balancers":       {explain("--cloud-provider=vsphere", vcenter, "svc/web"), []string{"no load balancers on vsphere"}},
		"wait for a Node by name": {[]string{"wait", "worker"}, []string{"service/NAME", "-l"}},
		"wait for both kinds":     {[]string{"wait", "svc/web", "--nodes=2"}, []string{"--nodes"}},
		"an unknown command":      {[]string{"docter"}, []string{"doctor"}},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, stderr, exit := run(t, "", c.args...)
			if exit != cmdutil.ExitFailed || stdout != "" || strings.Contains(stderr, "hunter2") {
				t.Errorf("exit %d: %s%s", exit, stdout, stderr)
			}
			for _, word := range c.mentions {
				if !strings.Contains(stderr, word) {
					t.Errorf("the error does not name %q: %s", word, stderr)
				}
			}
		})
	}
}

func TestControlCharactersAreEscaped(t *testing.T) {
	const node = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"n\u001b[2J"},"status":{"conditions":[
		{"type":"CloudProblem","status":"True","reason":"X\u009b","message":"a\u0007\rb\u202e"}]}}`
	for _, format := range []string{"text", "json"} {
		stdout, stderr, exit := run(t, node, "doctor", "-f", "-", "-o", format)
		if exit != cmdutil.ExitFound || strings.ContainsAny(stdout, "\x1b\a\r\u009b\u202e") {
			t.Errorf("%s: exit %d: %q %s", format, exit, stdout, stderr)
		}
	}
}

func TestStrayFilesInAFolderAreCounted(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "cluster.yaml"), read(t, "testdata/doctor-healthy/in/cluster.yaml"))
	write(t, filepath.Join(dir, "logs.txt"), "I0101 started\n")
	if stdout, stderr, exit := run(t, "", "doctor", "-f", dir); exit != 0 || !strings.Contains(stdout, "Skipped 1 file") {
		t.Errorf("exit %d: %s%s", exit, stdout, stderr)
	}
}

func TestDiffMakesAPrimaryChangeStandOut(t *testing.T) {
	t.Chdir("testdata/diff-nothing")
	stdout, _, exit := run(t, "", "diff", "-f", "in", "--cloud-provider=aws", "--node-ip-families=ipv6,ipv4")
	if exit != cmdutil.ExitFound || !strings.Contains(stdout, "! PRIMARY ADDRESS") {
		t.Errorf("exit %d: %s", exit, stdout)
	}
}

func TestHelpFits(t *testing.T) {
	for _, command := range []string{"", "explain", "diff", "doctor", "wait", "bundle", "release"} {
		stdout, _, exit := run(t, "", strings.Fields(command+" --help")...)
		if exit != 0 || !strings.Contains(stdout, "Examples:") {
			t.Errorf("%s: exit %d: %s", command, exit, stdout)
		}
		for line := range strings.SplitSeq(stdout, "\n") {
			if cmdutil.TooWide(line) {
				t.Errorf("%s: a line is too wide: %s", command, line)
			}
		}
	}
}
