// Package cmdutil holds what berth's commands share: flags, exit codes and output.
package cmdutil

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// The exit codes.
const (
	// ExitOK means that there was no error finding.
	ExitOK = 0
	// ExitFound means an error finding, a difference or a time-out.
	ExitFound = 1
	// ExitFailed means that the command could not run.
	ExitFailed = 2
)

// ExitError ends a command with a chosen code. Any other error means ExitFailed.
type ExitError struct {
	Code int
	// Err is nil when the command has already said all there is to say.
	Err error
}

// ErrFound ends a command that has printed its result with ExitFound.
var ErrFound error = &ExitError{Code: ExitFound}

func (e *ExitError) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("exit status %d", e.Code)
	}
	return e.Err.Error()
}

func (e *ExitError) Unwrap() error { return e.Err }

// Exit writes a command's error, if it has anything to say, and returns the exit
// code. Lines are escaped but not wrapped, so that paths in them stay searchable.
func Exit(stderr io.Writer, err error) int {
	if err == nil {
		return ExitOK
	}
	code := ExitFailed
	if exit, ok := errors.AsType[*ExitError](err); ok {
		if code = exit.Code; exit.Err == nil {
			return code
		}
	}
	text := err.Error()
	if errors.Is(err, context.Canceled) {
		text = "interrupted"
	}
	lead := NewPrinter(stderr).paint(Red("error:"))
	for line := range strings.SplitSeq(strings.TrimRight(text, "\n"), "\n") {
		fmt.Fprintln(stderr, lead, Escape(line))
		lead = " "
	}
	return code
}

// Name returns the program as its user typed it: "berth" or "kubectl berth".
func Name() string { return nameOf(os.Args[0]) }

func nameOf(path string) string {
	if strings.HasPrefix(strings.ToLower(filepath.Base(path)), "kubectl-") {
		return "kubectl berth"
	}
	return "berth"
}

// Examples prepares a command's examples for its help: it indents them, and puts
// Name in place of "berth" wherever that starts a line or follows a pipe.
func Examples(text string) string {
	lines := strings.Split(strings.Trim(text, "\n"), "\n")
	for i, line := range lines {
		if rest, ok := strings.CutPrefix(line, "berth "); ok {
			line = Name() + " " + rest
		}
		if line != "" {
			lines[i] = "  " + strings.ReplaceAll(line, "| berth ", "| "+Name()+" ")
		}
	}
	return strings.Join(lines, "\n")
}
