package stack

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"devstack/internal/await"
	"devstack/internal/component"
	"devstack/internal/kind"
	"devstack/internal/kube"
	"devstack/internal/profile"
	"devstack/internal/progress"
)

// Up creates, resumes or converges the stack, and returns once every check has passed.
func (s Stack) Up(ctx context.Context, request UpRequest) (Status, error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return Status{}, err
	}
	defer unlock()

	in, err := s.consider(ctx, request)
	if err != nil {
		return Status{}, err
	}
	rec := in.previous
	if !in.keep {
		if rec, err = s.create(ctx, request, in); err != nil {
			return Status{}, err
		}
	}
	if in.cluster, err = s.resume(ctx); err != nil {
		return Status{}, err
	}
	running, err := s.adopt(ctx, *rec, in)
	if err != nil {
		return Status{}, err
	}
	if err := running.install(ctx, in.set); err != nil {
		return Status{}, err
	}
	return running.checkedStatus(ctx), nil
}

// intent is an up that has been read and not refused, and has changed nothing yet.
type intent struct {
	declaration
	reach component.Reach
	// previous is nil for a new stack.
	previous *record
	cluster  kind.Cluster
	// keep says that the cluster which is there stays.
	keep bool
}

func (s Stack) consider(ctx context.Context, request UpRequest) (in intent, err error) {
	if in.previous, err = s.record(); err != nil {
		return in, err
	}
	if in.declaration, err = s.resolve(ctx, request, in.previous); err != nil {
		return in, err
	}
	if in.cluster, err = s.engine.Find(ctx, s.name); err != nil {
		return in, err
	}
	if in.keep, err = s.admit(request, in.given, in.previous, in.cluster); err != nil {
		return in, err
	}
	in.reach, err = chooseReach(ctx, in)
	return in, err
}

// admit makes every refusal that needs no running cluster, and says whether the one that is there stays.
func (s Stack) admit(request UpRequest, given profile.Loaded, previous *record, cluster kind.Cluster) (keep bool, err error) {
	switch {
	case len(cluster.Nodes) == 0:
		return false, nil
	case cluster.StackID == "":
		return false, refuse("a kind cluster named %s exists, and devstack did not make it, so it will not touch it; choose another name with --name", s.name)
	case previous == nil || previous.ID != cluster.StackID:
		if request.Recreate {
			return false, nil
		}
		return false, refuse("devstack made cluster %s, but its files are not in %s; set DEVSTACK_HOME to where they are, "+
			"choose another --name, or add --recreate to replace the cluster", s.name, s.home)
	}
	if !request.Yes {
		if err := s.checkSameProject(previous, given); err != nil {
			return false, err
		}
	}
	if request.Recreate || previous.Phase == creating {
		return false, nil
	}
	for _, name := range kind.NodeNames(s.name, previous.Cluster.Workers) {
		if !slices.ContainsFunc(cluster.Nodes, func(n kind.Node) bool { return n.Name == name }) {
			return false, refuse("the container of node %s is gone, and kind cannot add one; add --recreate to replace the cluster", name)
		}
	}
	if given.Profile.Cluster.Image == "" && request.NodeImage != "" && request.NodeImage != previous.Cluster.Image {
		s.report.Notef("The cluster stays on %s; --recreate would make one from %s", previous.Cluster.Image, request.NodeImage)
	}
	return true, s.checkSameCluster(previous.Cluster, given.Profile)
}

// resume returns once the nodes run and the API server answers through the stack's kubeconfig.
func (s Stack) resume(ctx context.Context) (kind.Cluster, error) {
	cluster, err := s.engine.Find(ctx, s.name)
	if err != nil {
		return cluster, err
	}
	work := func() error {
		if cluster, err = s.engine.Boot(ctx, cluster); err != nil {
			return err
		}
		client, err := s.mendKubeconfig(ctx, cluster)
		if err != nil {
			return err
		}
		if err := await.Poll(ctx, func() error { return client.Readyz(ctx) }); err != nil {
			return fmt.Errorf("%w\nThe engine must publish ports on this machine; if it does, --recreate replaces the cluster", err)
		}
		return nil
	}
	if len(cluster.Stopped()) > 0 {
		err = progress.Step(s.report, "Resume the cluster", work)
	} else {
		err = work()
	}
	return cluster, err
}

