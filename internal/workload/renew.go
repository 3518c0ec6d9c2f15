package workload

import (
	"context"
	"slices"

	"devstack/internal/await"
	"devstack/internal/helm"
	"devstack/internal/kube"
)

// Belongings are a declared workload's in the cluster.
type Belongings struct {
	// Objects are what Manager applies. A release that is not as it was declared has none until it is installed again.
	Objects []kube.Object
	Manager string
	// Kept also has what hooks have left.
	Kept []kube.Ref
	// Release is nil for other workloads. Changed says that it is missing, or has been upgraded or rolled back.
	Release *kube.Ref
	Changed bool
}

// Belongings changes nothing.
func (w *Workload) Belongings(ctx context.Context) (Belongings, error) {
	b := Belongings{Manager: w.fieldManager(), Kept: slices.Clone(w.record.Objects)}
	if w.declared.release == nil {
		b.Objects = w.declared.applied()
		return b, nil
	}
	b.Release = new(releaseRef(w.spec.Namespace, w.name))
	r, current, err := w.releaseState(ctx)
	if r.Installed != nil && !r.Ours {
		// It has taken the place of devstack's, and is a stray.
		return Belongings{Changed: true, Kept: b.Kept}, nil
	}
	if b.Changed = !current; current {
		b.Objects = r.objects
	}
	b.Kept = append(b.Kept, kube.Refs(r.hooks)...)
	return b, err
}

// Halt is Stop for a cluster whose webhooks have been taken away, in which those that serve them can stop too.
func (w *Workload) Halt(ctx context.Context) error {
	return await.All(ctx, w.Stop, func(ctx context.Context) error { return w.kube.Pause(ctx, w.Workload()) })
}

// Renew follows Halt. It goes through a declared workload's installation again, whatever of it is left.
func (w *Workload) Renew(ctx context.Context) error {
	b, err := w.Belongings(ctx)
	if err != nil {
		return err
	}
	if b.Changed {
		// Helm runs the hooks.
		if err := w.Evict(ctx); err != nil {
			return err
		}
		if err := w.kube.Unpause(ctx, w.Workload()); err != nil {
			return err
		}
		return w.Start(ctx)
	}
	// What the pods read, before any of them starts.
	settings := slices.DeleteFunc(slices.Clone(b.Objects), func(o kube.Object) bool { return !kube.RefOf(o).BeforePods() })
	if err := w.kube.Apply(ctx, b.Manager, settings...); err != nil {
		return err
	}
	if err := w.startAgain(ctx, slices.DeleteFunc(b.Objects, func(o kube.Object) bool { return kube.RefOf(o).BeforePods() })); err != nil {
		return err
	}
	return w.expose(ctx)
}

func (w *Workload) fieldManager() string {
	if w.spec.Helm != nil {
		return helm.FieldManager
	}
	return kube.FieldManager
}
