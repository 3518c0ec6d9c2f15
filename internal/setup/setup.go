// Package setup has the steps that prepare a cluster for the components: waiting for the nodes, loading images, pruning,
// and applying Namespaces and CRDs.
package setup

import (
	"context"

	"devstack/internal/await"
	"devstack/internal/component"
	"devstack/internal/kube"
	"devstack/internal/kube/inventory"
	"devstack/internal/kube/wait"
	"devstack/internal/manifest"
	"devstack/internal/progress"
	"devstack/internal/record"
)

// Install is what an operation applies. Its zero value is for one that applies nothing.
type Install struct {
	Resources component.Resources
	// EarlierControllers are those of the workloads before this command.
	EarlierControllers []kube.Ref
	// NewCluster means that this command has made the cluster.
	NewCluster bool
}

// Steps are those that every run begins with. Nodes become Ready by themselves with kind's network. With the
// profile's own CNI, the set-up and the network's workloads have to come before that.
func Steps(env *component.Env, all component.List, install Install) component.List {
	setUp := setUp{env, all, install}
	if env.Profile().Cluster.CNI == "" {
		return component.List{waitForNodes{env, component.Spec{Name: component.NodesStep, Role: component.Step}}, setUp}
	}
	services := all.Services()
	// DNS does not wait for the network's workloads, since some of their pods may need DNS.
	nodes := waitForNodes{env, component.Spec{
		Name: "waiting for the pod network", Role: component.Step, After: []string{component.SetUpStep},
		Before: services.Where(func(s component.Spec) bool { return !s.Network }).Names(),
	}}
	return component.List{nodes, setUp, networkInstalled{env, services}}
}

// setUp is component.SetUpStep.
type setUp struct {
	env *component.Env
	all component.List
	Install
}

func (setUp) Spec() component.Spec {
	return component.Spec{Name: component.SetUpStep, Role: component.Step, After: []string{component.NodesStep}}
}

func (setUp) Check(context.Context) error { return nil }

func (s setUp) Start(ctx context.Context, mode component.Mode) error {
	return await.All(ctx, func(ctx context.Context) error {
		if err := s.env.Cluster.RejectUnroutable(ctx); err != nil && ctx.Err() == nil {
			s.env.Report.Notef("If etcd's pod is deleted by hand, DNS may take 25 s to come back: %v", err)
		}
		return nil
	}, func(ctx context.Context) error {
		if !mode.Operation.Applies() {
			return nil
		}
		return s.apply(ctx)
	})
}

func (s setUp) apply(ctx context.Context) error {
	client, shared := s.env.Cluster.Kube(), s.Resources.Shared
	if err := await.All(ctx, s.keepBaseline, func(ctx context.Context) error { return LoadImages(ctx, s.env, s.all, false) }); err != nil {
		return err
	}
	// First, since what has left may hold a name or a port that something new needs.
	if err := Prune(ctx, s.env, s.Resources.Wanted(s.env.Record.Inventory), s.EarlierControllers, false); err != nil || len(shared) == 0 {
		return err
	}
	return progress.Step(s.env.Report, "Apply namespaces and CRDs", func() error {
		if err := client.Apply(ctx, kube.FieldManager, shared...); err != nil {
			return err
		}
		return wait.For(ctx, client, kube.ObjectSet{Objects: kube.Refs(shared)})
	})
}

// LoadImages gets the components' images into the nodes.
func LoadImages(ctx context.Context, env *component.Env, all component.List, onlyEarly bool) error {
	var images []manifest.Image
	for _, wanted := range all.Images() {
		if wanted.Early || !onlyEarly {
			images = append(images, wanted.Image)
		}
	}
	return env.Images.Load(ctx, images)
}

// Inventory has the objects that the record lists.
func Inventory(env *component.Env, controllers []kube.Ref) inventory.Inventory {
	return inventory.Inventory{Client: env.Cluster.Kube(), Report: env.Report, Refs: env.Record.Inventory, Controllers: kube.ObjectSet{Objects: controllers}}
}

// Prune deletes those that are not wanted, and records which are left.
func Prune(ctx context.Context, env *component.Env, wanted, controllers []kube.Ref, podsReplaced bool) error {
	left, err := Inventory(env, controllers).Prune(ctx, wanted, podsReplaced)
	if err != nil {
		return err
	}
	return env.Record.Update(func(rec *record.Data) { rec.Inventory = left })
}
