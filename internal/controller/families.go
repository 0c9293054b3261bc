package controller

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"berth.internal/berth/internal/controller/pace"
	"berth.internal/berth/internal/plan"
	"berth.internal/berth/internal/snapshot"
)

// readFamilies gives set the cluster's IP families, or why they cannot be read yet.
// It closes tried after the first attempt.
func readFamilies(ctx context.Context, client kubernetes.Interface, policy plan.Policy, set func(plan.Cluster), tried chan<- struct{}) {
	done := sync.OnceFunc(func() { close(tried) })
	defer done()
	for failures := 1; ; failures++ {
		families, refusals, err := snapshot.Families(ctx, client, policy)
		if err == nil {
			for _, refusal := range refusals {
				klog.InfoS("Passing over a source of the cluster's IP families", "reason", refusal)
			}
			klog.InfoS("Read the cluster's IP families", "families", families)
			set(plan.Cluster{Families: families})
			return
		}
		klog.ErrorS(err, "Cannot read the cluster's IP families, so new Nodes wait")
		set(plan.Cluster{Unreadable: "listing the Service default/kubernetes or the ServiceCIDR kubernetes failed, and berth's log has the error"})
		if done(); !pace.Sleep(ctx, pace.Retry(time.Now(), failures, nil)) {
			return
		}
	}
}
