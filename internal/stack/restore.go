package stack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"devstack/internal/cluster"
	"devstack/internal/component"
	"devstack/internal/problem"
	"devstack/internal/record"
	"devstack/internal/snapshot"
)

// restoreKey is in the record from a restore's first change until it has succeeded, or has reported why it cannot.
const restoreKey = "restore"

// restore is what it takes to run one again.
type restore struct {
	To         string   `json:"to"`
	Components []string `json:"components,omitempty"`
	InPlace    bool     `json:"inPlace,omitempty"`
}

// pendingRestore is nil unless one is running or was interrupted.
func pendingRestore(rec *record.Record) (pending *restore) {
	if rec != nil {
		_ = rec.Load(restoreKey, &pending) // one that cannot be read cannot be finished
	}
	return pending
}

func planRestore(rec *record.Record) []cluster.Step {
	if pending := pendingRestore(rec); pending != nil {
		return []cluster.Step{{Action: "restore", What: "the snapshot " + pending.To + ", to finish an interrupted reset"}}
	}
	return nil
}

// restoreOf returns nil for a request that needs no snapshot.
func (r *Running) restoreOf(request ResetRequest) *restore {
	if request.To != "" {
		return &restore{request.To, request.Components, request.InPlace}
	}
	needsSnapshot := func(spec component.Spec) bool { return !spec.InPlace && slices.Contains(request.Components, spec.Name) }
	if !request.InPlace || len(r.Components.Snapshotters().Where(needsSnapshot)) == 0 {
		return nil
	}
	return &restore{snapshot.Initial, request.Components, true}
}

// restoreOptions refuses a snapshot that is not whole or does not fit. The caller closes the one that it returns.
func (r *Running) restoreOptions(wanted restore) (component.Options, error) {
	if err := snapshot.CheckName(wanted.To); err != nil {
		return component.Options{}, problem.Refused(err)
	}
	names, open := wanted.Components, r.openSnapshot
	var wipedInPlace []string
	if wanted.To == snapshot.Initial {
		// DNS has no keys of its own in a snapshot, but can go back to its seeds.
		wipedInPlace = r.Components.Where(func(spec component.Spec) bool { return spec.InPlace && slices.Contains(names, spec.Name) }).Names()
		names, open = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(wipedInPlace, name) }), r.openInitial
	}
	var stores component.List
	var err error
	if len(names) > 0 || len(wipedInPlace) == 0 {
		if stores, err = r.stores(names); err != nil {
			return component.Options{}, err
		}
	}
	from, err := open(wanted, stores)
	if err != nil {
		return component.Options{}, err
	}
	return r.Components.ToRestore(append(stores.Names(), wipedInPlace...), from, wanted.InPlace), nil
}

func (r *Running) openSnapshot(wanted restore, _ component.List) (*snapshot.Snapshot, error) {
	s := r.stack
	from, err := s.snapshots().Open(wanted.To)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, s.noSuchSnapshot(wanted.To)
	} else if err == nil {
		err = r.Components.CheckFit(from.Manifest, wanted.Components)
	}
	if err != nil {
		from.Close()
		return nil, problem.Refuse("the snapshot %s cannot be restored, and nothing has changed: %w\nMake its state again, and save that with %s",
			wanted.To, err, s.files.Command("snapshot save "+wanted.To))
	}
	return from, nil
}

// openInitial returns nil where the stores must be wiped and seeded instead, after which it is saved again.
func (r *Running) openInitial(_ restore, stores component.List) (*snapshot.Snapshot, error) {
	names := stores.Where(func(spec component.Spec) bool { return !spec.InPlace }).Names()
	if len(names) == 0 {
		return nil, nil
	}
	from, err := r.stack.snapshots().Open(snapshot.Initial)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("none has been saved of this stack")
	} else if err == nil {
		err = r.Components.CheckFit(from.Manifest, names)
	}
	if err != nil {
		from.Close()
		r.stack.report.Notef("Wiping %s by deleting pods, as the snapshot %s cannot be used: %v", strings.Join(names, " and "), snapshot.Initial, err)
		return nil, nil
	}
	return from, nil
}

// finishRestore runs an interrupted restore again, if the stack runs. The caller holds the lock.
func (s Stack) finishRestore(ctx context.Context) error {
	rec, _ := s.files.Load() // the command itself reports that
	pending := pendingRestore(rec)
	if pending == nil {
		return nil
	}
	r, err := s.Open(ctx)
	if err != nil {
		return nil // as above, and an up comes back here once it has resumed the stack
	}
	defer r.Close()
	s.report.Notef("Finishing an interrupted restore of the snapshot %s", pending.To)
	_, err = r.resetData(ctx, ResetRequest{To: pending.To, Components: pending.Components, InPlace: pending.InPlace})
	if err == nil {
		return nil
	}
	if problem.IsRefusal(err) {
		err = errors.Join(errors.New(err.Error()), r.rec.Save(restoreKey, nil))
	}
	return fmt.Errorf("an interrupted restore could not be finished: %w\n%s wipes what it has left", err, s.files.Command("reset"))
}

// FinishRestore is for commands that take no lock. It leaves alone a restore that is still running, whose checks may
// be what calls devstack.
func (s Stack) FinishRestore(ctx context.Context) error {
	if rec, _ := s.files.Load(); pendingRestore(rec) == nil || s.files.Home.IsLocked(s.Name()) {
		return nil
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return s.finishRestore(ctx)
}
