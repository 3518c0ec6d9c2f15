package stack

import (
	"context"
	"fmt"
	"slices"
	"time"

	"devstack/internal/await"
	"devstack/internal/component"
	"devstack/internal/profile"
	"devstack/internal/progress"
	"devstack/internal/workload"
)

// Not a name that a component or a check can have.
const groundTask = ""

// converge wipes the components named, starts the others, and returns once every check passes. Each goes ahead as soon
// as what it needs works. prepare runs when the nodes are Ready, before any workload.
func (r *Running) converge(ctx context.Context, wipe []string, prepare func(context.Context) error) error {
	tasks := []await.Task{{Name: groundTask, Run: func(ctx context.Context) error {
		if err := progress.Step(r.report, "Wait for the nodes", func() error { return r.cluster.Start(ctx) }); err != nil {
			return fmt.Errorf("the cluster is not ready: %w", err)
		}
		return prepare(ctx)
	}}}
	// The cluster's check comes after the workloads, one of which may be the webhook that admits pods.
	beforeCluster, beforeChecks := []string{groundTask}, []string{}
	for _, p := range r.parts() {
		needs := r.needs(p.Name())
		if _, own := p.(*workload.Workload); own {
			// Any pod may look a name up, and CoreDNS may be about to be replaced.
			needs, beforeCluster = append(needs, groundTask, component.DNSName), append(beforeCluster, p.Name())
		}
		beforeChecks = append(beforeChecks, p.Name())
		tasks = append(tasks, await.Task{Name: p.Name(), Needs: needs, Run: func(ctx context.Context) error {
			return r.bringUp(ctx, p, slices.Contains(wipe, p.Name()))
		}})
	}
	tasks = append(tasks, await.Task{Name: profile.ClusterCheck, Needs: beforeCluster, Run: func(ctx context.Context) error {
		if err := r.untilPassed(ctx, profile.ClusterCheck, builtInPause, r.cluster.Check); err != nil {
			return fmt.Errorf("the cluster is not ready: %w", err)
		}
		return nil
	}})
	for _, c := range r.ownChecks() {
		tasks = append(tasks, await.Task{Name: "check " + c.name, Needs: beforeChecks, Run: func(ctx context.Context) error {
			limited, cancel := c.limit(ctx)
			defer cancel()
			if err := r.untilPassed(limited, c.name, ownCheckPause, c.Run); err != nil {
				return fmt.Errorf("check %s failed: %w", c.name, r.kube.Explain(ctx, c.About(), err))
			}
			return nil
		}})
	}
	return await.Graph(ctx, tasks...)
}

func (r *Running) bringUp(ctx context.Context, p part, wipe bool) error {
	title, work := "Wait for ", p.Start
	w, own := p.(*workload.Workload)
	switch {
	case own && wipe:
		title, work = "Restart ", p.Wipe
	case wipe:
		title, work = "Wipe ", p.Wipe
	case own && w.Declared():
		title = "Install "
	}
	err := progress.Step(r.report, title+p.Name(), func() error { return work(ctx) })
	if err == nil {
		err = r.untilPassed(ctx, p.Name(), builtInPause, p.Check)
	}
	if err != nil {
		return fmt.Errorf("%s is not ready: %w", p.Name(), r.kube.Explain(ctx, p.Workload(), err))
	}
	return nil
}

func (r *Running) untilPassed(ctx context.Context, name string, pause time.Duration, check func(context.Context) error) error {
	var last string
	return progress.Step(r.report, "Check "+name, func() error {
		return await.Every(ctx, pause, func() error {
			err := check(ctx)
			if err != nil && err.Error() != last {
				last = err.Error()
				r.report.Debugf("not yet: %s", last)
			}
			return err
		})
	})
}
