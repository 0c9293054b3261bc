package snapshot

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// header is what every object and list starts with.
type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name     string `json:"name"`
		Continue string `json:"continue"`
	} `json:"metadata"`
}

// groups keeps out a custom resource that shares a kind's name, as Longhorn's Node
// and Knative's Service do.
var groups = map[Kind]string{ServiceCIDRs: networkingv1.GroupName, Leases: coordinationv1.GroupName}

// known returns the Kind that a Snapshot holds under this type, if there is one.
func known(apiVersion, kind string) (Kind, bool) {
	group, _, grouped := strings.Cut(apiVersion, "/")
	if !grouped {
		group = ""
	}
	k := Kind(kind)
	return k, slices.Contains(Kinds(), k) && (apiVersion == "" || group == groups[k])
}

func newObject(kind Kind) runtime.Object {
	switch kind {
	case Nodes:
		return &corev1.Node{}
	case Pods:
		return &corev1.Pod{}
	case Services:
		return &corev1.Service{}
	case ServiceCIDRs:
		return &networkingv1.ServiceCIDR{}
	case Leases:
		return &coordinationv1.Lease{}
	}
	return &corev1.Event{}
}

// item is the JSON of one object, and the line on which it starts.
type item struct {
	text []byte
	line int
}

// document takes one top-level value of a file: an object, or a list item by item.
type document struct {
	b *builder
	// list is the list's own header, as far as it has been read.
	list header
	// untyped holds items that have no kind, as in a PodList, until the list's is
	// known: sorted keys put it after them.
	untyped []item
}

func (d *document) item(it item) error {
	if isDullPod(it.text) {
		return d.dullPod(it)
	}
	var h header
	if err := unmarshal(it, &h); err != nil {
		return err
	}
	switch {
	case h.Kind != "":
	case d.list.Kind == "":
		d.untyped = append(d.untyped, item{bytes.Clone(it.text), it.line})
		return nil
	default:
		h.APIVersion, h.Kind = d.list.APIVersion, strings.TrimSuffix(d.list.Kind, "List")
	}
	return d.object(h, it)
}

// isDullPod knows a pod, typed or not, by a field that every stored pod has and that
// no pod template has.
func isDullPod(text []byte) bool {
	return bytes.Contains(text, []byte(`"qosClass":`)) && !mayKeepPod(text)
}

func (d *document) dullPod(it item) error {
	if !json.Valid(it.text) {
		return unmarshal(it, new(header))
	}
	d.b.count(Pods, 1)
	return nil
}

func (d *document) object(h header, it item) error {
	if h.Kind == "" {
		return fmt.Errorf("line %d: an object has no kind: it was edited, or %w", it.line, errTruncated)
	}
	kind, ok := known(h.APIVersion, h.Kind)
	if !ok {
		return nil
	}
	object := newObject(kind)
	if err := unmarshal(it, object); err != nil {
		return err
	}
	if meta := object.(metav1.Object); meta.GetName() == "" && meta.GetGenerateName() == "" {
		return fmt.Errorf("line %d: a %s has no name: it was edited, or %w", it.line, kind, errTruncated)
	}
	d.b.add(object)
	return nil
}

// end takes what is left of the value once its items are out.
func (d *document) end(rest item, hadItems bool) error {
	if err := unmarshal(rest, &d.list); err != nil {
		return err
	}
	element, isList := strings.CutSuffix(d.list.Kind, "List")
	switch {
	case d.list.Kind == "" && !hadItems && d.list.APIVersion != "v1":
		return fmt.Errorf("line %d: not a Kubernetes object: %w", rest.line, errStray)
	case hadItems && !isList:
		return fmt.Errorf("the list that starts on line %d does not end with its kind: %w", rest.line, errTruncated)
	case !isList:
		return d.object(d.list, rest)
	case !hadItems:
		return fmt.Errorf("the list that starts on line %d has no items: %w", rest.line, errTruncated)
	case d.list.Metadata.Continue != "":
		return fmt.Errorf("the list that starts on line %d is only one page of a longer one; save it with kubectl get", rest.line)
	}
	if kind, ok := known(d.list.APIVersion, element); ok {
		d.b.count(kind, 0)
	}
	return d.flush(header{APIVersion: d.list.APIVersion, Kind: element})
}

func (d *document) flush(h header) error {
	for _, it := range d.untyped {
		if err := d.object(h, it); err != nil {
			return err
		}
	}
	return nil
}

// unmarshal words its errors without quoting the file, which may hold Secrets.
func unmarshal(it item, into any) error {
	err := json.Unmarshal(it.text, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := it.line + bytes.Count(it.text[:max(syntax.Offset-1, 0)], []byte("\n"))
		return fmt.Errorf("line %d: not valid JSON: %w", line, err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return fmt.Errorf("line %d: expected a Kubernetes object, found a JSON %s", it.line, wrong.Value)
		}
		return fmt.Errorf("object on line %d: %s cannot be a %s; save it as kubectl prints it", it.line, wrong.Field, wrong.Value)
	}
	if err != nil {
		return fmt.Errorf("object on line %d: %w", it.line, err)
	}
	return nil
}
