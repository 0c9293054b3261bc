package aws

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"berth.internal/berth/internal/cloud"
)

const (
	labelZoneID = "topology.k8s.aws/zone-id"
	labelLayer  = "topology.k8s.aws/network-node-layer-"

	clusterTagPrefix = "kubernetes.io/cluster/"
	oldClusterTag    = "KubernetesCluster"
)

func hasClusterTag(tags []types.Tag, clusterID string) bool {
	return slices.ContainsFunc(tags, func(t types.Tag) bool {
		key := aws.ToString(t.Key)
		return key == clusterTagPrefix+clusterID || key == oldClusterTag && aws.ToString(t.Value) == clusterID
	})
}

func stateOf(in *types.Instance) types.InstanceStateName {
	if in.State == nil {
		return ""
	}
	return in.State.Name
}

func terminated(in *types.Instance) bool { return stateOf(in) == types.InstanceStateNameTerminated }

func zoneOf(in *types.Instance) string {
	if in.Placement == nil {
		return ""
	}
	return aws.ToString(in.Placement.AvailabilityZone)
}

// rankOf orders interfaces by device, then by network card. Unattached ones come last.
func rankOf(eni *types.InstanceNetworkInterface) int {
	if eni.Attachment == nil {
		return math.MaxInt32
	}
	return int(aws.ToInt32(eni.Attachment.DeviceIndex))<<10 | int(aws.ToInt32(eni.Attachment.NetworkCardIndex))
}

// convert is shared by the live path and the dump reader. region may be empty.
func (c *config) convert(in *types.Instance, region string) *cloud.Instance {
	id, zone := aws.ToString(in.InstanceId), zoneOf(in)
	out := &cloud.Instance{
		ProviderID: providerID(zone, id), Name: id, Stopped: stateOf(in) == types.InstanceStateNameStopped, Rules: c.rules,
		Zone: zone, Region: cmp.Or(region, regionOf(zone)), Type: string(in.InstanceType),
		Routing: cloud.Routing{
			Network: aws.ToString(in.VpcId), HopIPv4: id, HopIPv6: id, MultiHomed: len(in.NetworkInterfaces) > 1,
			Forwards: in.SourceDestCheck != nil && !*in.SourceDestCheck,
		},
	}
	if in.Placement != nil && aws.ToString(in.Placement.AvailabilityZoneId) != "" {
		out.Labels = map[string]string{labelZoneID: *in.Placement.AvailabilityZoneId}
	}
	private := aws.ToString(in.PrivateDnsName)
	for _, name := range []cloud.Name{
		{Kind: cloud.InternalDNS, Value: private}, {Kind: cloud.Hostname, Value: private}, {Kind: cloud.ExternalDNS, Value: aws.ToString(in.PublicDnsName)},
	} {
		if name.Value != "" {
			out.Names = append(out.Names, name)
		}
	}
	addIP(out, in.PublicIpAddress, cloud.IP{Role: cloud.External, Interface: "the instance's public address"})
	for i := range in.NetworkInterfaces {
		eni := &in.NetworkInterfaces[i]
		if rankOf(eni) == 0 {
			out.Routing.Interface = aws.ToString(eni.NetworkInterfaceId)
		}
		addInterface(out, eni, aws.ToString(in.PublicIpAddress))
	}
	if private == "" && stateOf(in) == types.InstanceStateNamePending {
		out.Silent = &cloud.Problem{Cause: "the instance is still pending, and EC2 has not named it yet", Fix: "wait; berth keeps asking"}
	}
	return out
}

func addIP(to *cloud.Instance, text *string, ip cloud.IP) {
	var err error
	if ip.Addr, err = cloud.ParseAddr(aws.ToString(text)); err == nil {
		to.IPs = append(to.IPs, ip)
	}
}

func addInterface(to *cloud.Instance, eni *types.InstanceNetworkInterface, mainPublic string) {
	base := cloud.IP{NIC: rankOf(eni), Interface: aws.ToString(eni.NetworkInterfaceId), Position: 1}
	if eni.Attachment != nil {
		base.Interface += fmt.Sprintf(" (device %d)", aws.ToInt32(eni.Attachment.DeviceIndex))
	}
	if eni.Status != types.NetworkInterfaceStatusInUse {
		base.Barred = "its interface is not in use"
	}
	for _, private := range eni.PrivateIpAddresses {
		ip := base
		if aws.ToBool(private.Primary) || aws.ToString(private.PrivateIpAddress) == aws.ToString(eni.PrivateIpAddress) {
			ip.Position = 0
		}
		addIP(to, private.PrivateIpAddress, ip)
		if a := private.Association; a != nil && aws.ToString(a.PublicIp) != mainPublic {
			ip.Role, ip.Spare = cloud.External, "not the instance's main public address"
			addIP(to, a.PublicIp, ip)
		}
	}
	// EC2 promises no order, so "the first" is the one marked primary, or the lowest.
	start := len(to.IPs)
	for _, v6 := range eni.Ipv6Addresses {
		ip := base
		if aws.ToBool(v6.IsPrimaryIpv6) {
			ip.Position = 0
		}
		addIP(to, v6.Ipv6Address, ip)
	}
	added := to.IPs[start:]
	slices.SortFunc(added, func(a, b cloud.IP) int { return cmp.Or(cmp.Compare(a.Position, b.Position), a.Addr.Compare(b.Addr)) })
	for i := 1; i < len(added); i++ {
		added[i].Spare = "not the first IPv6 address of its interface"
	}
}

// convertTask describes a Fargate task by its interface.
func (c *config) convertTask(eni *types.NetworkInterface, region string) *cloud.Instance {
	id, zone := aws.ToString(eni.NetworkInterfaceId), aws.ToString(eni.AvailabilityZone)
	out := &cloud.Instance{
		ProviderID: providerID(zone, "fargate-"+aws.ToString(eni.PrivateIpAddress)), Name: id, Rules: c.rules,
		Zone: zone, Region: region, Routing: cloud.Routing{Exempt: true},
	}
	if name := aws.ToString(eni.PrivateDnsName); name != "" {
		out.Names = []cloud.Name{{Kind: cloud.InternalDNS, Value: name}}
	}
	own := types.InstanceNetworkInterface{
		NetworkInterfaceId: &id, Status: types.NetworkInterfaceStatusInUse,
		PrivateIpAddresses: []types.InstancePrivateIpAddress{{PrivateIpAddress: eni.PrivateIpAddress, Primary: new(true)}},
	}
	for _, v6 := range eni.Ipv6Addresses {
		own.Ipv6Addresses = append(own.Ipv6Addresses, types.InstanceIpv6Address{Ipv6Address: v6.Ipv6Address, IsPrimaryIpv6: v6.IsPrimaryIpv6})
	}
	addInterface(out, &own, "")
	return out
}
