package stack

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// noteOutcome keeps why the last up or reset failed, for a dump, until one succeeds. A refusal has changed nothing.
func (s Stack) noteOutcome(ctx context.Context, err error) {
	_, refused := errors.AsType[Refusal](err)
	// The error itself is on its way to the user, whatever becomes of this copy.
	switch {
	case err == nil:
		_ = s.dir.Delete(failureFile)
	case !refused && s.Exists() && !errors.Is(ctx.Err(), context.Canceled):
		_ = s.dir.Write(failureFile, fmt.Appendf(nil, "%s failed at %s: %s\n", s.caller, time.Now().UTC().Format(time.RFC3339), s.mask.Hide(err.Error())))
	}
}
