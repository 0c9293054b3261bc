package preview

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"

	"berth.internal/berth/internal/cloud"
	servicecontroller "berth.internal/berth/internal/controller/service"
	"berth.internal/berth/internal/finding"
	"berth.internal/berth/internal/plan/deletion"
	"berth.internal/berth/internal/plan/serviceplan"
)

// readWidth is enough Services at a time for the cloud's rate limits to be what bounds the speed.
const readWidth = 8

// subject is one Service, with what has been found out about it.
type subject struct {
	service  *v1.Service
	isWanted bool
	checked  Checked
	facts    serviceplan.Facts
	plan     serviceplan.Plan
}

func (p *previewer) planServices(ctx context.Context) {
	rules := p.Policy.Traits.Services
	var all, wanted []*subject
	for _, service := range p.Input.Services {
		if !serviceplan.Concerns(service, rules) {
			continue
		}
		s := &subject{service: service, checked: CheckedSpec, plan: serviceplan.Check(withNodePorts(service), rules)}
		s.isWanted = p.wantsAll() || slices.Contains(p.WantedServices, serviceplan.Name(service))
		all = append(all, s)
		if s.isWanted {
			wanted = append(wanted, s)
		}
	}
	if p.Live {
		p.planInCloud(ctx, all, wanted)
	}
	for _, s := range wanted {
		p.reportService(ctx, s)
	}
}

// withNodePorts gives a manifest the node ports that the API server would, so that their lack
// is not held against it. Which ports they are makes no difference to a check.
func withNodePorts(service *v1.Service) *v1.Service {
	if service.UID != "" {
		return service
	}
	const firstNodePort = 30000
	stored := service.DeepCopy()
	spec := &stored.Spec
	if spec.HealthCheckNodePort == 0 {
		spec.HealthCheckNodePort = firstNodePort + int32(len(spec.Ports))
	}
	allocates := spec.AllocateLoadBalancerNodePorts == nil || *spec.AllocateLoadBalancerNodePorts
	for i, port := range spec.Ports {
		if allocates && port.NodePort == 0 {
			// The API server gives one node port to TCP and UDP of one number.
			first := slices.IndexFunc(spec.Ports, func(other v1.ServicePort) bool { return other.Port == port.Port })
			spec.Ports[i].NodePort = firstNodePort + int32(first)
		}
	}
	return stored
}

// planInCloud leaves a Service that cannot be read with the plan of its spec alone.
func (p *previewer) planInCloud(ctx context.Context, all, wanted []*subject) {
	var nodes []cloud.Backend
	for _, node := range p.Input.Nodes {
		nodes = append(nodes, serviceplan.BackendOf(node))
	}
	site, err := p.Cloud.Balancers.Survey(ctx, nodes)
	if err != nil && len(wanted) == 0 && !p.isRefused {
		// A cluster with no such Service may well have a role that leaves load balancers out.
		p.Notes = append(p.Notes, "Could not look for load balancers that have no Service: "+cloud.AsError(err).Cause+".")
		p.LeaveOut(Omission{What: "load balancers that have no Service", Why: cloud.AsError(err).Cause})
		return
	}
	if err != nil {
		p.reportFailure(err)
		return
	}
	var specs []cloud.Service
	for _, s := range all {
		specs = append(specs, serviceplan.Spec(s.service))
	}
	if p.wantsAll() && !p.LacksServices {
		for _, name := range site.Orphans(specs) {
			p.Findings = append(p.Findings, serviceplan.Orphaned(name))
		}
	}
	if len(wanted) == 0 {
		return
	}

	common := serviceplan.Facts{Rules: p.Policy.Traits.Services, Site: site, Candidates: p.candidates(ctx), Sight: p.sight(ctx)}
	common.OthersFound = slices.ContainsFunc(specs, site.Has)
	p.readAndPlan(ctx, wanted, common)
	// What the others need matters only to a removal, and reading them all can take minutes.
	if !slices.ContainsFunc(wanted, removesSharedPart) {
		return
	}
	p.readAndPlan(ctx, slices.DeleteFunc(slices.Clone(all), func(s *subject) bool { return s.isWanted }), common)
	p.planTogether(all)
}

