package setup

import (
	"context"
	"time"

	"devstack/internal/await"
	"devstack/internal/builtin"
	"devstack/internal/component"
	"devstack/internal/record"
)

func (s setUp) keepBaseline(ctx context.Context) error {
	switch rec := s.env.Record; {
	case !rec.BaselinePending, s.env.Profile().Cluster.CNI != "": // see networkInstalled
		return nil
	case !s.NewCluster && !rec.Created.IsZero():
		// An earlier up made it, and somebody may have used it since. Times are in whole seconds.
		return saveBaseline(ctx, s.env, rec.Created.Add(time.Second))
	}
	return saveBaseline(ctx, s.env, time.Time{})
}

// saveBaseline records which objects the new cluster had, until a time if that is not zero. Later nobody can tell them from a user's.
func saveBaseline(ctx context.Context, env *component.Env, until time.Time) error {
	if err := await.Poll(ctx, func() error { return builtin.AdmitsPods(ctx, env.Cluster, len(env.Profile().Workloads) > 0) }); err != nil {
		return err
	}
	objects, err := env.Cluster.Kube().ListAll(ctx, until)
	if err != nil {
		return err
	}
	if err := record.SaveFile(env.Record, record.BaselineFile, objects); err != nil {
		return err
	}
	return env.Record.Update(func(rec *record.Data) { rec.BaselinePending = false })
}
