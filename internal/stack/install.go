package stack

import (
	"context"
	"errors"
	"slices"

	"devstack/internal/await"
	"devstack/internal/component"
	"devstack/internal/kube"
	"devstack/internal/progress"
	"devstack/internal/state"
)

// install makes the cluster hold what the record's profile says, and nothing else of devstack's.
func (r *Running) install(ctx context.Context) error {
	var wanted []kube.Ref
	err := progress.Step(r.report, "Apply the profile", func() (err error) {
		wanted, err = r.apply(ctx)
		return err
	})
	if err != nil {
		return err
	}
	err = await.All(ctx,
		func(ctx context.Context) error { return r.prune(ctx, wanted) },
		func(ctx context.Context) error {
			if err := r.awaitCluster(ctx); err != nil {
				return err
			}
			return r.keepBaseline(ctx)
		},
		func(ctx context.Context) error { return r.awaitParts(ctx, nil) })
	if err != nil {
		return err
	}
	r.rec.Inventory, r.rec.Phase = wanted, installed
	return r.save(r.rec)
}

func (r *Running) apply(ctx context.Context) ([]kube.Ref, error) {
	objects := []kube.Object{component.NamespaceObject()}
	for _, p := range r.parts() {
		own, err := p.Objects(ctx)
		if err != nil {
			return nil, err
		}
		objects = append(objects, own...)
	}
	var wanted []kube.Ref
	for _, object := range objects {
		ref := kube.RefOf(object)
		wanted = append(wanted, ref)
		if !slices.Contains(r.rec.Inventory, ref) {
			r.rec.Inventory = append(r.rec.Inventory, ref)
		}
	}
	if err := r.save(r.rec); err != nil {
		return nil, err
	}
	if err := r.writeKCPKubeconfig(); err != nil {
		return nil, err
	}

	if r.etcd.Config.Enabled {
		if err := r.etcd.VacateOldAddress(ctx); err != nil {
			return nil, err
		}
	}
	for _, object := range objects {
		if err := r.kube.Apply(ctx, object); err != nil {
			return nil, err
		}
	}
	return wanted, nil
}

// prune deletes what devstack applied before and the profile no longer has.
func (r *Running) prune(ctx context.Context, wanted []kube.Ref) error {
	for _, ref := range slices.Backward(r.rec.Inventory) {
		if slices.Contains(wanted, ref) {
			continue
		}
		if err := progress.Step(r.report, "Remove "+ref.String(), func() error { return r.kube.Delete(ctx, ref) }); err != nil {
			return err
		}
	}
	return nil
}

// keepBaseline records, once, which objects the fresh cluster had. Later nobody can tell them from a user's.
func (r *Running) keepBaseline(ctx context.Context) error {
	if !isGone(r.dir.Path(baselineFile)) || r.rec.Phase == installed {
		return nil
	}
	objects, err := r.kube.Census(ctx)
	if err != nil {
		return err
	}
	return state.Save(r.dir, baselineFile, objects)
}

func (s Stack) ensureKCPKeys() error {
	keys, err := state.Load[component.KCPKeys](s.dir, kcpKeysFile)
	if keys != nil || err != nil && !errors.Is(err, state.ErrDamaged) {
		return err
	}
	fresh, err := component.NewKCPKeys()
	if err != nil {
		return err
	}
	return state.Save(s.dir, kcpKeysFile, fresh)
}
