package stack

import (
	"context"
	"errors"
	"slices"

	"devstack/internal/component"
	"devstack/internal/kube"
	"devstack/internal/problem"
	"devstack/internal/setup"
)

// Plan says what Up would do, or why it would refuse, and changes nothing.
func (s Stack) Plan(ctx context.Context, request UpRequest) (*component.Plan, error) {
	if err := s.checkHome(); err != nil {
		return nil, err
	}
	if err := s.Recover(ctx); err != nil {
		return nil, err
	}
	up, err := s.prepareUp(ctx, request)
	if err != nil {
		return nil, err
	}
	plan, err := s.plan(ctx, up)
	if err != nil {
		return nil, err
	}
	plan.Steps = slices.Insert(plan.Steps, 0, append(planRestore(up.change.Record()), s.planBuilds(ctx, up)...)...)
	for i := range plan.Steps {
		plan.Steps[i].What = s.files.Mask.Hide(plan.Steps[i].What)
	}
	return plan, nil
}

func (s Stack) plan(ctx context.Context, up preparedUp) (*component.Plan, error) {
	steps, c, err := up.change.Plan(ctx)
	plan := component.NewPlan(s.Name(), steps, up.change.NewCluster())
	if plan.NewCluster && err == nil {
		all, _, err := s.describe(up.change.Record(), up.sources)
		if err != nil {
			return nil, err
		}
		for _, wanted := range all.Images() {
			plan.Add("load", "image "+wanted.Name)
		}
		return plan, plan.AddNew(ctx, all)
	}
	if c == nil {
		return plan, err
	}

	r, err := s.attach(up.env(c, s.loader(up, c, true)))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if err := r.Components.Prepare(ctx, component.DryRun); err != nil {
		return nil, err
	}
	resources, err := r.Components.Resources(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.Kube().RefuseForeign(ctx, resources.Exclusive(), r.rec.Inventory...); errors.As(err, new(kube.ForeignError)) {
		return nil, problem.Refused(err)
	} else if err != nil {
		return nil, err
	}
	for _, name := range r.env.Images.Missing() {
		plan.Add("load", "image "+name)
	}
	removals, err := setup.Inventory(r.env, nil).Plan(ctx, resources.Wanted(r.rec.Inventory), nil)
	if plan.Steps = append(plan.Steps, removals...); err != nil {
		return nil, err
	}
	if err := plan.AddChanges(ctx, c.Kube(), r.Components, resources); err != nil {
		return nil, err
	}
	return plan, r.runner().PlanRestarts(ctx, plan)
}
