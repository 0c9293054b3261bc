package snapshot

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// What `kubectl cluster-info dump` prints between and after its lists.
var (
	logStart    = []byte("==== START logs for ")
	logEnd      = []byte("==== END logs for ")
	dumpTrailer = []byte("Cluster info dumped to ")
)

// text is a file being read, and the line that has been reached.
type text struct {
	in   *bufio.Reader
	line int
}

// appendLine appends the next line, with its end, to buffer. It returns io.EOF only
// when there was no line.
func (t *text) appendLine(buffer []byte) ([]byte, error) {
	for start := len(buffer); ; {
		part, err := t.in.ReadSlice('\n')
		buffer = append(buffer, part...)
		switch {
		case len(buffer)-start > maxObjectSize:
			return nil, fmt.Errorf("line %d: %w", t.line, errHuge)
		case errors.Is(err, bufio.ErrBufferFull):
		case err == nil, errors.Is(err, io.EOF) && len(buffer) > start:
			t.line++
			return buffer, nil
		default:
			return buffer, err
		}
	}
}

// skipLog reads up to the end of a container's log. A log may hold anything, and
// its last line may lack an end.
func (t *text) skipLog() error {
	for start, ended := t.line, false; ; {
		part, err := t.in.ReadSlice('\n')
		ended = ended || bytes.Contains(part, logEnd)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case errors.Is(err, io.EOF) && !ended:
			return fmt.Errorf("the log on line %d has no end: %w", start, errTruncated)
		case err != nil && !errors.Is(err, io.EOF):
			return err
		}
		if t.line++; ended {
			return nil
		}
	}
}
