package stack

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"devstack/internal/await"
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

	previous, err := s.record()
	if err != nil {
		return Status{}, err
	}
	given, err := s.resolve(request, previous)
	if err != nil {
		return Status{}, err
	}
	cluster, err := s.engine.Find(ctx, s.name)
	if err != nil {
		return Status{}, err
	}
	keep, err := s.admit(request, given, previous, cluster)
	if err != nil {
		return Status{}, err
	}

	rec := previous
	if !keep {
		if rec, err = s.create(ctx, request, given, previous, cluster); err != nil {
			return Status{}, err
		}
	}
	if cluster, err = s.resume(ctx); err != nil {
		return Status{}, err
	}
	running, err := s.adopt(ctx, *rec, given, cluster)
	if err != nil {
		return Status{}, err
	}
	if err := running.install(ctx); err != nil {
		return Status{}, err
	}
	return running.checkedStatus(), nil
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
func (s Stack) adopt(ctx context.Context, rec record, given profile.Loaded, cluster kind.Cluster) (*Running, error) {
	before, p := rec.Given.Profile, given.Profile
	rec.Given = given
	if !reflect.DeepEqual(before, p) {
		rec.Phase = installing
	}
	if p.KCP.Enabled {
		if err := s.ensureKCPKeys(); err != nil {
			return nil, err
		}
	}
	r, err := s.connect(&rec)
	if err != nil {
		return nil, err
	}
	if p.Etcd.Enabled {
		holder, err := r.etcd.AddressHolder(ctx)
		if err != nil {
			return nil, err
		}
		if holder != "" {
			return nil, refuse("etcd.clusterIP: %s is taken by Service %s; delete that, or choose another address in %s",
				p.Etcd.ClusterIP, holder, rec.Cluster.ServiceSubnet)
		}
	}
	if p.KCP.Enabled {
		if r.kcp.ImageFingerprint, err = s.engine.Load(ctx, cluster, p.KCP.Image); err != nil {
			return nil, err
		}
	}
	if before.Etcd.Enabled && p.Etcd.Enabled && before.Etcd.Gateway != p.Etcd.Gateway {
		s.report.Notef("etcd.gateway has changed, so etcd's pod is replaced and its data goes")
	}
	if before.KCP.Enabled && p.KCP.Enabled && before.KCP.Image != p.KCP.Image {
		s.report.Notef("kcp's image has changed from %s, so its pod is replaced and its data goes", before.KCP.Image)
	}
	return r, nil
}
