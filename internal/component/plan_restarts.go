package component

import (
	"context"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"devstack/internal/await"
	"devstack/internal/cluster"
	"devstack/internal/kube"
	"devstack/internal/kube/diff"
)

// readOnly lets a plan follow the runner's rule without recording anything.
type readOnly struct{ State }

func (readOnly) Save(string, any) error { return nil }

// PlanRestarts follows AddChanges, and adds the workloads that an up would start again.
func (r Runner) PlanRestarts(ctx context.Context, plan *Plan) error {
	specs := r.Components.Specs()
	generations, err := loadGenerations(readOnly{r.State}, specs)
	if err != nil {
		return err
	}
	again := make([]bool, len(specs))
	// The needs that cannot be asked are taken to be unchanged.
	var unknown sync.Map
	var tasks []await.Task
	for i, c := range r.Components {
		spec := specs[i]
		var needs []string
		for _, other := range specs {
			if slices.Contains(spec.Needs, taskName(other)) {
				needs = append(needs, other.Name)
			}
		}
		tasks = append(tasks, await.Task{Name: taskName(spec), Needs: needs, Run: func(ctx context.Context) error {
			spec.Needs = slices.DeleteFunc(slices.Clone(needs), func(need string) bool { _, is := unknown.Load(need); return is })
			outdated, resetPending, err := generations.compare(spec)
			if err != nil || spec.Role == Check {
				return err
			}
			again[i] = reason(spec, Options{Operation: Up}, outdated, resetPending) != None
			if _, isStore := c.(Store); again[i] || isStore && plan.losesData(spec) {
				generations.expectNew(spec.Name)
			} else if plan.Unknown[spec.Name] {
				unknown.Store(spec.Name, true)
			} else if err := generations.observe(ctx, c); apierrors.IsNotFound(err) {
				generations.expectNew(spec.Name)
			} else if err != nil {
				unknown.Store(spec.Name, true)
			}
			return nil
		}})
	}
	if err := await.Graph(ctx, tasks...); err != nil {
		return err
	}
	for i, spec := range specs {
		step := cluster.Step{Action: "restart", What: "workload " + spec.Name}
		if spec.OnHost {
			step = cluster.Step{Action: "run", What: "command " + spec.Name}
		}
		// What is inside a store is already in the plan as new objects.
		if again[i] && spec.Role == Service && !spec.BuiltIn && spec.Inside == "" && !slices.Contains(plan.Steps, step) {
			plan.Steps = append(plan.Steps, step)
		}
	}
	return nil
}

// losesData reports whether the plan's own changes leave a store empty.
func (p *Plan) losesData(store Spec) bool {
	return p.Empty[store.Name] || p.ChangesAny(store.Pods.Objects)
}

// ChangesAny reports whether the plan so far does anything to one of the objects.
func (p *Plan) ChangesAny(objects []kube.Ref) bool {
	return slices.ContainsFunc(objects, func(ref kube.Ref) bool { return p.Changes[ref] != diff.Unchanged })
}
