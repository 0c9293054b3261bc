package check_test

import (
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/drivers"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

var update = flag.Bool("update", false, "rewrite the docs' permission tables")

// permissionTable matches the first table under a page's heading.
var permissionTable = regexp.MustCompile(`(?m)^## Permissions\n(?:(?:[^|#\n].*)?\n)*((?:\|.*\n)+)`)

func TestTheDocsHaveTheGrants(t *testing.T) {
	for _, driver := range drivers.All() {
		config, err := driver.Load(cloud.Source{}, cloud.Options{})
		bedtest.Check(t, err)
		byPage := map[string][]cloud.Grant{}
		for _, grant := range config.Access().Grants {
			page := driver.Name + ".md"
			switch {
			case driver.Name == "vsphere" && grant.Feature != cloud.ForNodes:
				page = "nsxt.md"
			case grant.Feature == cloud.ForBalancers:
				page = driver.Name + "-load-balancers.md"
			}
			byPage[page] = append(byPage[page], grant)
		}
		for page, grants := range byPage {
			holdTable(t, page, tableOf(grants))
		}
	}
}

func holdTable(t *testing.T, page, want string) {
	path := "../../docs/" + page
	data, err := os.ReadFile(path)
	bedtest.Check(t, err)
	text := string(data)
	at := permissionTable.FindStringSubmatchIndex(text)
	switch {
	case at == nil:
		t.Errorf("docs/%s has no table under Permissions", page)
	case *update:
		bedtest.Check(t, os.WriteFile(path, []byte(text[:at[2]]+want+text[at[3]:]), 0o600))
	case text[at[2]:at[3]] != want:
		t.Errorf("the permissions in docs/%s are out of date; run go test ./test/check -run Docs -update", page)
	}
}

func tableOf(grants []cloud.Grant) string {
	hasPlaces := !slices.ContainsFunc(grants, func(g cloud.Grant) bool { return g.On == "" })
	row := func(cells ...string) []string {
		if !hasPlaces {
			return slices.Delete(cells, 2, 3)
		}
		return cells
	}
	header := row("For", "Need", "On", "Permissions", "Without them")
	table := "| " + strings.Join(header, " | ") + " |\n" + strings.Repeat("|---", len(header)) + "|\n"
	for _, g := range grants {
		need := [...]string{"Needed", "Advised", "Optional"}[g.Necessity]
		cells := row(g.For, need, g.On, "`"+strings.Join(g.Permissions, "`, `")+"`", strings.TrimSuffix(g.Without, "."))
		table += "| " + strings.Join(cells, " | ") + " |\n"
	}
	return table
}
