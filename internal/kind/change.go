package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"

	"devstack/internal/cluster"
	"devstack/internal/kind/nodes"
	"devstack/internal/kube"
	"devstack/internal/problem"
	"devstack/internal/profile"
	"devstack/internal/record"
)

// change is an up that has been accepted.
type change struct {
	p       Provider
	request cluster.Request
	rec     *record.Record
	found   nodes.Cluster
	// keep says that the cluster which is there stays.
	keep bool
}

// Prepare makes every refusal that needs no running cluster.
func (p Provider) Prepare(ctx context.Context, request cluster.Request) (cluster.Change, error) {
	if p.chosenEngine != "" && p.chosenEngine != p.engine.Program() {
		p.report.Notef("Stack %s stays on %s; after %s, up makes it on %s", p.files.Name, p.engine.Program(), p.files.Command("down"), p.chosenEngine)
	}
	if address, err := netip.ParseAddr(request.Given.Profile.Cluster.Kind.Networking.APIServerAddress); err == nil && !address.IsLoopback() {
		p.report.Warnf("the API server listens on %s, where other machines can reach it, and its nodes are privileged containers; "+
			"remove apiServerAddress from cluster.kind to keep it on 127.0.0.1", address)
	}
	found, err := p.driver.Find(ctx, p.files.Name)
	if err != nil {
		return nil, err
	}
	err = p.checkSameEngine(ctx, request.Previous, found)
	if moved := errors.As(err, new(otherEngineError)); moved && !request.Recreate {
		return nil, problem.Refused(err)
	} else if moved {
		p.report.Warnf("the old cluster of stack %s is not in this engine; %s", p.files.Name, p.removeElsewhere())
	} else if err != nil {
		return nil, err
	}
	c := change{p: p, request: request, found: found}
	switch c.keep, err = p.canReuseCluster(request, found); {
	case err != nil:
		return nil, err
	case c.keep:
		c.rec = request.Previous.Draft()
		c.rec.Given = request.Given
	case request.Given.Recovered:
		return nil, problem.Refuse("the files of stack %s were rebuilt from its cluster, without those that its profile names, so a new cluster needs --profile", p.files.Name)
	default:
		// A taken port should be refused before a long pull. The ports are chosen again just before they are bound.
		c.rec = p.newRecord(request)
		c.rec.Cluster.Ports, err = p.freePorts(ctx, request, found)
	}
	c.rec.Exposed, _ = assign(c.rec.Cluster.Ports.Spare, request.Ports, c.rec.Exposed)
	return c, err
}

func (p Provider) newRecord(request cluster.Request) *record.Record {
	wanted := request.Given.Profile
	return p.files.NewDraft(record.Document{Data: record.Data{
		ID: record.NewID(), Phase: record.Creating, BaselinePending: true, Given: request.Given,
		Cluster: record.Cluster{
			Engine:        p.engine.Program(),
			Image:         NodeImage(wanted, request.Flags),
			Workers:       wanted.Cluster.Workers,
			ServiceSubnet: wanted.Cluster.ServiceSubnet,
			Kind:          kindDigest(wanted),
			Tuned:         wantsTuning(wanted),
			CNI:           wanted.Cluster.CNI,
			InMemory:      wanted.Cluster.InMemory,
		},
	}})
}

// NodeImage is the one that a new cluster gets.
func NodeImage(p profile.Profile, flags cluster.Flags) string {
	return cmp.Or(p.Cluster.NodeImage(), flags.NodeImage, nodes.DefaultImage)
}

func (c change) Record() *record.Record { return c.rec }
func (c change) NewCluster() bool       { return !c.keep }

func (c change) Plan(context.Context) (steps []cluster.Step, running cluster.Cluster, err error) {
	name := "cluster " + c.p.files.Name
	switch {
	case c.keep && len(c.found.Stopped()) > 0:
		return []cluster.Step{{Action: "resume", What: name + ", which must run before its objects can be compared"}}, nil, nil
	case c.keep:
		running, err = c.p.connect(c.rec, c.request.Ports, c.found)
		return nil, running, err
	case len(c.found.Nodes) > 0:
		steps = []cluster.Step{{Action: "delete", What: name + ", with everything in it"}}
	}
	return append(steps, cluster.Step{Action: "create", What: fmt.Sprintf("%s, with %d workers", name, c.rec.Cluster.Workers)}), nil, nil
}

func (c change) Apply(ctx context.Context) (cluster.Cluster, error) {
	running := &kindCluster{p: c.p, rec: c.rec, requests: c.request.Ports}
	var err error
	switch {
	case !c.keep:
		err = c.create(ctx)
		kube.LogChange(ctx, kube.Change{Action: kube.Created, What: "cluster " + c.p.files.Name})
	case len(c.found.Stopped()) > 0 && !c.rec.Stopping:
		kube.LogChange(ctx, kube.Change{Action: kube.Restarted, What: "cluster " + c.p.files.Name, Reason: "it was stopped"})
	case c.rec.Stopping:
		c.rec.Stopping, err = false, c.p.stop(ctx, c.request.Previous, c.found)
	}
	if err == nil {
		err = c.p.noteEngine(ctx, c.rec)
	}
	switch {
	case err != nil:
	case !c.keep && c.rec.Cluster.Tuned:
		running.found, err = c.p.driver.Find(ctx, c.p.files.Name) // its API server has just answered
		for _, image := range c.request.Images {
			if !image.Early {
				running.lacks = append(running.lacks, image.Name)
			}
		}
	default:
		running.found, err = c.p.resume(ctx, c.rec, c.request.Ports)
	}
	// Before any image is loaded.
	if err == nil && c.keep && c.request.Registry {
		err = c.p.driver.EnableHostsFiles(ctx, running.found)
	}
	if err == nil {
		running.client, err = c.p.client()
	}
	if err != nil {
		return nil, err
	}
	running.startPodNetwork(ctx)
	return running, nil
}
