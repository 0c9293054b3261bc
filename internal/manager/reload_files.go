package manager

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/klog/v2"
)

// digests holds the hash of each file by its path. The files are credentials, so their text is not kept.
type digests map[string][sha256.Size]byte

// stopOnNewFiles ends the manager, for its pod to be restarted, once the files of
// --restart-on-change differ from those that it started with. Variables, authorities and
// the kubeconfig are read only at the start. rehearse says whether a start could succeed.
func stopOnNewFiles(ctx context.Context, stop func(), paths []string, rehearse func() error) {
	// A path that holds nothing at the start may never hold anything, and must not hide the others.
	running := digests{}
	var optional []string
	for _, path := range paths {
		if err := running.add(path); err != nil {
			klog.ErrorS(err, "A path of --restart-on-change cannot be read. berth restarts once it can")
			optional = append(optional, path)
		}
	}
	files := watchedInput[digests]{
		running:  running,
		read:     func() (digests, error) { return readDigests(paths, optional) },
		equal:    maps.Equal[digests, digests],
		rehearse: func(digests) error { return rehearse() },
		onUnusable: func(err error) {
			klog.ErrorS(err, "The files of --restart-on-change have changed, but are not usable. berth keeps what it has")
		},
		onRestored: func() {
			klog.InfoS("The files of --restart-on-change are again those that berth runs with", "paths", paths)
		},
	}
	if files.awaitChange(ctx) {
		klog.InfoS("A file of --restart-on-change has changed, so berth stops in order to be restarted", "paths", paths)
		stop()
	}
}

// rehearseClient fails if the kubeconfig, as it is now, would stop berth from starting.
func (m *manager) rehearseClient() error {
	_, err := m.client()
	return err
}

func readDigests(paths, optional []string) (digests, error) {
	all := digests{}
	for _, path := range paths {
		if err := all.add(path); err != nil && !slices.Contains(optional, path) {
			return nil, err
		}
	}
	return all, nil
}

// add takes all of a path's files or none. It fails for a path that holds nothing, since
// that is being written, or is lost.
func (d digests) add(path string) error {
	files, err := filesAt(path)
	if err != nil {
		return err
	}
	found, size := digests{}, 0
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		size += len(data)
		found[file] = sha256.Sum256(data)
	}
	if size == 0 {
		return fmt.Errorf("%s is empty; restore it, or restart berth if that is meant", path)
	}
	maps.Copy(d, found)
	return nil
}

// filesAt returns a file itself, or the files that are directly in a directory.
func filesAt(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	candidates := []string{path}
	if info.IsDir() {
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, err
		}
		candidates = nil
		for _, entry := range entries {
			// The kubelet keeps a volume's versions under such names, and links each key to one.
			if !strings.HasPrefix(entry.Name(), "..") {
				candidates = append(candidates, filepath.Join(path, entry.Name()))
			}
		}
	}
	var files []string
	for _, candidate := range candidates {
		// A pipe or a device might never end.
		if info, err := os.Stat(candidate); err == nil && info.Mode().IsRegular() {
			files = append(files, candidate)
		}
	}
	return files, nil
}
