package bundle

import (
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"berth.internal/berth/internal/snapshot"
)

// annotationKeys matches those that berth reads. Any other may hold anything, such as a whole
// manifest with its environment, or an installer's join token.
var annotationKeys = regexp.MustCompile(`^(berth\.internal/|alpha\.kubernetes\.io/provided-node-ip$|kwok\.x-k8s\.io/node$|` +
	`service\.(beta\.)?kubernetes\.io/|networking\.gke\.io/|loadbalancer\.vmware\.io/|(alpha\.)?cloud\.google\.com/)`)

// redact returns a copy of an object with only the parts that are known to be harmless.
func redact(object runtime.Object) runtime.Object {
	switch o := object.(type) {
	case *corev1.Node:
		return redactNode(o)
	case *corev1.Pod:
		return &corev1.Pod{ObjectMeta: redactMeta(o.ObjectMeta), Spec: redactSpec(&o.Spec), Status: redactStatus(o.Status)}
	case *corev1.Service:
		service := &corev1.Service{ObjectMeta: redactMeta(o.ObjectMeta), Spec: o.Spec, Status: o.Status}
		service.Status.Conditions = redactMessages(o.Status.Conditions, func(c *metav1.Condition) *string { return &c.Message })
		return service
	case *networkingv1.ServiceCIDR:
		return &networkingv1.ServiceCIDR{ObjectMeta: redactMeta(o.ObjectMeta), Spec: o.Spec}
	case *coordinationv1.Lease:
		return &coordinationv1.Lease{ObjectMeta: redactMeta(o.ObjectMeta), Spec: o.Spec}
	case *appsv1.DaemonSet:
		spec := appsv1.DaemonSetSpec{Template: redactTemplate(o.Spec.Template)}
		return &appsv1.DaemonSet{ObjectMeta: redactMeta(o.ObjectMeta), Spec: spec, Status: o.Status}
	case *appsv1.Deployment:
		spec := appsv1.DeploymentSpec{Replicas: o.Spec.Replicas, Template: redactTemplate(o.Spec.Template)}
		return &appsv1.Deployment{ObjectMeta: redactMeta(o.ObjectMeta), Spec: spec, Status: appsv1.DeploymentStatus{Replicas: o.Status.Replicas}}
	case *discoveryv1.EndpointSlice:
		return &discoveryv1.EndpointSlice{ObjectMeta: redactMeta(o.ObjectMeta), AddressType: o.AddressType, Endpoints: o.Endpoints, Ports: o.Ports}
	case *corev1.Event:
		event := *o
		event.ObjectMeta = redactMeta(o.ObjectMeta)
		event.Message = snapshot.Redact(o.Message)
		return &event
	}
	return &metav1.PartialObjectMetadata{}
}

func redactMeta(meta metav1.ObjectMeta) metav1.ObjectMeta {
	annotations := map[string]string{}
	for key, value := range meta.Annotations {
		if annotationKeys.MatchString(key) {
			annotations[key] = value
		}
	}
	meta.Annotations = annotations
	meta.ManagedFields = nil
	return meta
}

func redactMessages[T any](conditions []T, messageOf func(*T) *string) []T {
	kept := slices.Clone(conditions)
	for i := range kept {
		message := messageOf(&kept[i])
		*message = snapshot.Redact(*message)
	}
	return kept
}

func redactNode(o *corev1.Node) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: redactMeta(o.ObjectMeta),
		Spec:       o.Spec,
		Status:     corev1.NodeStatus{Addresses: o.Status.Addresses, NodeInfo: o.Status.NodeInfo},
	}
	node.Status.Conditions = redactMessages(o.Status.Conditions, func(c *corev1.NodeCondition) *string { return &c.Message })
	// They name fields and hold no value, and a timeline is drawn from them.
	node.ManagedFields = o.ManagedFields
	return node
}

func redactTemplate(template corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels}, Spec: redactSpec(&template.Spec)}
}

// redactSpec leaves out the environment, the volumes, and all arguments but a manager's few.
func redactSpec(spec *corev1.PodSpec) corev1.PodSpec {
	kept := corev1.PodSpec{
		NodeName:     spec.NodeName,
		HostNetwork:  spec.HostNetwork,
		DNSPolicy:    spec.DNSPolicy,
		NodeSelector: spec.NodeSelector,
		Affinity:     spec.Affinity,
		Tolerations:  spec.Tolerations,
	}
	for _, container := range spec.Containers {
		args := snapshot.ManagerArgs(&corev1.PodSpec{Containers: []corev1.Container{container}})
		kept.Containers = append(kept.Containers, corev1.Container{Name: container.Name, Image: container.Image, Args: args})
	}
	return kept
}

func redactStatus(status corev1.PodStatus) corev1.PodStatus {
	return corev1.PodStatus{
		Phase:                 status.Phase,
		Conditions:            redactMessages(status.Conditions, func(c *corev1.PodCondition) *string { return &c.Message }),
		PodIP:                 status.PodIP,
		PodIPs:                status.PodIPs,
		InitContainerStatuses: redactContainers(status.InitContainerStatuses),
		ContainerStatuses:     redactContainers(status.ContainerStatuses),
	}
}

func redactContainers(all []corev1.ContainerStatus) []corev1.ContainerStatus {
	kept := slices.Clone(all)
	for i, c := range all {
		kept[i] = corev1.ContainerStatus{
			Name:                 c.Name,
			Ready:                c.Ready,
			RestartCount:         c.RestartCount,
			State:                redactState(c.State),
			LastTerminationState: redactState(c.LastTerminationState),
		}
	}
	return kept
}

// redactState drops the messages, which may be the end of the container's log.
func redactState(state corev1.ContainerState) corev1.ContainerState {
	state = *state.DeepCopy()
	if state.Waiting != nil {
		state.Waiting.Message = ""
	}
	if state.Terminated != nil {
		state.Terminated.Message = ""
	}
	return state
}
