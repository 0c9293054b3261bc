package compare

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"berth.internal/berth/internal/lab/compare"
	"berth.internal/berth/internal/lab/testbed/bedtest"
)

const nsxPage = "../../docs/nsxt.md"

// differencesOn returns a page's "Differences from upstream".
func differencesOn(t *testing.T, path string) string {
	page, err := os.ReadFile(path)
	bedtest.Check(t, err)
	_, section, _ := strings.Cut(string(page), "## Differences from upstream")
	return section
}

func quotes(text string, listed compare.Listed) bool {
	return strings.Contains(strings.Join(strings.Fields(text), " "), listed.Reason)
}

func TestEveryListedDifferenceIsOnItsCloudsPage(t *testing.T) {
	for _, listed := range compare.AllListed {
		pages, err := filepath.Glob("../../docs/" + listed.Cloud + "*.md")
		bedtest.Check(t, err)
		if listed.Cloud == "vsphere" {
			pages = append(pages, nsxPage)
		}
		if !slices.ContainsFunc(pages, func(path string) bool { return quotes(differencesOn(t, path), listed) }) {
			t.Errorf("none of %v lists %q", pages, listed.Reason)
		}
	}
}

func TestEveryDifferenceOnTheNSXPageIsListed(t *testing.T) {
	shown, _, isDivided := strings.Cut(differencesOn(t, nsxPage), "No scenario shows these")
	items := strings.Split(shown, "\n- ")[1:]
	if !isDivided || len(items) == 0 {
		t.Fatalf("%s has no list of the differences that scenarios show", nsxPage)
	}
	for _, item := range items {
		if !slices.ContainsFunc(compare.AllListed, func(l compare.Listed) bool { return l.Cloud == "vsphere" && quotes(item, l) }) {
			t.Errorf("listed.go has no entry for %q", item)
		}
	}
}

func TestNoTakeoverMayWriteToNSXOrMoveAnAddress(t *testing.T) {
	for _, listed := range compare.AllListed {
		isAboutNodes := strings.HasPrefix(listed.Key, "node ")
		isCondition := strings.HasSuffix(listed.Key, ": condition CloudProblem")
		if listed.Cloud == "vsphere" && listed.Only != compare.SideBySide && !isAboutNodes && !isCondition {
			t.Errorf("a takeover on vSphere is allowed to change %s", listed.Key)
		}
	}
}
