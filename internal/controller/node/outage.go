package node

import (
	"time"

	"k8s.io/klog/v2"

	"berth.internal/berth/internal/cloud"
)

// outageLog tells of failed look-ups, which leave no trace on a running Node. It
// writes a line every ten seconds at most, however many Nodes there are.
type outageLog struct {
	last   time.Time
	failed int
}

func (o *outageLog) note(err error) {
	if o.failed++; time.Since(o.last) < 10*time.Second {
		return
	}
	klog.ErrorS(err, "Look-ups fail, and berth keeps trying", "count", o.failed, "fix", cloud.AsError(err).Fix)
	o.last, o.failed = time.Now(), 0
}
