package setup

import (
	"context"
	"fmt"
	"time"

	"devstack/internal/await"
	"devstack/internal/cluster"
	"devstack/internal/component"
	"devstack/internal/kube"
	"devstack/internal/progress"
)

// How long the nodes get to notice a CNI whose pods are ready.
const networkTimeout = 45 * time.Second

// waitForNodes ends when they are Ready.
type waitForNodes struct {
	env  *component.Env
	spec component.Spec
}

func (s waitForNodes) Spec() component.Spec      { return s.spec }
func (waitForNodes) Check(context.Context) error { return nil }

func (s waitForNodes) Start(ctx context.Context, _ component.Mode) error {
	if err := progress.Step(s.env.Report, "Wait for the nodes", func() error { return awaitNodes(ctx, s.env.Cluster) }); err != nil {
		return fmt.Errorf("the cluster is not ready: %w", err)
	}
	return nil
}

func awaitNodes(ctx context.Context, c cluster.Cluster) error {
	return kube.Until(ctx, func() error { return c.NodesReady(ctx) }, kube.Labelled(c.Kube().CoreV1().Nodes(), ""))
}

// networkInstalled follows the network's workloads. What they have made counts as part of the new cluster.
type networkInstalled struct {
	env      *component.Env
	services component.List
}

func (s networkInstalled) Spec() component.Spec {
	return component.Spec{
		Name: "installing the pod network", Role: component.Step,
		After:  s.services.Where(func(s component.Spec) bool { return s.Network }).Names(),
		Before: s.services.Where(func(s component.Spec) bool { return !s.Network && !s.BuiltIn }).Names(),
	}
}

func (networkInstalled) Check(context.Context) error { return nil }

func (s networkInstalled) Start(ctx context.Context, mode component.Mode) error {
	if !s.env.Record.BaselinePending || !mode.Operation.Applies() {
		return nil
	}
	limited, cancel := await.Within(ctx, networkTimeout)
	defer cancel()
	if err := awaitNodes(limited, s.env.Cluster); err != nil {
		return fmt.Errorf("workload %s is ready and has brought no pod network (see cluster.cni): %w", s.env.Profile().Cluster.CNI, err)
	}
	return saveBaseline(ctx, s.env, time.Time{})
}
