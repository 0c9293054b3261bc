package cmdutil

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"berth.internal/berth/internal/cloud"
)

const filesFlag = "filename"

// AddFilesFlag gives a command -f. A comma is part of a name, not a separator.
func AddFilesFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArrayP(filesFlag, "f", nil, "read a `file`, a folder or - (stdin); repeatable")
}

// ErrNoNodesInFiles keeps the wrong file from passing for a healthy cluster.
var ErrNoNodesInFiles = errors.New("the files hold no Node\nAdd the output of `kubectl get nodes -o yaml`")

// IsAnyDump returns a snapshot.Files.IsDump that knows every cloud's dumps.
func IsAnyDump(drivers []cloud.Driver) func([]byte) bool {
	return func(head []byte) bool {
		return slices.ContainsFunc(drivers, func(d cloud.Driver) bool { return d.IsDump(head) })
	}
}

// Output is the value of -o.
type Output struct {
	JSON bool
}

// AddOutputFlag gives a command -o.
func AddOutputFlag(cmd *cobra.Command) *Output {
	o := &Output{}
	cmd.Flags().VarP(o, "output", "o", "text or json")
	CompleteValues(cmd, "output", "text", "json")
	return o
}

// Set implements pflag.Value.
func (o *Output) Set(value string) error {
	switch strings.ToLower(value) {
	case "text":
		o.JSON = false
	case "json":
		o.JSON = true
	default:
		return errors.New("use text or json")
	}
	return nil
}

func (o *Output) String() string {
	if o.JSON {
		return "json"
	}
	return "text"
}

// Type implements pflag.Value.
func (o *Output) Type() string { return "format" }

// WriteJSON writes a value as indented JSON that is safe to show on a terminal.
func WriteJSON(w io.Writer, value any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, escapeJSON(text.String()))
	return err
}
