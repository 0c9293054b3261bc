package snapshot

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
)

// MaxFileSize is the limit for one file.
const MaxFileSize = 1 << 30

const (
	// maxObjectSize bounds the text that is parsed at once. etcd stores 1.5 MiB at most.
	maxObjectSize = 4 << 20
	// headSize is how much of a file decides what it is.
	headSize = 256 << 10
)

var (
	errTooLarge  = errors.New("larger than the limit of 1 GiB; save fewer objects, or one file for each kind")
	errTruncated = errors.New("the file is cut short; save it again")
	errHuge      = errors.New("an object is larger than the limit of 4 MiB; save the file as kubectl prints it")
)

type format int

const (
	formatJSON format = iota + 1
	formatYAML
	formatDump
)

const objectKeys = `(apiVersion|kind|items|metadata|spec|status)`

var (
	// Each of these captures the first key.
	jsonStart = regexp.MustCompile(`^\s*(?:\[\s*)?\{\s*"` + objectKeys + `"`)
	yamlStart = regexp.MustCompile(`^(?:\s|#.*\n|%.*\n|---)*(?:- +)?(?:\{\s*)?["']?` + objectKeys + `["']? *:`)
	// A GCE dump has a kind too, but in lower case.
	typeField = regexp.MustCompile(`\bapiVersion["']?\s*:|\bkind["']?\s*:\s*["']?[A-Z]`)
)

// sniff tells what a file is from its start.
func sniff(head []byte, isDump func([]byte) bool) (format, error) {
	if len(bytes.TrimSpace(head)) == 0 {
		return 0, fmt.Errorf("it is empty: %w", errStray)
	}
	kind, start := formatJSON, jsonStart.FindSubmatch(head)
	if start == nil {
		kind, start = formatYAML, yamlStart.FindSubmatch(head)
	}
	switch {
	case start != nil && string(start[1]) == "apiVersion":
		return kind, nil
	case isDump != nil && isDump(head):
		return formatDump, nil
	case start != nil && typeField.Match(head):
		return kind, nil
	case len(head) < headSize && isCutJSON(head):
		return 0, errTruncated
	}
	return 0, fmt.Errorf("not Kubernetes objects or a dump of this cloud: %w", errStray)
}

func isCutJSON(text []byte) bool {
	text = bytes.TrimSpace(text)
	return (text[0] == '{' || text[0] == '[') &&
		errors.Is(json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF)
}

// limited fails once its context ends or it has given more than left bytes.
type limited struct {
	ctx  context.Context
	r    io.Reader
	left int64
}

func (l *limited) Read(p []byte) (int, error) {
	if err := l.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := l.r.Read(p)
	if l.left -= int64(n); l.left < 0 {
		return 0, errTooLarge
	}
	return n, err
}
