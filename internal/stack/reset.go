package stack

import (
	"context"
	"errors"
	"fmt"
	"time"

	"devstack/internal/cluster"
	"devstack/internal/component"
	"devstack/internal/problem"
	"devstack/internal/record"
	"devstack/internal/setup"
)

// ResetResult says in words what a reset did.
type ResetResult struct {
	Status Status
	component.ResetEffect
	// Removed and Restored are objects, and are nil unless the request was for the cluster.
	Removed, Restored []string
}

// ResetRequest is what a user asks of reset.
type ResetRequest struct {
	// Components are wiped with those that need them. None means all.
	Components []string
	// InPlace restarts no pod. Without Components or To, it wipes etcd and nothing else.
	InPlace bool
	// To names a snapshot.
	To string
	// Cluster also removes undeclared objects and restores the declared objects.
	Cluster bool
	// FinalizerWait is how long an undeclared object's finalizers may make no progress.
	FinalizerWait time.Duration
	// DryRun only says what would be wiped.
	DryRun bool
}

// Reset wipes data back to the seeds, and returns once every check passes again.
func (s Stack) Reset(ctx context.Context, request ResetRequest) (result ResetResult, err error) {
	if request.Cluster && len(request.Components) > 0 {
		return result, problem.Refuse("--cluster resets every component; leave out %s, or the flag", request.Components[0])
	}
	unlock, err := s.lockAndRecover(ctx)
	if err != nil {
		return result, err
	}
	defer unlock()
	if !request.DryRun && s.Exists() {
		if err := s.files.Dir.CheckRoom(); err != nil {
			return result, fmt.Errorf("nothing has been wiped, because the stack's files could not be saved afterwards: %w\nMake room in %s, and reset again", err, s.files.Home)
		}
	}
	result, err = s.reset(ctx, request)
	if !request.DryRun && (err != nil || result.Status.State == cluster.Ready) {
		s.noteOutcome(ctx, err)
	}
	return result, err
}

func (s Stack) reset(ctx context.Context, request ResetRequest) (ResetResult, error) {
	if request.Cluster {
		return s.resetCluster(ctx, request)
	}
	if !request.DryRun && !request.coversAll() {
		if err := s.finishRestore(ctx); err != nil {
			return ResetResult{}, err
		}
	}
	r, err := s.Open(ctx)
	if err != nil {
		return ResetResult{}, err
	}
	defer r.Close()
	return r.resetData(ctx, request)
}

// coversAll is true of a request that leaves nothing of an interrupted restore.
func (request ResetRequest) coversAll() bool { return len(request.Components) == 0 && !request.InPlace }

func (r *Running) resetOptions(request ResetRequest, wanted *restore) (options component.Options, err error) {
	switch {
	case wanted != nil:
		return r.restoreOptions(*wanted)
	case request.InPlace:
		options.Operation = component.ResetInPlace
		options.Reset, err = r.Components.ToResetInPlace(request.Components)
	default:
		options.Operation = component.Reset
		options.Reset, err = r.Components.ToReset(request.Components)
	}
	return options, err
}

func (r *Running) resetData(ctx context.Context, request ResetRequest) (ResetResult, error) {
	s, wanted := r.stack, r.restoreOf(request)
	options, err := r.resetOptions(request, wanted)
	if err != nil {
		return ResetResult{}, err
	}
	defer options.Snapshot.Close()
	effect, err := r.Components.DescribeReset(ctx, options)
	result := ResetResult{ResetEffect: effect}
	if result.Kept = append(result.Kept, "objects and volumes in the cluster", "addresses", "kubeconfigs"); err != nil || request.DryRun {
		return result, err
	}
	if err := r.Components.Prepare(ctx, options.Operation); err != nil {
		return ResetResult{}, err
	}
	if err := errors.Join(r.writeOwnFiles(), r.rec.Save(restoreKey, wanted)); err != nil {
		return ResetResult{}, err
	}
	defer r.backUp(ctx, nil)
	err = r.runner(setup.Steps(r.env, r.Components, setup.Install{})...).Run(ctx, options)
	if err == nil || !errors.Is(ctx.Err(), context.Canceled) {
		err = errors.Join(err, r.rec.Save(restoreKey, nil))
	}
	if err != nil {
		return ResetResult{}, fmt.Errorf("%w\nIf one of the stack's objects was changed or deleted, %s restores it", err, s.files.Command("up"))
	}
	if result.Status = r.readyStatus(ctx); r.rec.Phase != record.Installed {
		s.markUnfinished(&result.Status)
		s.report.Notef("The last up did not finish; %s finishes the job", s.files.Command("up"))
	}
	return result, nil
}
