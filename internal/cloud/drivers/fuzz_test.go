package drivers_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/drivers"
)

func seed(f *testing.F, pattern string) {
	files, _ := filepath.Glob("../../../test/cases/testdata/" + pattern)
	if len(files) == 0 {
		f.Fatal("no seed was found")
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
}

func emptyDump(t *testing.T, d cloud.Driver) cloud.Dump {
	config, err := d.Load(cloud.Source{}, cloud.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return config.NewDump()
}

func FuzzConfigs(f *testing.F) {
	seed(f, "*/cloud.conf")
	seed(f, "../../../internal/cloud/vsphere/config/testdata/*")
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, d := range drivers.All() {
			config, err := d.Load(cloud.Source{Name: "the-file", Data: data}, cloud.Options{Routes: true})
			if err != nil && !strings.Contains(err.Error(), "the-file") || err == nil && config == nil {
				t.Errorf("%s: the error does not name the file: %v", d.Name, err)
			}
		}
	})
}

func FuzzDumps(f *testing.F) {
	seed(f, "*-default/in/*.json")
	seed(f, "vsphere-three-nics/in/*.json")
	queries := []cloud.Query{{Name: "cp-1"}, {Name: "worker-2"}, {Name: "i-0123456789abcdef0"}, {Name: "ip-10-24-152-220"}}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, d := range drivers.All() {
			dump := emptyDump(t, d)
			if !d.IsDump(data) {
				continue
			}
			if err := dump.Add("the-file", data); err != nil && !strings.Contains(err.Error(), "the-file") {
				t.Errorf("%s: the error does not name the file: %v", d.Name, err)
			}
			for _, a := range cloud.LookupAll(t.Context(), dump, queries) {
				if (a.Outcome == cloud.Found) != (a.Instance != nil) {
					t.Errorf("%s: %+v", d.Name, a)
				}
			}
		}
	})
}

// FuzzProviderIDs checks that no scheme is two clouds' business, and that a Node which
// a cloud disowns can never be called absent by it.
func FuzzProviderIDs(f *testing.F) {
	for _, id := range []string{
		"aws:///us-east-1a/i-0123456789abcdef0", "i-0123", "aws:///z/x/fargate-ip-10-0-0-1.ec2.internal", "gce://p/us-east1-b/n", "vsphere://00112233-4455-6677-8899-aabbccddeeff",
		"azure:///subscriptions/s/resourceGroups/G/providers/Microsoft.Compute/virtualMachineScaleSets/p/virtualMachines/p_1", "fargate-10.0.0.1",
	} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		owners := 0
		for _, d := range drivers.All() {
			dump, q := emptyDump(t, d), cloud.Query{Name: "n", ProviderID: id}
			a := cloud.LookupAll(t.Context(), dump, []cloud.Query{q})[0]
			if dump.Scope(q); dump.Claim(q) == cloud.Managed {
				owners++
			} else if a.Outcome == cloud.Absent {
				t.Errorf("%s disowns %q, and calls it absent", d.Name, id)
			}
		}
		if strings.Contains(id, "://") && owners > 1 {
			t.Errorf("%d clouds claim %q", owners, id)
		}
	})
}
