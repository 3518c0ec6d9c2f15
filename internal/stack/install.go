package stack

import (
	"context"
	"maps"
	"slices"

	"devstack/internal/component"
	"devstack/internal/kube"
	"devstack/internal/kube/inventory"
	"devstack/internal/progress"
	"devstack/internal/record"
	"devstack/internal/setup"
)

// install makes the cluster hold what the components describe, and nothing else of devstack's.
func (r *Running) install(ctx context.Context, options component.Options, install setup.Install) error {
	resources, earlierControllers := install.Resources, install.EarlierControllers
	wanted := resources.Wanted(r.rec.Inventory)
	if err := r.commit(options.Operation, wanted); err != nil {
		return err
	}
	defer r.backUp(ctx, earlierControllers)
	err := progress.Step(r.stack.report, "Apply the profile", func() error {
		if r.cluster.External() {
			r.backUp(ctx, earlierControllers) // a down from elsewhere must find all that a killed up has made
		}
		if err := r.cluster.Kube().Delete(ctx, resources.Recreate...); err != nil {
			return err
		}
		return r.cluster.Kube().Apply(ctx, kube.FieldManager, resources.Early...)
	})
	if err != nil {
		return err
	}
	err = r.runner(setup.Steps(r.env, r.Components, install)...).Run(ctx, options)
	// Volumes can go only now that the pods which used them have been replaced.
	if err == nil && slices.ContainsFunc(kube.Without(r.rec.Inventory, wanted), kube.Ref.Storage) {
		err = setup.Prune(ctx, r.env, wanted, earlierControllers, true)
	}
	if err != nil {
		return err
	}
	return r.rec.Update(func(rec *record.Data) { rec.Phase, rec.Images = record.Installed, r.env.Images.Fingerprints() })
}

// commit saves the record, with all that is going to be made, before any of it is.
func (r *Running) commit(operation component.Operation, wanted []kube.Ref) error {
	err := r.rec.Update(func(rec *record.Data) {
		if rec.Inventory = inventory.Extend(rec.Inventory, wanted); operation == component.Up {
			rec.Images = kube.Joined(maps.Clone(rec.Images), r.env.Images.Fingerprints())
		}
	})
	switch {
	case err != nil:
		return err
	case r.cluster.External():
		err = r.writeOwnFiles()
	default:
		_, err = r.Components.WriteFiles(r.rec)
	}
	if err != nil {
		return err
	}
	return r.rec.Commit()
}
