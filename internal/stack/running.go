package stack

import (
	"context"
	"errors"
	"io"
	"slices"

	"devstack/internal/await"
	"devstack/internal/cluster"
	"devstack/internal/component"
	"devstack/internal/image"
	"devstack/internal/kube"
	"devstack/internal/kube/describe"
	"devstack/internal/kube/inventory"
	"devstack/internal/kube/wait"
	"devstack/internal/record"
	"devstack/internal/render"
)

// Running is a stack whose API server can be reached. Close it when the command is done.
type Running struct {
	// Components are the stack's.
	Components component.List

	stack   Stack
	rec     *record.Record
	cluster cluster.Cluster
	env     *component.Env
	// ownFiles hold this process's ports, and go with it.
	ownFiles []string
}

// describe makes the components from a record alone, for their Specs. The first pass finds their ports.
func (s Stack) describe(rec *record.Record, sources render.Set) (component.List, cluster.Cluster, error) {
	provider := s.provider(rec, "")
	all, err := components(&component.Env{Record: rec, Sources: sources, Cluster: provider.Describe(rec, nil), Report: s.report})
	if err != nil {
		return nil, nil, err
	}
	described := provider.Describe(rec, all.Ports())
	all, err = components(&component.Env{Record: rec, Sources: sources, Cluster: described, Report: s.report})
	return all, described, err
}

// attach makes the components for a cluster that can be reached, and closes that if it fails.
func (s Stack) attach(env *component.Env) (*Running, error) {
	all, err := components(env)
	if err != nil {
		env.Cluster.Close()
		return nil, err
	}
	return &Running{Components: all, stack: s, rec: env.Record, cluster: env.Cluster, env: env}, nil
}

// Open returns the stack if it runs.
func (s Stack) Open(ctx context.Context) (*Running, error) {
	rec, err := s.files.LoadCreated()
	if err != nil {
		return nil, err
	}
	return s.open(ctx, rec, render.Set{}, s.provider(rec, "").Open)
}

// open takes a provider's Open or Inspect. The components get nothing new from the host.
func (s Stack) open(ctx context.Context, rec *record.Record, sources render.Set, find func(context.Context, *record.Record, []cluster.PortRequest) (cluster.Cluster, error)) (*Running, error) {
	all, err := components(&component.Env{Record: rec, Cluster: s.provider(rec, "").Describe(rec, nil), Report: s.report})
	if err != nil {
		return nil, err
	}
	c, err := find(ctx, rec, all.Ports())
	if err != nil {
		return nil, err
	}
	images := image.NewLoader(image.Recorded(rec.Images), false, s.report)
	return s.attach(&component.Env{Record: rec, Previous: rec.Given.Profile, Sources: sources, Cluster: c, Images: images, Report: s.report})
}

// Close ends the port-forwards, and removes the files that name them.
func (r *Running) Close() {
	r.cluster.Close()
	for _, name := range r.ownFiles {
		_ = r.stack.files.Dir.Delete(name) // it goes with the stack in any case
	}
}

// writeOwnFiles is for a command that runs a program with the stack's variables. On kind, up's files stay valid.
func (r *Running) writeOwnFiles() (err error) {
	if r.cluster.External() {
		r.ownFiles, err = r.Components.WriteFiles(r.rec)
	}
	return err
}

// runner starts the steps, and with them the components.
func (r *Running) runner(steps ...component.Component) component.Runner {
	return component.Runner{
		Components: slices.Concat(steps, r.Components), State: r.rec, Report: r.stack.report,
		Explainer: wait.Explainer{Client: r.cluster.Kube()}, Snapshots: r.stack.snapshots(),
	}
}

// backUp copies the stack's files into the cluster. It runs even if the command has failed, and its own errors are warnings.
func (r *Running) backUp(ctx context.Context, earlierControllers []kube.Ref) {
	if errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = await.CleanupContext(ctx)
		defer cancel()
	}
	if err := r.cluster.BackUp(ctx, inventory.Extend(earlierControllers, r.Components.Controllers())); err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		r.stack.report.Warnf("the stack's files could not be copied into the cluster, so they cannot be rebuilt if they are lost: %v", err)
	}
}

// openLocked is Open for a command that needs the stack to itself, and its data whole.
func (s Stack) openLocked(ctx context.Context) (r *Running, release func(), err error) {
	unlock, err := s.lockAndRecover(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err = s.finishRestore(ctx); err == nil {
		r, err = s.Open(ctx)
	}
	if err != nil {
		unlock()
		return nil, nil, err
	}
	return r, func() { r.Close(); unlock() }, nil
}

// Components names those of a stack from its files alone.
func (s Stack) Components() ([]string, error) {
	rec, err := s.files.LoadCreated()
	if err != nil {
		return nil, err
	}
	all, _, err := s.describe(rec, render.Set{})
	return all.Services().Names(), err
}

// Logs is that of the components, without secrets.
func (r *Running) Logs(ctx context.Context, names []string, options describe.LogOptions, out io.Writer) error {
	return r.Components.Logs(ctx, r.cluster.Kube(), names, options, r.stack.files.Mask.Writer(out))
}
