package stack

import (
	"context"
	"errors"

	"devstack/internal/kind"
	"devstack/internal/progress"
)

// Down removes the stack's containers, volumes and files, and says whether there were any.
func (s Stack) Down(ctx context.Context) (existed bool, err error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	return s.down(ctx)
}

func (s Stack) down(ctx context.Context) (existed bool, err error) {
	defer s.home.Sweep()
	if rec, err := s.record(); errors.Is(err, errGuestLost) {
		return true, err
	} else if rec != nil && rec.Guest != nil {
		if err := s.leave(ctx, rec); err != nil {
			return true, err
		}
		return true, s.dir.Remove()
	}
	cluster, err := s.engine.Find(ctx, s.name)
	if err != nil {
		return false, err
	}
	if len(cluster.Nodes) > 0 && cluster.StackID == "" {
		s.report.Notef("The kind cluster named %s was not made by devstack, and is left alone", s.name)
	}
	existed = cluster.StackID != "" || !isGone(string(s.dir))
	return existed, s.remove(ctx, cluster)
}

// remove takes the files last, so that it can be run again after an interruption.
func (s Stack) remove(ctx context.Context, cluster kind.Cluster) error {
	// Whatever is wrong with the record must not keep a stack alive.
	rec, _ := s.record()
	if rec != nil && rec.Phase == creating {
		settled, err := s.engine.Settle(ctx, s.spec(rec))
		if err != nil {
			return err
		}
		if settled.StackID == rec.ID {
			cluster = settled
		}
	}
	if cluster.StackID != "" {
		if rec != nil && rec.Phase.hasCluster() {
			rec.Phase = removing
			_ = s.save(rec) // on a full disk, the removal is what makes room
		}
		if err := progress.Step(s.report, "Delete cluster "+s.name, func() error { return s.engine.Delete(ctx, cluster) }); err != nil {
			return err
		}
	}
	if rec != nil && (cluster.StackID != "" || len(cluster.Nodes) == 0) {
		// Those of nodes that went before, as in a down that was cut short.
		if err := s.engine.DeleteVolumes(ctx, kind.NodeNames(s.name, rec.Cluster.Workers)); err != nil {
			return err
		}
	}
	s.undoMerges(ctx)
	return s.dir.Remove()
}
