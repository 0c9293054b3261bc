package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
)

// ErrSpent is Reset's answer for a cluster that cannot be made as new.
var ErrSpent = errors.New("the cluster cannot be reset")

// removable lists what the API server only stores. It also acts on others, such as a role or a
// webhook, and nothing shows when it has stopped doing so.
var removable = []schema.GroupVersionResource{
	{Version: "v1", Resource: "nodes"},
	{Version: "v1", Resource: "pods"},
	{Version: "v1", Resource: "services"},
	{Version: "v1", Resource: "configmaps"},
	{Version: "v1", Resource: "secrets"},
	{Version: "v1", Resource: "events"},
	{Group: "discovery.k8s.io", Version: "v1", Resource: "endpointslices"},
	{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"},
}

// Reset makes the cluster as it was at its start, for a fraction of a start's work: it ends the other
// processes, and removes their objects, files and requests. It needs Options.Audit and no Options.Snapshot.
func (c *Cluster) Reset(ctx context.Context) error {
	if c.etcd.Exited() || c.apiserver.Exited() {
		return fmt.Errorf("%w: a server has ended", ErrSpent)
	}
	c.killClients()
	requests, err := c.allRequests(ctx)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(requests, isLasting); i >= 0 {
		return fmt.Errorf("%w after %+v", ErrSpent, requests[i])
	}
	if err := Poll(ctx, func() error { return c.removeObjects(ctx) }); err != nil {
		return err
	}
	if err := c.audit.forget(c.path("audit.log")); err != nil {
		return err
	}
	return c.removeFiles()
}

// isLasting reports whether a request may have changed something that Reset does not undo.
func isLasting(r Request) bool {
	wasRefused := r.Code/100 == 4
	// A review is a question in the form of a write.
	if !r.IsWrite() || wasRefused || strings.HasSuffix(r.Resource, "reviews") {
		return false
	}
	isRemovable := slices.ContainsFunc(removable, func(kind schema.GroupVersionResource) bool { return kind.Resource == r.Resource })
	return !isRemovable || isServersOwn(r.Resource, r.Name)
}

// isServersOwn reports whether the API server makes an object of a removable kind by itself.
func isServersOwn(resource, name string) bool {
	switch resource {
	case "services":
		return name == "kubernetes"
	case "configmaps":
		return name == "extension-apiserver-authentication" || strings.HasPrefix(name, "kube-apiserver-")
	case "leases":
		return strings.HasPrefix(name, "apiserver-")
	}
	return false
}

func (c *Cluster) killClients() {
	for _, p := range c.Processes() {
		if p != c.etcd && p != c.apiserver {
			p.Kill()
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.children = []*Process{c.etcd, c.apiserver}
}

// removeObjects returns nil only once it finds nothing to remove.
func (c *Cluster) removeObjects(ctx context.Context) error {
	client, err := metadata.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	var left []error
	// An informer starts from the server's cache, which is version "0" and may lag behind.
	for _, version := range []string{"", "0"} {
		for _, kind := range removable {
			list, err := client.Resource(kind).List(ctx, metav1.ListOptions{ResourceVersion: version})
			if err != nil {
				return err
			}
			for _, object := range list.Items {
				if !isServersOwn(kind.Resource, object.Name) {
					err := remove(ctx, client.Resource(kind).Namespace(object.Namespace), object.ObjectMeta)
					left = append(left, fmt.Errorf("%s/%s was still there", kind.Resource, object.Name), err)
				}
			}
		}
	}
	return errors.Join(left...)
}

func remove(ctx context.Context, client metadata.ResourceInterface, object metav1.ObjectMeta) error {
	if len(object.Finalizers) > 0 {
		_, err := client.Patch(ctx, object.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		if err != nil {
			return err
		}
	}
	return client.Delete(ctx, object.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
}

// removeFiles keeps what the start made, and the logs.
func (c *Cluster) removeFiles() error {
	entries, err := os.ReadDir(c.Dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		isOwn := slices.ContainsFunc(c.ownFiles, func(own os.DirEntry) bool { return own.Name() == entry.Name() })
		if isOwn || strings.HasSuffix(entry.Name(), ".log") {
			continue
		}
		if err := os.RemoveAll(c.path(entry.Name())); err != nil {
			return err
		}
	}
	return nil
}
