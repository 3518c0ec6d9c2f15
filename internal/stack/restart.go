package stack

import (
	"context"
	"errors"
	"slices"

	"devstack/internal/await"
	"devstack/internal/component"
	"devstack/internal/problem"
	"devstack/internal/record"
	"devstack/internal/setup"
)

// Restart replaces the pods of the named workloads, and returns once every check passes again. Those that need them keep running.
func (s Stack) Restart(ctx context.Context, names []string) (Status, error) {
	r, release, err := s.openLocked(ctx)
	if err != nil {
		return Status{}, err
	}
	defer release()
	chosen, err := r.restartable(names)
	if err != nil {
		return Status{}, err
	}
	if err := errors.Join(r.Components.Prepare(ctx, component.Reset), r.writeOwnFiles()); err != nil {
		return Status{}, err
	}
	runner := r.runner(setup.Steps(r.env, r.Components, setup.Install{})...)
	if err := await.Each(ctx, chosen, runner.Restart); err != nil {
		return Status{}, err
	}
	if err := runner.Run(ctx, component.Options{Operation: component.Reset}); err != nil {
		return Status{}, err
	}
	status := r.readyStatus(ctx)
	if r.rec.Phase != record.Installed {
		s.markUnfinished(&status)
	}
	return status, nil
}

func (r *Running) restartable(names []string) (component.List, error) {
	for _, name := range names {
		c, err := r.Components.Service(name)
		if err != nil {
			return nil, err
		}
		if _, able := c.(component.Restarter); !able && c.Spec().BuiltIn {
			return nil, problem.Refuse("%s is not a workload, and loses its data with its pod; %s does that", name, r.stack.files.Command("reset "+name))
		} else if !able {
			return nil, problem.Refuse("%s has no pods to replace", name)
		}
	}
	return r.Components.Services().Where(func(s component.Spec) bool { return slices.Contains(names, s.Name) }), nil
}