func (p *previewer) candidates(ctx context.Context) []serviceplan.Candidate {
	p.lookUp(ctx, p.Input.Nodes)
	var candidates []serviceplan.Candidate
	for _, node := range p.Input.Nodes {
		answer := p.answers[node]
		if answer != nil && answer.Outcome == cloud.Unknown {
			// The failure is this command's own, and is reported once. It says nothing of the Node.
			answer = nil
		}
		if candidate, isEligible := serviceplan.CandidateOf(node, p.claim(node), answer, p.Policy.Traits.Services.Traits()); isEligible {
			candidates = append(candidates, candidate)
		}
	}
	slices.SortFunc(candidates, func(a, b serviceplan.Candidate) int { return strings.Compare(a.Node, b.Node) })
	return candidates
}

func (p *previewer) sight(ctx context.Context) serviceplan.Sight {
	ready := slices.DeleteFunc(slices.Clone(p.Input.Nodes), func(n *v1.Node) bool { return !deletion.IsControl(n, p.claim(n)) })
	sight := servicecontroller.LookAtNodes(ctx, p.Cloud, ready)
	if sight.ControlsErr != nil {
		p.reportFailure(sight.ControlsErr)
	}
	// A command writes nothing that a read could lag behind.
	sight.IsSettled = func() bool { return true }
	return sight
}

// readAndPlan plans each Service as if it were the only one.
func (p *previewer) readAndPlan(ctx context.Context, subjects []*subject, common serviceplan.Facts) {
	failures := make([]error, len(subjects))
	var reads errgroup.Group
	reads.SetLimit(readWidth)
	for i, s := range subjects {
		reads.Go(func() error {
			failures[i] = p.readAndPlanOne(ctx, s, common)
			return nil
		})
	}
	_ = reads.Wait() // No read returns an error.

	// A failure may name its balancer. Those that one fix mends are one fault.
	reported := map[[2]string]bool{}
	for _, err := range failures {
		if err == nil {
			continue
		}
		failure := cloud.AsError(err)
		kind := [2]string{string(failure.Failure), failure.Fix}
		if !reported[kind] {
			reported[kind] = true
			p.reportFailure(err)
		}
	}
}

func (p *previewer) readAndPlanOne(ctx context.Context, s *subject, facts serviceplan.Facts) (err error) {
	if serviceplan.NeedsNoCloud(s.service, facts.Rules) {
		s.checked = CheckedCloud
		return nil
	}
	spec := serviceplan.Spec(s.service)
	if facts.Own, err = p.Cloud.Balancers.Read(ctx, facts.Site, spec); err != nil {
		return err
	}
	facts.Shared = facts.Site.Shared(spec, facts.Own)
	facts.Seen = len(facts.Own) > 0
	s.checked = CheckedCloud
	s.facts = facts
	s.plan = serviceplan.ForService(s.service, facts)
	return nil
}

func removesSharedPart(s *subject) bool {
	return slices.ContainsFunc(s.plan.Changes, func(c cloud.Change) bool { return c.Action == cloud.Delete && c.Part.Shared })
}

// planTogether plans again those that would remove a shared part, given what all Services need.
// No Service removes a part that it needs itself, so one set serves them all.
func (p *previewer) planTogether(all []*subject) {
	needed := map[cloud.PartKey]bool{}
	// A Service that has not been read may need anything.
	isInDoubt := p.LacksServices
	for _, s := range all {
		isInDoubt = isInDoubt || s.checked != CheckedCloud
		for _, key := range s.plan.Needs() {
			needed[key] = true
		}
	}
	for _, s := range all {
		if removesSharedPart(s) {
			s.facts.NeededByOthers = func(key cloud.PartKey) bool { return isInDoubt || needed[key] }
			s.plan = serviceplan.ForService(s.service, s.facts)
		}
	}
}

func (p *previewer) reportService(ctx context.Context, s *subject) {
	out := p.serviceOf(s)
	// A failure of the cloud has been reported once, for all Services.
	findings := slices.DeleteFunc(slices.Clone(s.plan.Findings), isCloudFault)

	// Only the manager can know of a write that fails. Its word is stale if nothing is left to do.
	problem, hasProblem := serviceplan.Problem(s.service)
	isKnown := slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Code == problem.Code })
	if hasProblem && !isKnown && p.Live && (out.Differs() || s.checked != CheckedCloud) {
		problem.Message = "The manager reports: " + problem.Message
		findings = append(findings, problem)
	}

	endpoints, isTraced := p.Endpoints[out.Name]
	if isTraced && serviceplan.WantsBalancer(s.service) && out.Elsewhere == "" {
		out.Path, findings = p.trace(ctx, s, endpoints, findings)
	}
	p.Findings = append(p.Findings, findings...)
	p.Report.Services = append(p.Report.Services, out)
}
