package kcp

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"devstack/internal/component"
	"devstack/internal/kube"
	"devstack/internal/kube/diff"
	"devstack/internal/kube/inventory"
	"devstack/internal/profile"
)

// pruneEarly prunes the workspaces of a running kcp before the cluster is pruned, while the agents that have left the
// profile with them can still remove their finalizers.
type pruneEarly struct{ kcp *KCP }

func (pruneEarly) Spec() component.Spec {
	return component.Spec{Name: "pruning a running kcp", Role: component.Step, After: []string{component.NodesStep}, Before: []string{component.SetUpStep}}
}

func (s pruneEarly) Start(ctx context.Context, mode component.Mode) error {
	if mode.Operation != component.Up || len(s.kcp.pathsToPrune()) == 0 || s.kcp.Probe(ctx) != nil {
		return nil //nolint:nilerr // pruneLate waits for kcp
	}
	return s.kcp.prune(ctx)
}

func (pruneEarly) Check(context.Context) error { return nil }

// pruneLate prunes them once kcp works, if pruneEarly could not, and before anything else uses kcp.
type pruneLate struct{ kcp *KCP }

func (s pruneLate) Spec() component.Spec {
	spec := component.Spec{Name: "pruning kcp", Role: component.Step, After: []string{component.SetUpStep, profile.KCPName}}
	for name, needs := range s.kcp.env.Profile().Needs() {
		if slices.Contains(needs, profile.KCPName) {
			spec.Before = append(spec.Before, name)
		}
	}
	return spec
}

func (s pruneLate) Start(ctx context.Context, mode component.Mode) error {
	if !mode.Operation.Applies() || s.kcp.pruned {
		return nil
	}
	return s.kcp.prune(ctx)
}

func (pruneLate) Check(context.Context) error { return nil }

func (k *KCP) prune(ctx context.Context) error {
	k.pruned = true
	return k.eachToPrune(ctx, func(made inventory.Inventory, wanted []kube.Ref) error {
		left, err := made.Prune(ctx, wanted, true)
		if err != nil {
			return err
		}
		return k.update(func(state *savedState) { state.setInventory(made.Workspace, left) })
	})
}

// pathsToPrune lists the workspaces from whose inventory something has left, each before its parent.
func (k *KCP) pathsToPrune() (paths []string) {
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(k.state.Inventories))) {
		if len(kube.Without(k.state.Inventories[path], k.env.Sources.WorkspaceInventory(k.config, path))) > 0 {
			paths = append(paths, path)
		}
	}
	return paths
}

// eachToPrune gives a workspace that is not open an empty inventory.
func (k *KCP) eachToPrune(ctx context.Context, visit func(made inventory.Inventory, wanted []kube.Ref) error) error {
	for _, path := range k.pathsToPrune() {
		w, err := k.workspace(path)
		if err != nil {
			return err
		}
		made := inventory.Inventory{Client: w.client, Report: k.env.Report, Workspace: path}
		open, err := w.isOpen(ctx)
		if open {
			made.Refs = k.state.Inventories[path]
		}
		if err == nil {
			err = visit(made, k.env.Sources.WorkspaceInventory(k.config, path))
		}
		if err != nil {
			return fmt.Errorf("workspace %s: %w\nIf the error persists, run %s, and then up again", path, err, k.env.Command("reset kcp"))
		}
	}
	return nil
}

// Plan tells the workspaces whether kcp keeps its data, and lists what would be pruned from them.
func (k *KCP) Plan(ctx context.Context, plan *component.Plan) error {
	before := k.env.Previous.KCP
	if !before.Enabled && !plan.NewCluster {
		plan.Add(diff.Create, "component "+profile.KCPName)
	}
	if !before.Enabled || before.OwnPod() != k.config.OwnPod() || plan.ChangesAny(k.pods().Objects) {
		plan.Empty[profile.KCPName] = true
		return nil
	}
	if plan.Unknown[profile.KCPName] = k.answers(ctx) != nil; plan.Unknown[profile.KCPName] {
		plan.Add("wait for", "kcp, which must answer before its workspaces can be compared")
		return nil
	}
	return k.eachToPrune(ctx, func(made inventory.Inventory, wanted []kube.Ref) error {
		steps, err := made.Plan(ctx, wanted, k.state.Inventories)
		plan.Steps = append(plan.Steps, steps...)
		return err
	})
}
