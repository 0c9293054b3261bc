package simcli

import (
	"io"
	"strings"
	"testing"
)

func TestServeRefusesNSXOnAnotherCloud(t *testing.T) {
	cmd := newServe()
	cmd.SetOut(io.Discard)
	cmd.SetErr(io.Discard)
	cmd.SetArgs([]string{"--cloud=gce", "--nsx"})
	if err := cmd.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), "use --cloud vsphere") {
		t.Errorf("got %v, want an error that names the fix", err)
	}
}
