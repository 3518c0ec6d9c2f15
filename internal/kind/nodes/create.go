package nodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"sigs.k8s.io/kind/pkg/apis/config/defaults"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/cmd/kind/version"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"devstack/internal/await"
	"devstack/internal/engine"
	"devstack/internal/kubeconfig"
	"devstack/internal/registry"
)

// DefaultImage is the node image published for the version of kind that devstack is built with.
const DefaultImage = defaults.Image

// Version is that of the kind library.
func Version() string { return "v" + version.Version() }

const (
	loopback = "127.0.0.1"
	// From Kubernetes 1.35 the kubelet refuses cgroup v1 without this. On cgroup v2 it changes nothing.
	allowCgroupV1 = "kind: KubeletConfiguration\nfailCgroupV1: false\n"
	shownLines    = 15
	// How kind says that a node has not booted within its 30 s, or has exited.
	missedBoot  = "could not find a log line that matches"
	createTries = 3
)

// Spec is all that is fixed when a cluster is created.
type Spec struct {
	Name, StackID string
	Image         string
	Workers       int
	ServiceSubnet string
	Family        v1alpha4.ClusterIPFamily
	APIServerPort int
	Ports         []PortMapping
	// MarkFolder is an empty one of the stack's, for an engine that cannot mount /dev/null.
	MarkFolder string
	// Patches are for kubeadm's configuration.
	Patches []string
	// HostsFiles makes containerd read the hosts.toml files of registries.
	HostsFiles bool
	// BootOnly stops once the nodes have booted, and leaves setting Kubernetes up to the caller.
	BootOnly bool
	// Extra is the user's own configuration. Its nodes add to the cluster's, in order, and its patches come last.
	Extra v1alpha4.Cluster
}

// PortMapping leads from a port on the host's loopback to one on the control-plane node.
type PortMapping struct {
	Loopback   string
	Host, Node int
	UDP        bool
}

// Create makes the cluster and writes its kubeconfig to the path. It does not wait for the nodes to be Ready.
// After a failure the nodes stay, marked, for a look inside and for AwaitPendingNodes and Delete.
func (d Driver) Create(ctx context.Context, spec Spec, kubeconfigPath string) (c Cluster, err error) {
	config := spec.config(d.markSource(spec))
	// containerd refuses this beside the older settings for registries, which a profile may have.
	if (spec.HostsFiles || len(d.engine.Mirror().NodeFiles()) > 0) && !slices.ContainsFunc(config.ContainerdConfigPatches, registry.SetsMirrors) {
		config.ContainerdConfigPatches = slices.Insert(config.ContainerdConfigPatches, 0, registry.NodePatch)
	}
	var returned atomic.Bool
	for try := 1; ; try++ {
		returned.Store(false)
		err = await.Uncancellable(ctx, func() error {
			defer returned.Store(true)
			return d.provider().Create(spec.Name,
				cluster.CreateWithV1Alpha4Config(config.DeepCopy()),
				cluster.CreateWithKubeconfigPath(kubeconfigPath),
				cluster.CreateWithStopBeforeSettingUpKubernetes(spec.BootOnly),
				cluster.CreateWithRetain(true))
		})
		if err == nil || !strings.Contains(err.Error(), missedBoot) {
			break
		}
		if try == createTries {
			err = fmt.Errorf("in %d tries, no set of nodes booted within the 30 s that kind allows; give the engine more processors, or use fewer workers", try)
		} else {
			err = d.discardSlowNodes(ctx, spec)
		}
		if err != nil {
			break
		}
	}
	if err != nil {
		d.awaitNodes(ctx, spec, &returned)
		return c, err
	}
	if c, err = d.Find(ctx, spec.Name); err == nil {
		_, err = c.controlPlane()
	}
	if err != nil {
		return c, err
	}
	return c, d.pointAtMirror(ctx, c)
}

// ExplainFailure adds the last output of a failed creation to its error. The log has all that kind's last command and the
// nodes have printed.
func (d Driver) ExplainFailure(ctx context.Context, name string, err error) (log string, explained error) {
	var last string
	if failed := kindexec.RunErrorForError(err); failed != nil {
		log, last = string(failed.Output), "\n"+lastLines(string(failed.Output))
	}
	ctx, cancel := await.CleanupContext(ctx)
	defer cancel()
	made, _ := d.Find(ctx, name) // without the nodes there is only less to show
	for _, node := range made.Nodes {
		// Those of nodes that did not boot or have exited, which kind's error leaves out.
		printed, _ := d.engine.Output(ctx, "logs", node.id)
		if len(printed) > 0 && (!node.Running() || !bootLine.Match(printed)) {
			last += fmt.Sprintf("\nthe last lines of node %s:\n%s", node.Name, lastLines(string(printed)))
		}
		journal, _ := d.engine.Output(ctx, "exec", node.id, "journalctl", "--no-pager", "--lines=2000")
		log += fmt.Sprintf("\n--- node %s: %s\n%s\n%s\n", node.Name, node.Describe(), printed, journal)
	}
	return fmt.Sprintln(err) + log, fmt.Errorf("kind did not finish creating the cluster: %w%s", err, last)
}

