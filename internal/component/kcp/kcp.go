// Package kcp is the stack's kcp: its pod and spare, its keys, and the profile's workspaces and users.
package kcp

import (
	"context"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"devstack/internal/await"
	"devstack/internal/builtin"
	"devstack/internal/cluster"
	"devstack/internal/component"
	"devstack/internal/kube"
	"devstack/internal/kube/wait"
	"devstack/internal/manifest"
	"devstack/internal/profile"
	"devstack/internal/progress"
)

// DefaultImage is the published kcp that a stack gets unless told otherwise.
const DefaultImage = "ghcr.io/kcp-dev/kcp:v0.32.3"

// What kcp and its spare use when idle, rounded up.
const memoryBytes, spareMemoryBytes = 400 << 20, 250 << 20

// KCP is the stack's throwaway kcp, with its embedded etcd.
type KCP struct {
	env    *component.Env
	kube   *kube.Client
	config profile.KCP
	port   cluster.Port
	keys   keySet
	// keysErr is not fatal to commands that do not use kcp.
	keysErr error
	// server talks to kcp as its admin, from the host.
	server *kube.Client
	// workspaces are the profile's, by path.
	workspaces map[string]*workspace
	// fingerprint is from Prepare, and makes a rebuilt image replace the pod.
	fingerprint string
	// podBefore served when this command began. restored means that the command has put a snapshot into kcp.
	podBefore types.UID
	restored  bool

	mu     sync.Mutex
	state  savedState
	pruned bool
}

// New returns the stack's kcp, which may be off.
func New(env *component.Env) *KCP {
	k := &KCP{env: env, kube: env.Cluster.Kube(), config: env.Profile().KCP, port: env.Port(profile.KCPName), workspaces: map[string]*workspace{}}
	if env.Fail(env.Record.Load(stateKey, &k.state)); !k.config.Enabled {
		return k
	}
	k.keys, k.keysErr = k.loadKeys()
	var err error
	if k.server, err = k.Client(""); err != nil {
		env.Fail(fmt.Errorf("%s: %w", env.Record.Files().Dir.Path(keysFile), err))
		k.config.Enabled = false
	}
	for _, path := range k.config.WorkspacePaths() {
		k.workspaces[path], err = k.workspace(path)
		env.Fail(err)
	}
	return k
}

// Components are kcp, and the steps for its workspaces and users.
func (k *KCP) Components() component.List {
	if !k.config.Enabled {
		return component.List{disabled{k}}
	}
	all := component.List{k, pruneEarly{k}, pruneLate{k}}
	for _, path := range k.config.WorkspacePaths() {
		all = append(all, k.workspaces[path])
	}
	return append(all, users{k})
}

// Alias is a name in the URLs that kcp publishes, which DNS must lead to kcp's Service. It may be empty.
func (k *KCP) Alias() string { return k.state.Reach.Name }

// Spec describes kcp.
func (k *KCP) Spec() component.Spec {
	kubeconfig := k.env.Record.Files().Dir.Path(k.kubeconfigFile())
	spec := component.Spec{
		Name: profile.KCPName, BuiltIn: true, Data: "kcp workspaces", Needs: k.config.Runners(), RunsOn: k.config.Runners(), Pods: k.pods(),
		Ports:         []cluster.PortRequest{{Name: cluster.PortName(profile.KCPName), Namespace: builtin.Namespace, Service: profile.KCPName}},
		HostVariables: map[string]string{profile.KCPKubeconfigVariable: kubeconfig, profile.KCPURLVariable: k.URL()},
		Address:       component.Address{FromHost: k.URL(), FromPods: k.ClusterURL(), ReachFrom: k.state.Reach.From, PublishedURL: k.PublishedURL()},
	}
	if spec.MemoryBytes = memoryBytes; k.config.Spare {
		spec.MemoryBytes += spareMemoryBytes
	}
	if k.config.OwnPod() {
		spec.CheckLate = true // it takes about as long as seeding a workspace
		spec.Images = []cluster.Image{{Image: manifest.Image{Name: k.config.Image}, Early: true}}
	}
	if !k.port.Forwarded {
		who := map[string]string{profile.FromHost: "the host", profile.FromCluster: "pods", profile.FromBoth: "the host and pods"}[k.state.Reach.From]
		spec.Address.Lines = []string{
			k.URL() + ", from pods " + k.ClusterURL(),
			profile.KCPKubeconfigVariable + "=" + kubeconfig,
			fmt.Sprintf("publishes %s, for %s (reachFrom: %s)", k.PublishedURL(), who, k.state.Reach.From),
		}
	}
	return spec
}

// Describe adds the state of the spare.
func (k *KCP) Describe(ctx context.Context, address *component.Address) {
	if address.Spare, _ = k.spareState(ctx); address.Spare != "" { // a stack works without it
		address.Lines = append(address.Lines, "spare: "+address.Spare)
	}
}

