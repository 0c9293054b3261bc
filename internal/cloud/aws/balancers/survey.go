package balancers

import (
	"cmp"
	"context"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/aws/balancers/model"
	"berth.internal/berth/internal/cloud/aws/session"
)

// The largest pages. That of route tables is far smaller than EC2's others.
const (
	elbPageSize   = 400
	tablePageSize = 100
)

// Survey implements cloud.Balancers. Elastic Load Balancing has no filters, and one unknown name
// fails a request that names several, so all of the region's balancers are listed.
func (c *Client) Survey(ctx context.Context, _ []cloud.Backend) (cloud.Site, error) {
	survey := model.Survey{Config: c.config.Balancers, ClusterName: c.clusterName}
	var err error
	if survey.Cluster, err = c.session.Cluster(ctx); err != nil {
		return nil, err
	}
	if survey.VPC, err = c.session.VPC(ctx); err != nil {
		return nil, err
	}
	inVPC := []ec2types.Filter{session.Filter("vpc-id", session.Literal(survey.VPC))}

	err = together(
		func() (err error) { survey.Classic, err = c.listClassic(ctx); return err },
		func() (err error) { survey.Network, err = c.listNetwork(ctx); return err },
		func() (err error) { survey.TargetGroups, err = c.listTargetGroups(ctx, nil); return err },
		func() (err error) { survey.Groups, err = c.listGroups(ctx, inVPC); return err },
		func() (err error) { survey.Subnets, err = c.listSubnets(ctx, inVPC); return err },
		func() (err error) { survey.Tables, err = c.listTables(ctx, inVPC); return err },
		func() (err error) { survey.Zones, err = c.listZones(ctx); return err },
	)
	if err != nil {
		return nil, err
	}
	if !survey.HasUsableSubnet() {
		// Without it, only a new Service that names no subnets is stopped, and it is told why.
		survey.LastSubnet, _ = c.session.Subnet(ctx)
	}
	return model.NewSite(survey), nil
}

// together runs reads side by side. Its error is that of the first in the list to fail, so
// that one fault always reads the same.
func together(reads ...func() error) error {
	failures := make([]error, len(reads))
	var running sync.WaitGroup
	for i, read := range reads {
		running.Go(func() { failures[i] = read() })
	}
	running.Wait()
	return cmp.Or(failures...)
}

func (c *Client) listClassic(ctx context.Context) ([]elbtypes.LoadBalancerDescription, error) {
	read := func(ctx context.Context, r *session.Region, marker *string) ([]elbtypes.LoadBalancerDescription, *string, error) {
		page, err := r.Classic().DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{Marker: marker, PageSize: aws.Int32(elbPageSize)})
		if err != nil {
			return nil, nil, err
		}
		return page.LoadBalancerDescriptions, page.NextMarker, nil
	}
	return session.ListIn(ctx, c.session, session.Request(session.ClassicDescribeLoadBalancers), read)
}

func (c *Client) listNetwork(ctx context.Context) ([]elbv2types.LoadBalancer, error) {
	read := func(ctx context.Context, r *session.Region, marker *string) ([]elbv2types.LoadBalancer, *string, error) {
		page, err := r.Network().DescribeLoadBalancers(ctx, &elbv2.DescribeLoadBalancersInput{Marker: marker, PageSize: aws.Int32(elbPageSize)})
		if err != nil {
			return nil, nil, err
		}
		return page.LoadBalancers, page.NextMarker, nil
	}
	return session.ListIn(ctx, c.session, session.Request(session.NetworkDescribeLoadBalancers), read)
}

// listTargetGroups lists those with some ARNs, or with none, all.
func (c *Client) listTargetGroups(ctx context.Context, arns []string) ([]elbv2types.TargetGroup, error) {
	read := func(ctx context.Context, r *session.Region, marker *string) ([]elbv2types.TargetGroup, *string, error) {
		input := &elbv2.DescribeTargetGroupsInput{TargetGroupArns: arns, Marker: marker}
		if arns == nil {
			input.PageSize = aws.Int32(elbPageSize)
		}
		page, err := r.Network().DescribeTargetGroups(ctx, input)
		if err != nil {
			return nil, nil, err
		}
		return page.TargetGroups, page.NextMarker, nil
	}
	return session.ListIn(ctx, c.session, session.Request(session.NetworkDescribeTargetGroups), read)
}

func (c *Client) listGroups(ctx context.Context, filters []ec2types.Filter) ([]ec2types.SecurityGroup, error) {
	read := func(ctx context.Context, api *ec2.Client, token *string) ([]ec2types.SecurityGroup, *string, error) {
		input := &ec2.DescribeSecurityGroupsInput{Filters: filters, NextToken: token, MaxResults: aws.Int32(session.MaxPageSize)}
		page, err := api.DescribeSecurityGroups(ctx, input)
		if err != nil {
			return nil, nil, err
		}
		return page.SecurityGroups, page.NextToken, nil
	}
	return session.List(ctx, c.session, session.Request(session.DescribeSecurityGroups), read)
}

func (c *Client) listSubnets(ctx context.Context, filters []ec2types.Filter) ([]ec2types.Subnet, error) {
	read := func(ctx context.Context, api *ec2.Client, token *string) ([]ec2types.Subnet, *string, error) {
		page, err := api.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{Filters: filters, NextToken: token, MaxResults: aws.Int32(session.MaxPageSize)})
		if err != nil {
			return nil, nil, err
		}
		return page.Subnets, page.NextToken, nil
	}
	return session.List(ctx, c.session, session.Request(session.DescribeSubnets), read)
}

func (c *Client) listTables(ctx context.Context, filters []ec2types.Filter) ([]ec2types.RouteTable, error) {
	read := func(ctx context.Context, api *ec2.Client, token *string) ([]ec2types.RouteTable, *string, error) {
		page, err := api.DescribeRouteTables(ctx, &ec2.DescribeRouteTablesInput{Filters: filters, NextToken: token, MaxResults: aws.Int32(tablePageSize)})
		if err != nil {
			return nil, nil, err
		}
		return page.RouteTables, page.NextToken, nil
	}
	return session.List(ctx, c.session, session.Request(session.DescribeRouteTables), read)
}

func (c *Client) listZones(ctx context.Context) ([]ec2types.AvailabilityZone, error) {
	read := func(ctx context.Context, api *ec2.Client, _ *string) ([]ec2types.AvailabilityZone, *string, error) {
		reply, err := api.DescribeAvailabilityZones(ctx, nil)
		if err != nil {
			return nil, nil, err
		}
		return reply.AvailabilityZones, nil, nil
	}
	return session.List(ctx, c.session, session.Request(session.DescribeAvailabilityZones), read)
}