// discardSlowNodes makes way for another try, once the nodes have shown that they can boot. kind cannot go on with them.
func (d Driver) discardSlowNodes(ctx context.Context, spec Spec) error {
	c, err := d.AwaitPendingNodes(ctx, spec)
	if err != nil {
		return err
	}
	c = c.MarkedWith(spec.StackID)
	if i := slices.IndexFunc(c.Nodes, func(n Node) bool { return n.Halted() && n.State != "created" }); i >= 0 {
		return fmt.Errorf("node %s did not boot: %s", c.Nodes[i].Name, c.Nodes[i].Describe())
	}
	d.report.Notef("A node has not booted within the 30 s that kind allows; waiting for it, and then trying again")
	started := slices.DeleteFunc(slices.Clone(c.Nodes), Node.Halted)
	if err := await.Each(ctx, started, d.awaitBootLine); err != nil {
		return err
	}
	return d.Delete(ctx, c)
}

// awaitNodes gives kind, which cannot be stopped, a moment to ask the engine for all the nodes that it is going to.
func (d Driver) awaitNodes(ctx context.Context, spec Spec, returned *atomic.Bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = await.Poll(ctx, func() error {
		over := returned.Load()
		made, err := d.Find(ctx, spec.Name)
		if err == nil && !over && len(made.Nodes) <= spec.Workers {
			return errors.New("nodes may still appear")
		}
		return err
	})
}

// Kubeconfig reads the admin's kubeconfig from a booted cluster.
func (d Driver) Kubeconfig(ctx context.Context, c Cluster) ([]byte, error) {
	var content []byte
	err := await.Uncancellable(ctx, func() error {
		config, err := d.provider().KubeConfig(c.Name, false)
		if err == nil {
			content, err = kubeconfig.OnlyCertificates([]byte(config))
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig from the control plane: %w", err)
	}
	return content, nil
}

func (d Driver) provider() *cluster.Provider {
	provider := cluster.ProviderWithDocker()
	if d.engine.Program() == engine.Podman {
		provider = cluster.ProviderWithPodman()
	}
	return cluster.NewProvider(provider, cluster.ProviderWithLogger(logger{report: d.report}))
}

func (s Spec) config(markSource string) *v1alpha4.Cluster {
	config := s.Extra.DeepCopy()
	config.Networking.APIServerAddress, config.Networking.APIServerPort = cmp.Or(config.Networking.APIServerAddress, loopback), int32(s.APIServerPort)
	config.Networking.ServiceSubnet, config.Networking.IPFamily = s.ServiceSubnet, s.Family
	config.KubeadmConfigPatches = slices.Concat([]string{allowCgroupV1}, s.Patches, config.KubeadmConfigPatches)
	config.Nodes = append(config.Nodes, make([]v1alpha4.Node, 1+s.Workers-len(config.Nodes))...)
	for i := range config.Nodes {
		node := &config.Nodes[i]
		node.Role, node.Image = v1alpha4.WorkerRole, s.Image
		node.ExtraMounts = append(node.ExtraMounts, v1alpha4.Mount{HostPath: markSource, ContainerPath: markPrefix + s.StackID, Readonly: true})
	}
	controlPlane := &config.Nodes[0]
	controlPlane.Role = v1alpha4.ControlPlaneRole
	for _, port := range s.Ports {
		mapping := v1alpha4.PortMapping{
			ListenAddress: port.Loopback, HostPort: int32(port.Host), ContainerPort: int32(port.Node), Protocol: v1alpha4.PortMappingProtocolTCP,
		}
		if port.UDP {
			mapping.Protocol = v1alpha4.PortMappingProtocolUDP
		}
		controlPlane.ExtraPortMappings = append(controlPlane.ExtraPortMappings, mapping)
	}
	return config
}

// lastLines indents the end of a program's output, without the stack trace that kubeadm puts after its error.
func lastLines(output string) string {
	output, _, _ = strings.Cut(output, "\nk8s.io/kubernetes/cmd/kubeadm")
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(output, "\r", "")), "\n")
	return "  " + strings.Join(lines[max(len(lines)-shownLines, 0):], "\n  ")
}
