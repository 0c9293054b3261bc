// Package kubelet tests berth with a real kubelet and containerd, in private Linux
// namespaces. Its tests need the build tag kubelet.
package kubelet