// pods names what runs the kcp that serves, unless the profile's workloads do.
func (k *KCP) pods() kube.ObjectSet {
	if k.config.RunBy != nil {
		return kube.ObjectSet{}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return builtin.Pods(kcpSet(k.state.Swapped))
}

// Prepare resolves kcp's image.
func (k *KCP) Prepare(ctx context.Context, operation component.Operation) error {
	if k.keysErr != nil {
		return k.keysErr
	}
	filesChanged := false
	if k.config.OwnPod() {
		switch pod, err := k.pod(ctx); {
		case err == nil:
			k.podBefore, filesChanged = pod.UID, pod.Annotations[filesAnnotation] != digestOf(k.files())
		case !apierrors.IsNotFound(err):
			return fmt.Errorf("reading kcp's pod: %w", err)
		}
	}
	if k.config.OwnPod() && operation.Applies() {
		fingerprints, err := k.env.Images.Resolve(ctx, []manifest.Image{{Name: k.config.Image}})
		if k.fingerprint = fingerprints[k.config.Image]; err != nil {
			return err
		}
	}
	if before := k.env.Previous.KCP; operation == component.Up && before.Enabled && (filesChanged || podSettings(before) != podSettings(k.config)) {
		k.env.Report.Notef("kcp's image or settings have changed, so its pod is replaced and its data is wiped")
	}
	return nil
}

func podSettings(k profile.KCP) string {
	return profile.Comparable(profile.KCP{Image: k.Image, Args: k.Args, FeatureGates: k.FeatureGates, Batteries: k.Batteries, Resources: k.Resources, ReachFrom: k.ReachFrom})
}

// Start waits for kcp, after a wipe for an empty one.
func (k *KCP) Start(ctx context.Context, mode component.Mode) error {
	title, start := "Wait for kcp", func(ctx context.Context) error { return wait.Supervise(ctx, k.kube, k.pods(), nil, k.start) }
	if mode.Reason == component.Wipe {
		title, start = "Wipe kcp", k.wipe
	}
	err := progress.Step(k.env.Report, title, func() error {
		if err := start(ctx); err != nil || k.config.RunBy != nil {
			return err
		}
		return k.awaitPublishedURL(ctx)
	})
	if err != nil {
		return err
	}
	unused := k.Unused(ctx)
	if unused {
		_, _ = k.addProxy(ctx) // so that it runs by the time that the snapshot initial is saved, which reports a failure
	}
	if k.config.OwnPod() && k.env.Record.Cluster.Tuned && (unused || mode.Operation.Applies()) {
		go k.keepEstablishing(ctx, k.URL()) // for the seeds, until all components have started
	}
	return nil
}

// start also finishes a change to the spare that was interrupted.
func (k *KCP) start(ctx context.Context) error {
	switch {
	case k.config.RunBy != nil:
		return await.Poll(ctx, func() error { return k.answers(ctx) })
	case k.config.Spare:
		return k.finishSwap(ctx)
	}
	return k.waitForPod(ctx)
}

func (k *KCP) waitForPod(ctx context.Context) error {
	if wait.Ready(ctx, k.kube, k.pods()) == nil {
		return wait.For(ctx, k.kube, k.pods())
	}
	return k.establishCRDsEarly(ctx, func() error { return wait.For(ctx, k.kube, k.pods()) })
}

// wipe deletes kcp's pod, and with it all workspaces. The spare takes its place, if there is one.
// Workloads that run kcp have been wiped by now.
func (k *KCP) wipe(ctx context.Context) error {
	switch spare, err := k.spareState(ctx); {
	case err != nil:
		return err
	case spare == spareReady || spare == spareBooting:
		return k.swap(ctx)
	case k.config.RunBy == nil:
		if err := k.establishCRDsEarly(ctx, func() error { return wait.Replace(ctx, k.kube, k.pods()) }); err != nil {
			return err
		}
	}
	return k.start(ctx)
}

func (k *KCP) answers(ctx context.Context) error {
	if k.keysErr != nil {
		return await.Permanent(k.keysErr)
	}
	return k.server.Readyz(ctx)
}

// Probe asks kcp from the host whether it is ready.
func (k *KCP) Probe(ctx context.Context) error {
	if err := wait.Ready(ctx, k.kube, k.pods()); err != nil {
		return err
	}
	return k.answers(ctx)
}

// Generation changes when kcp has lost its data, and when a user's kubeconfig has changed, which no pod reads twice.
func (k *KCP) Generation(ctx context.Context) (string, error) {
	id, err := k.dataID(ctx, k.server)
	return k.withCredentials(id), err
}

func (k *KCP) withCredentials(id string) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.state.Credentials == 0 {
		return id
	}
	return fmt.Sprint(id, "/", k.state.Credentials)
}