// mendKubeconfig writes the stack's kubeconfig again if it has lost the cluster's context. Other edits, such as a
// default namespace, are the user's and stay.
func (s Stack) mendKubeconfig(ctx context.Context, cluster kind.Cluster) (*kube.Client, error) {
	if content, err := s.readFile(kubeconfigFile); err == nil {
		if client, err := kube.NewClient(content, s.contextName(false)); err == nil {
			return client, nil
		}
	}
	content, err := s.engine.Kubeconfig(ctx, cluster)
	if err != nil {
		return nil, err
	}
	client, err := kube.NewClient(content, s.contextName(false))
	return client, errors.Join(err, s.dir.Write(kubeconfigFile, content))
}

// adopt makes the given profile the stack's, once all that could turn it down has passed. Until then a running stack
// and its record are as they were.
func (s Stack) adopt(ctx context.Context, rec record, in intent) (*Running, error) {
	before, p := rec.Given.Profile, in.given.Profile
	rec.Given = in.given
	rec.Exposed, _ = rec.Cluster.Ports.assign(p, rec.Exposed)
	if asJSON(before) != asJSON(p) {
		rec.Phase = installing
	}
	published := rec.KCP.Reach
	keys, err := s.adoptKCP(&rec, in)
	if err != nil {
		return nil, err
	}
	r, err := s.connectWith(&rec, keys)
	if err != nil {
		return nil, err
	}
	if err := r.checkEtcdAddress(ctx); err != nil {
		return nil, err
	}
	if err := r.tryCorefile(ctx, in); err != nil {
		return nil, err
	}
	if r.stored, err = s.nextSeeds(before, in); err != nil {
		return nil, err
	}
	if !p.Etcd.Enabled {
		rec.Etcd = etcdRecord{}
	}
	load := s.imageLoader(func(ctx context.Context, image string) (string, error) { return s.engine.Load(ctx, in.cluster, image) })
	loaded, err := load(ctx, neededImages(p, in.set))
	if err != nil {
		return nil, err
	}
	r.kcp.ImageFingerprint = loaded[p.KCP.Image]
	if err := r.declare(ctx, in.set, load); err != nil {
		return nil, err
	}
	if before.Etcd.Enabled && p.Etcd.Enabled && before.Etcd.Gateway != p.Etcd.Gateway {
		s.report.Notef("etcd.gateway has changed, so etcd's pod is replaced and its data goes")
	}
	if in.keep && before.KCP.Enabled && p.KCP.Enabled && (kcpSettings(before.KCP) != kcpSettings(p.KCP) || published != in.reach) {
		s.report.Notef("kcp's image, settings or published URL have changed, so its pod is replaced and its data goes")
	}
	return r, nil
}

func (r *Running) tryCorefile(ctx context.Context, in intent) error {
	if r.dns.Config.Corefile == "" {
		return nil
	}
	if outdated, err := r.dns.Outdated(ctx); !outdated {
		return err
	}
	err := progress.Step(r.report, "Try dns.corefile", func() error { return r.dns.Try(ctx) })
	if _, rejected := errors.AsType[component.RejectedError](err); !rejected {
		return err
	}
	if err = fmt.Errorf("%s: dns.corefile: %w", in.given.Where("dns.corefile"), err); in.keep {
		return Refusal{err}
	}
	return err
}

func (r *Running) checkEtcdAddress(ctx context.Context) error {
	if !r.etcd.Config.Enabled {
		return nil
	}
	holder, err := r.etcd.AddressHolder(ctx)
	if holder != "" {
		return refuse("etcd.clusterIP: %s is taken by Service %s; delete that, or choose another address in %s",
			r.etcd.Config.ClusterIP, holder, r.rec.Cluster.ServiceSubnet)
	}
	return err
}
