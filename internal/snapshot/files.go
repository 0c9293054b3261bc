package snapshot

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"berth.internal/berth/internal/conf"
)

// Files reads saved kubectl output, telling files apart by their content.
type Files struct {
	// Stdin is what the path "-" reads.
	Stdin io.Reader
	// IsDump, when set, is shown the start of a file as UTF-8, and reports whether
	// the file is a cloud's dump. It is not asked about plain kubectl output.
	IsDump func(head []byte) bool
	// AddDump is given the whole of each dump, as UTF-8 with no byte order mark. Its
	// error must name the file. When it is nil, dumps are only listed in the Snapshot.
	AddDump func(name string, data []byte) error
}

// errStray marks a file that a folder may hold, but that may not be named.
var errStray = errors.New("expected the output of `kubectl get -o yaml`, `kubectl get -o json` or " +
	"`kubectl cluster-info dump`, or a cloud's JSON dump")

// Read reads files, folders with all below them, and "-". A file that is cut short
// or damaged is an error wherever it is. It is not an error to find no Nodes.
func (f Files) Read(ctx context.Context, paths ...string) (*Snapshot, error) {
	r := fileReader{Files: f, b: newBuilder(), buffer: bufio.NewReaderSize(nil, headSize)}
	for i, path := range paths {
		if slices.Contains(paths[:i], path) {
			continue
		}
		if err := r.path(ctx, path); err != nil {
			return nil, err
		}
	}
	for _, kind := range Kinds() {
		if !r.b.snapshot.Has(kind) {
			r.b.snapshot.Coverage[kind] = Coverage{Gap: "the files hold no " + kind.Resource()}
		}
	}
	return r.b.finish(), nil
}

type fileReader struct {
	Files
	b      *builder
	buffer *bufio.Reader
}

func (r *fileReader) path(ctx context.Context, path string) error {
	if path == "-" {
		return r.read(ctx, "standard input", r.Stdin)
	}
	info, err := os.Stat(path)
	if err != nil {
		return unreadable(path, err)
	}
	if info.IsDir() {
		return r.folder(ctx, path)
	}
	return r.file(ctx, path, info)
}

func (r *fileReader) folder(ctx context.Context, root string) error {
	// The separator makes WalkDir enter a root that is a symbolic link.
	root += string(filepath.Separator)
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return unreadable(path, err)
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir():
			return nil
		}
		// Opening a pipe would block.
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			if err := r.file(ctx, path, info); !errors.Is(err, errStray) {
				return err
			}
		}
		r.b.snapshot.Skipped = append(r.b.snapshot.Skipped, path)
		return nil
	})
}

func (r *fileReader) file(ctx context.Context, path string, info fs.FileInfo) error {
	file, err := os.Open(path)
	if err != nil {
		return unreadable(path, err)
	}
	defer file.Close() //nolint:errcheck // It was only read.
	if info.Size() > MaxFileSize {
		// Its start still tells a huge log, which a folder may hold, from a huge dump.
		if _, err := r.open(ctx, file); errors.Is(err, errStray) {
			return fmt.Errorf("%s: %w: %w", path, errTooLarge, errStray)
		}
		return fmt.Errorf("%s: %w", path, errTooLarge)
	}
	return r.read(ctx, path, file)
}

func unreadable(path string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("cannot read %s: %w", path, err)
}

// open points the buffer at a file's text, and says what the file is.
func (r *fileReader) open(ctx context.Context, file io.Reader) (format, error) {
	r.buffer.Reset(conf.NewReader(&limited{ctx: ctx, r: file, left: MaxFileSize}))
	head, err := r.buffer.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	return sniff(head, r.IsDump)
}

func (r *fileReader) read(ctx context.Context, name string, file io.Reader) error {
	format, err := r.open(ctx, file)
	switch {
	case err != nil:
	case format == formatDump:
		return r.dump(name)
	case format == formatJSON:
		err = readJSON(r.buffer, r.b)
	default:
		err = readYAML(r.buffer, r.b, maxObjectSize)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (r *fileReader) dump(name string) error {
	r.b.snapshot.Dumps = append(r.b.snapshot.Dumps, name)
	if r.AddDump == nil {
		return nil
	}
	var data bytes.Buffer
	if _, err := data.ReadFrom(r.buffer); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return r.AddDump(name, data.Bytes())
}
