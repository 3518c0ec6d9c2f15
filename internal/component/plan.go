package component

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"devstack/internal/cluster"
	"devstack/internal/kube"
	"devstack/internal/kube/diff"
	"devstack/internal/kube/inventory"
)

// Plan is what an up would do.
type Plan struct {
	Name  string         `json:"name"`
	Steps []cluster.Step `json:"steps"`
	// Unchanged counts the objects and releases that would stay as they are.
	Unchanged int `json:"unchanged"`

	// NewCluster means that there is nothing to compare with, and nothing to contact.
	NewCluster bool `json:"-"`
	// Changes has what has been found for the cluster's objects so far. A Planner adds those of its Own.
	Changes diff.Changes `json:"-"`
	// Empty names the components that would begin without data, and Unknown those that cannot be asked now.
	Empty, Unknown map[string]bool `json:"-"`
}

// NewPlan begins with the cluster's own steps.
func NewPlan(name string, steps []cluster.Step, newCluster bool) *Plan {
	return &Plan{Name: name, Steps: append([]cluster.Step{}, steps...), NewCluster: newCluster, Changes: diff.Changes{}, Empty: map[string]bool{}, Unknown: map[string]bool{}}
}

// Add appends a step.
func (p *Plan) Add(action diff.Change, what any) {
	p.Steps = append(p.Steps, cluster.Step{Action: string(action), What: fmt.Sprint(what)})
}

// AddObjects appends a step for each that changes, and counts the others. Nil changes stand for an empty cluster or workspace.
func (p *Plan) AddObjects(workspace string, refs []kube.Ref, changes diff.Changes) {
	for _, ref := range refs {
		switch change, changed := changes[ref]; {
		case changes == nil:
			p.Add(diff.Create, ref.In(workspace))
		case changed:
			p.Add(change, ref.In(workspace))
		default:
			p.Unchanged++
		}
	}
}

// ChangesAnything is false for a plan that only keeps things.
func (p *Plan) ChangesAnything() bool {
	return slices.ContainsFunc(p.Steps, func(step cluster.Step) bool { return step.Action != inventory.KeepAction })
}

// String has a line for each step, with the actions in a column.
func (p *Plan) String() string {
	var lines []string
	width := 0
	for _, step := range p.Steps {
		width = max(width, len(step.Action))
	}
	for _, step := range p.Steps {
		lines = append(lines, fmt.Sprintf("  %-*s  %s", width, step.Action, step.What))
	}
	return strings.Join(lines, "\n")
}

// AddNew appends the components' steps for a new cluster.
func (p *Plan) AddNew(ctx context.Context, all List) error {
	for _, c := range all {
		if spec := c.Spec(); spec.BuiltIn && spec.Role == Service {
			p.Add(diff.Create, "component "+spec.Name)
		} else if installer, ok := c.(Installer); ok {
			resources, err := installer.Resources(ctx)
			if err != nil {
				return err
			}
			p.AddObjects("", resources.Inventory(), nil)
		}
	}
	return Each(all, func(c Planner) error { return c.Plan(ctx, p) })
}

// AddChanges compares the resources, which are those of all the components, with the cluster.
func (p *Plan) AddChanges(ctx context.Context, client *kube.Client, all List, resources Resources) (err error) {
	applied := slices.DeleteFunc(slices.Concat(resources.Early, resources.Shared), func(o kube.Object) bool {
		return slices.Contains(resources.Recreate, kube.RefOf(o))
	})
	if p.Changes, err = diff.PreviewAll(ctx, client, kube.FieldManager, applied); err != nil {
		return err
	}
	for _, ref := range resources.Recreate {
		p.Changes[ref] = diff.Replace
	}
	if err := Each(all, func(c Planner) error { return c.Plan(ctx, p) }); err != nil {
		return err
	}
	p.AddObjects("", resources.Inventory(), p.Changes)
	return nil
}
