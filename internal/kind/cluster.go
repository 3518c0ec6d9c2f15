package kind

import (
	"cmp"
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"devstack/internal/cluster"
	"devstack/internal/kind/nodes"
	"devstack/internal/kube"
	"devstack/internal/record"
)

// kindCluster implements cluster.Cluster.
type kindCluster struct {
	p        Provider
	rec      *record.Record
	requests []cluster.PortRequest
	client   *kube.Client
	// found has the containers as they were when the command began.
	found nodes.Cluster
	// lacks has the images that a cluster made just now is known not to have.
	lacks []string
	// stopBackground is nil unless an up is setting the pod network up.
	stopBackground func()
}

func (*kindCluster) External() bool                { return false }
func (c *kindCluster) Kube() *kube.Client          { return c.client }
func (*kindCluster) Acquire(context.Context) error { return nil }

func (c *kindCluster) Close() {
	if c.stopBackground != nil {
		c.stopBackground()
	}
}

func (c *kindCluster) NodeNames() []string {
	return nodes.NodeNames(c.p.files.Name, c.rec.Cluster.Workers)
}

func (c *kindCluster) NodesReady(ctx context.Context) error {
	problems, err := cluster.NodeProblems(ctx, c.client, c.NodeNames())
	for _, name := range c.NodeNames() {
		err = errors.Join(err, problems[name])
	}
	return err
}

// NodeHealth goes by the containers first, since Kubernetes takes most of a minute to notice one that has stopped.
func (c *kindCluster) NodeHealth(ctx context.Context) cluster.Health {
	health := cluster.Health{Nodes: map[string]error{}, Unreachable: errors.New("the control plane is not running"), Stopped: len(c.found.Stopped()) == len(c.found.Nodes)}
	var problems map[string]error
	if c.found.ControlPlaneRuns() {
		problems, health.Unreachable = cluster.NodeProblems(ctx, c.client, c.NodeNames())
	}
	for _, name := range c.NodeNames() {
		if health.Nodes[name] = cmp.Or(health.Unreachable, problems[name]); !c.found.Has(name) {
			health.Nodes[name] = errors.New("its container is gone")
		}
	}
	for _, node := range c.found.Stopped() {
		health.Nodes[node.Name] = errors.New(node.Describe())
	}
	return health
}

// EtcdImage is the control plane's, which every node image carries, under a tag that varies.
func (c *kindCluster) EtcdImage(ctx context.Context) (image string, err error) {
	if c.rec.Cluster.EtcdImage != "" {
		return c.rec.Cluster.EtcdImage, nil
	}
	err = kube.Until(ctx, func() error {
		if image, err = cluster.ControlPlaneEtcdImage(ctx, c.client); image == "" && err == nil {
			return errors.New("the control plane's etcd pod, whose image the stack's etcd uses, is not listed")
		}
		return err
	}, kube.Labelled(c.client.CoreV1().Pods(metav1.NamespaceSystem), "component=etcd"))
	return image, err
}

func (c *kindCluster) InspectImage(ctx context.Context, name string, pull bool) (cluster.ImageState, error) {
	if slices.Contains(c.lacks, name) {
		if fingerprint := c.p.engine.Fingerprint(ctx, name); fingerprint != "" {
			return cluster.ImageState{Fingerprint: fingerprint}, nil
		}
	}
	state, err := c.p.driver.Inspect(ctx, c.found, name)
	if err != nil || state.InNodes || !pull {
		return state, err
	}
	have, err := c.p.engine.Pull(ctx, name)
	return cluster.ImageState{Fingerprint: have.Fingerprint()}, err
}

func (c *kindCluster) LoadImage(ctx context.Context, name string) error {
	return c.p.driver.Put(ctx, c.found, name)
}

func (c *kindCluster) RemoveReplacedImages(ctx context.Context) error {
	return c.p.driver.RemoveUnnamedImages(ctx, c.found)
}
