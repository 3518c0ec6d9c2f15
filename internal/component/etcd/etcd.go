// Package etcd is the stack's own etcd: its pod, its seeds, its two kinds of wipe, and the etcd commands.
package etcd

import (
	"context"
	"fmt"
	"net/netip"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"devstack/internal/builtin"
	"devstack/internal/cluster"
	"devstack/internal/component"
	"devstack/internal/kube"
	"devstack/internal/kube/wait"
	"devstack/internal/profile"
	"devstack/internal/progress"
	"devstack/internal/skydns"
)

const (
	// In etcd's pod and at its ClusterIP.
	clientPort = 2379
	stateKey   = "etcd"
	podName    = profile.EtcdName + "-0"
)

var statefulSet = builtin.Pods(profile.EtcdName)

// Etcd is the stack's throwaway etcd.
type Etcd struct {
	env    *component.Env
	kube   *kube.Client
	config profile.Etcd
	port   cluster.Port
	state  savedState
}

type savedState struct {
	// SeededUID is that of the last pod that got the seeds.
	SeededUID string `json:"sown,omitempty"`
}

// New returns the stack's etcd, which may be off.
func New(env *component.Env) *Etcd {
	e := &Etcd{env: env, kube: env.Cluster.Kube(), config: env.Profile().Etcd, port: env.Port(profile.EtcdName)}
	env.Fail(env.Record.Load(stateKey, &e.state))
	return e
}

// Components is empty if etcd is off.
func (e *Etcd) Components() component.List {
	if !e.config.Enabled {
		return nil
	}
	return component.List{e}
}

// Spec describes etcd.
func (e *Etcd) Spec() component.Spec {
	return component.Spec{
		Name: profile.EtcdName, BuiltIn: true, Data: "etcd keys", InPlace: true, Pods: statefulSet,
		Ports: []cluster.PortRequest{{
			Name: cluster.PortName(profile.EtcdName), Namespace: builtin.Namespace, Service: profile.EtcdName,
			ClusterIP: netip.AddrPortFrom(e.config.ClusterIP, clientPort),
		}},
		Variables:     map[string]string{profile.EtcdClusterIPVariable: e.config.ClusterIP.String()},
		HostVariables: map[string]string{profile.EtcdEndpointVariable: e.endpoint(), profile.EtcdctlEndpointsVariable: e.endpoint()},
		Address:       component.Address{FromHost: e.endpoint(), FromPods: e.ClusterEndpoint()},
	}
}

// endpoint is etcd's URL for the host.
func (e *Etcd) endpoint() string { return "http://" + e.port.Address() }

// Prepare makes sure that a reset wipes nothing that it could not put back.
func (e *Etcd) Prepare(ctx context.Context, operation component.Operation) error {
	if _, err := e.seeds(); err != nil || operation != component.Up && operation != component.DryRun {
		return err
	}
	if before := e.env.Previous.Etcd; operation == component.Up && before.Enabled && before.Gateway != e.config.Gateway {
		e.env.Report.Notef("etcd.gateway has changed, so etcd's pod is replaced and its data is wiped")
	}
	return e.checkAddress(ctx)
}

// Start also writes the seeds: always in an up, and otherwise into a store that has not had them.
func (e *Etcd) Start(ctx context.Context, mode component.Mode) error {
	if mode.Operation.InPlace() && mode.Reason == component.Wipe {
		return progress.Step(e.env.Report, "Wipe etcd in place", func() error { return e.wipeInPlace(ctx, "") })
	}
	title, start := "Wait for etcd", e.waitForPod
	if mode.Reason == component.Wipe {
		title, start = "Wipe etcd", e.wipe
	}
	if err := progress.Step(e.env.Report, title, func() error { return start(ctx) }); err != nil {
		return err
	}
	return e.seed(ctx, mode.Operation.Applies())
}

// Probe reads a key from the host, and asks whether etcd would accept a write.
func (e *Etcd) Probe(ctx context.Context) error {
	if err := wait.Ready(ctx, e.kube, statefulSet); err != nil {
		return err
	}
	if err := e.answers(ctx); err != nil {
		return err
	}
	if err := e.connect(ctx, func(c connection) error { return c.acceptsWrites(ctx) }); err != nil {
		return err
	}
	return e.checkKeysSeeded(ctx)
}

func (e *Etcd) answers(ctx context.Context) error {
	_, err := e.once(ctx, clientv3.OpGet("/"+builtin.UniqueName()))
	return err
}

// Check writes a key from the host and reads it back.
func (e *Etcd) Check(ctx context.Context) error {
	entry := skydns.Entry{Key: "/" + builtin.UniqueName(), Value: builtin.UniqueName()}
	err := e.WithTemporaryKeys(ctx, []skydns.Entry{entry}, func() error {
		value, err := e.Get(ctx, entry.Key)
		if err == nil && string(value) != entry.Value {
			return fmt.Errorf("a key written as %q read back as %q", entry.Value, value)
		}
		return err
	})
	if err != nil {
		return err
	}
	return e.checkKeysSeeded(ctx)
}

// Generation is the UID of etcd's pod, whose emptyDir has the store.
func (e *Etcd) Generation(ctx context.Context) (string, error) {
	return builtin.PodUID(ctx, e.kube, profile.EtcdName)
}

// ProcessID changes whenever etcd's process is another one.
func (e *Etcd) ProcessID(ctx context.Context) (string, error) {
	pods, err := e.kube.Pods(ctx, statefulSet)
	var ids []string
	for _, pod := range pods {
		for _, container := range pod.Status.ContainerStatuses {
			ids = append(ids, container.ContainerID)
		}
	}
	return strings.Join(ids, " "), err
}

// ClusterEndpoint is etcd's URL for pods.
func (e *Etcd) ClusterEndpoint() string {
	return "http://" + netip.AddrPortFrom(e.config.ClusterIP, clientPort).String()
}
