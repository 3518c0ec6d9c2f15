package kind

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"devstack/internal/cluster"
	"devstack/internal/doctor"
	"devstack/internal/engine"
	"devstack/internal/kind/nodes"
	"devstack/internal/problem"
	"devstack/internal/profile"
)

// Examine says whether this machine can run the cluster of a request.
func (p Provider) Examine(ctx context.Context, request cluster.Request, homeFault error) []doctor.Finding {
	found, _ := p.driver.Find(ctx, p.files.Name) // examine meets the same engine
	var portFault error
	if request.Previous != nil && found.StackID == request.Previous.ID {
		portFault = p.checkPortsAreFree(ctx, found)
	} else {
		_, portFault = p.freePorts(ctx, request, found)
	}
	findings, _ := p.examine(ctx, request, found, portFault, homeFault)
	return findings
}

func (p Provider) examine(ctx context.Context, request cluster.Request, own nodes.Cluster, portFault, homeFault error) ([]doctor.Finding, engine.Info) {
	wanted := request.Given.Profile
	info, err := p.engine.Info(ctx)
	var clusters []nodes.Cluster
	if err == nil {
		clusters, err = p.driver.List(ctx)
	}
	if err != nil {
		return []doctor.Finding{doctor.Unreachable(err)}, info
	}
	facts := doctor.Facts{
		Engine: p.engine.Program(), EngineElsewhere: doctor.Elsewhere(ctx, info.Endpoint), Controllers: info.Controllers,
		EngineVersion: info.Version, EngineOS: info.OS, CgroupVersion: info.CgroupVersion, Rootless: info.Rootless,
		MemoryBytes: info.MemoryBytes, KindSubnets: info.Subnets, Machine: doctor.ThisMachine(info.Hostname, info.RootDir),
		Nodes: max(1+wanted.Cluster.Workers-len(own.Nodes)+len(own.Stopped()), 0), ComponentBytes: request.MemoryBytes,
		PortFault: portFault, HomeFault: homeFault, Getenv: os.Getenv,
	}
	for _, found := range clusters {
		facts.RunningNodes += len(found.Nodes) - len(found.Stopped())
	}
	for field, ranges := range map[string]profile.Ranges{"cluster.serviceSubnet": wanted.Cluster.ServiceSubnet, "cluster.kind.networking.podSubnet": wanted.Cluster.PodRanges()} {
		for _, subnet := range ranges.All() {
			facts.Ranges = append(facts.Ranges, doctor.Network{Name: field, Subnet: subnet})
		}
	}
	slices.SortStableFunc(facts.Ranges, func(a, b doctor.Network) int { return strings.Compare(b.Name, a.Name) })
	return doctor.Examine(facts), info
}

// preflight refuses a cluster that is sure to fail. Its ports have been checked.
func (p Provider) preflight(ctx context.Context, request cluster.Request, found nodes.Cluster) (engine.Info, error) {
	var failures []error
	findings, info := p.examine(ctx, request, found, nil, p.files.Home.CheckWritable())
	for _, finding := range findings {
		switch finding.Level {
		case doctor.Warning:
			p.report.Warnf("%s", finding)
		case doctor.Failure:
			failures = append(failures, errors.New(finding.String()))
		case doctor.OK:
		}
	}
	if len(failures) > 0 {
		return info, problem.Refused(errors.Join(failures...))
	}
	return info, nil
}
