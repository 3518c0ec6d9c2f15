package stack

import (
	"context"

	"devstack/internal/progress"
)

// Stop shuts the stack's nodes down. Its data and its ports stay, for up to resume.
func (s Stack) Stop(ctx context.Context) error {
	unlock, err := s.lockAndRecover(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	_, cluster, err := s.find(ctx)
	if err != nil || cluster.Halted() {
		return err
	}
	return progress.Step(s.report, "Stop cluster "+s.name, func() error { return s.engine.Stop(ctx, cluster) })
}
