// Package drivers lists the clouds. It is the one place that names them all.
package drivers

import (
	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/aws"
	"berth.internal/berth/internal/cloud/azure"
	"berth.internal/berth/internal/cloud/gce"
	"berth.internal/berth/internal/cloud/vsphere"
)

// All returns every cloud's driver, sorted by name.
func All() []cloud.Driver {
	return []cloud.Driver{aws.Driver, azure.Driver, gce.Driver, vsphere.Driver}
}
