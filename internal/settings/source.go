package settings

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/conf"
)

// SecretReader reads a Secret's data. It fits cloud.Env.Secret.
type SecretReader func(ctx context.Context, namespace, name string) (map[string][]byte, error)

// Secrets reads each Secret by name and afresh, so that a role can be limited to the
// ones in use and a rotation is seen at once.
func Secrets(client kubernetes.Interface) SecretReader {
	return func(ctx context.Context, namespace, name string) (map[string][]byte, error) {
		secret, err := client.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return secret.Data, nil
	}
}

// ReadSource reads the cloud config from its file or its Secret.
func (f *Flags) ReadSource(ctx context.Context, secret SecretReader) (cloud.Source, error) {
	if f.CloudConfig != "" {
		data, err := readFile(f.CloudConfig)
		if err != nil {
			if e, ok := errors.AsType[*fs.PathError](err); ok {
				err = e.Err
			}
			return cloud.Source{}, fmt.Errorf("--cloud-config: cannot read %s: %w; check the path, and that the file is mounted and readable", f.CloudConfig, err)
		}
		return cloud.Source{Name: f.CloudConfig, Data: data}, nil
	}
	s := f.secret
	if s.name == "" {
		return cloud.Source{}, nil
	}
	name := fmt.Sprintf("Secret %s/%s", s.namespace, s.name)
	if secret == nil {
		return cloud.Source{}, fmt.Errorf("--cloud-config-secret-name: the %s cannot be read without a cluster; save it to a file and use --cloud-config", name)
	}
	data, err := secret(ctx, s.namespace, s.name)
	if err != nil {
		return cloud.Source{}, fmt.Errorf("--cloud-config-secret-name: cannot read the %s: %w; create it, and let berth get it", name, err)
	}
	value, ok := data[s.key]
	if !ok {
		return cloud.Source{}, fmt.Errorf("--cloud-config-key: the %s has no key %q; it has %q", name, s.key, slices.Sorted(maps.Keys(data)))
	}
	return cloud.Source{Name: name, Data: value}, nil
}

// readFile stops one byte past the limit, which is enough for conf to refuse it.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, conf.MaxSize+1))
}
