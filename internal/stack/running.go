package stack

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"devstack/internal/component"
	"devstack/internal/kind"
	"devstack/internal/kube"
	"devstack/internal/state"
	"devstack/internal/workload"
)

// part is what a stack needs of each component.
type part interface {
	Name() string
	Workload() kube.Workload
	// Start returns once the pods are up to date and Ready.
	Start(context.Context) error
	// Wipe destroys the data and returns once new pods are Ready.
	Wipe(context.Context) error
	// Probe is a quick question from the host that writes nothing.
	Probe(context.Context) error
	// Check is a real use that leaves nothing behind.
	Check(context.Context) error
}

// builtIn is a component of devstack's own.
type builtIn interface {
	part
	// Objects are applied, and deleted when they are no longer returned.
	Objects(context.Context) ([]kube.Object, error)
}

// Running is a stack whose control plane's container runs.
type Running struct {
	Stack
	rec *record
	// saving guards rec while components are being installed.
	saving    sync.Mutex
	kube      *kube.Client
	cluster   component.Cluster
	etcd      component.Etcd
	dns       component.DNS
	kcp       component.KCP
	workloads []*workload.Workload
	// earlier has the objects of the workloads as they were before this up.
	earlier kube.Workload
}

// Open returns the stack if it runs. It asks the engine first: a stopped stack's ports may be somebody else's by now.
func (s Stack) Open(ctx context.Context) (*Running, error) {
	rec, err := s.createdRecord()
	if err != nil {
		return nil, err
	}
	cluster, err := s.engine.Find(ctx, s.name)
	switch {
	case err != nil:
		return nil, err
	case cluster.StackID != rec.ID:
		return nil, fmt.Errorf("the cluster of stack %s is not in this engine; if it was deleted, %s makes it again", s.name, s.command("up"))
	case !cluster.ControlPlaneRuns():
		return nil, fmt.Errorf("stack %s is stopped; %s resumes it", s.name, s.command("up"))
	}
	return s.connect(rec)
}

// connect reads the stack's files and contacts nothing.
func (s Stack) connect(rec *record) (*Running, error) {
	kubeconfig, err := s.readFile(kubeconfigFile)
	if err != nil {
		return nil, err
	}
	client, err := kube.NewClient(kubeconfig, s.contextName(false))
	if err != nil {
		return nil, fmt.Errorf("%w; %s writes it again", err, s.command("up"))
	}
	r := s.assemble(rec, client)
	if r.kcp.Config.Enabled {
		keys, err := state.Load[component.KCPKeys](s.dir, kcpKeysFile)
		if err != nil {
			return nil, err
		}
		if keys == nil {
			return nil, fmt.Errorf("%s is missing; %s makes new keys", s.dir.Path(kcpKeysFile), s.command("up"))
		}
		r.kcp.Keys = *keys
	}
	return r, nil
}

func (s Stack) assemble(rec *record, client *kube.Client) *Running {
	p, ports := rec.Given.Profile, rec.Cluster.Ports
	r := &Running{Stack: s, rec: rec, kube: client}
	r.cluster = component.Cluster{Kube: client, Nodes: kind.NodeNames(s.name, rec.Cluster.Workers), HasWorkloads: len(p.Workloads) > 0}
	r.etcd = component.Etcd{Kube: client, Config: p.Etcd, Port: ports.Etcd}
	r.dns = component.DNS{Kube: client, Zones: p.DNS.Zones, Etcd: r.etcd, Port: ports.DNS}
	r.kcp = component.KCP{Kube: client, Config: p.KCP, Port: ports.KCP, Context: s.contextName(true)}
	for _, name := range p.WorkloadNames() {
		r.workloads = append(r.workloads, workload.New(name, p, r.dns, r.ports(), rec.Workloads[name]))
	}
	return r
}

func (r *Running) ports() workload.Ports {
	return workload.Ports{Exposed: r.rec.Exposed, Unreachable: func(ctx context.Context, nodePorts []int) ([]int, error) {
		return r.engine.Unreachable(ctx, r.name, nodePorts)
	}}
}

func (s Stack) readFile(file string) ([]byte, error) {
	content, err := os.ReadFile(s.dir.Path(file))
	if err != nil {
		return nil, fmt.Errorf("%w; %s writes it again", err, s.command("up"))
	}
	return content, nil
}

func (r *Running) builtIns() []builtIn {
	all := []builtIn{r.dns}
	if r.etcd.Config.Enabled {
		all = []builtIn{r.etcd, r.dns}
	}
	if r.kcp.Config.Enabled {
		all = append(all, r.kcp)
	}
	return all
}

// parts lists each component after those that it needs.
func (r *Running) parts() []part {
	var all []part
	for _, b := range r.builtIns() {
		all = append(all, b)
	}
	for _, w := range r.workloads {
		all = append(all, w)
	}
	return all
}

// needs names the components whose data the one named depends on.
func (r *Running) needs(name string) []string {
	if name == component.DNSName && r.etcd.Config.Enabled {
		return []string{component.EtcdName} // the records are keys in etcd
	}
	return slices.Clone(r.rec.Given.Profile.Workloads[name].Needs)
}

func (r *Running) part(name string) (part, error) {
	var names []string
	for _, p := range r.parts() {
		if p.Name() == name {
			return p, nil
		}
		names = append(names, p.Name())
	}
	return nil, refuse("stack %s has no component %q; it has %s", r.name, name, strings.Join(names, ", "))
}

// Logs copies a component's logs to out.
func (r *Running) Logs(ctx context.Context, name string, follow bool, out io.Writer) error {
	p, err := r.part(name)
	if err != nil {
		return err
	}
	if err := r.kube.Logs(ctx, p.Workload(), follow, r.mask.Writer(out)); err != nil {
		return fmt.Errorf("the logs of %s: %w", name, err)
	}
	return nil
}

// Components names the components of a stack from its files alone.
func (s Stack) Components() ([]string, error) {
	rec, err := s.createdRecord()
	if err != nil {
		return nil, err
	}
	r, err := s.connect(rec)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, p := range r.parts() {
		names = append(names, p.Name())
	}
	return names, nil
}
