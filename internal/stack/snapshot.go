package stack

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"devstack/internal/component"
	"devstack/internal/problem"
	"devstack/internal/progress"
	"devstack/internal/record"
	"devstack/internal/render"
	"devstack/internal/snapshot"
)

// Snapshot describes one that a stack has.
type Snapshot struct {
	Name  string    `json:"name"`
	Saved time.Time `json:"saved,omitzero"`
	Bytes int64     `json:"bytes"`
	// Keys counts those of each component.
	Keys map[string]int `json:"keys"`
	// Problem says why it cannot be restored.
	Problem string `json:"problem,omitempty"`
}

func (s Stack) snapshots() snapshot.Folder { return snapshot.In(s.files.Dir) }

// SnapshotNames has initial, and then the user's.
func (s Stack) SnapshotNames() []string { return s.snapshots().Names() }

// Snapshots reads only the stack's files, and of each snapshot only its manifest.
func (s Stack) Snapshots() (list []Snapshot, err error) {
	rec, err := s.files.LoadCreated()
	if err != nil {
		return nil, err
	}
	all, _, err := s.describe(rec, render.Set{})
	if err != nil {
		return nil, err
	}
	for _, name := range s.SnapshotNames() {
		list = append(list, s.describeSnapshot(all, name))
	}
	return list, nil
}

func (s Stack) describeSnapshot(all component.List, name string) Snapshot {
	manifest, size, err := s.snapshots().Describe(name)
	described := Snapshot{Name: name, Saved: manifest.Saved, Bytes: size, Keys: map[string]int{}}
	for owner, store := range manifest.Stores {
		described.Keys[owner] = store.Keys
	}
	if err == nil {
		err = all.CheckFit(manifest, nil)
	}
	if err != nil && name != snapshot.Initial { // which the seeds can always give
		described.Problem = err.Error()
	}
	return described
}

// checkOwnName refuses a name that a snapshot of the user's cannot have.
func checkOwnName(name string) error {
	if name == snapshot.Initial {
		return problem.Refuse("the snapshot %s is always the state after seeding, and devstack keeps it itself; choose another name", name)
	}
	return problem.Refused(snapshot.CheckName(name))
}

func (s Stack) noSuchSnapshot(name string) error {
	return problem.Refuse("stack %s has no snapshot %q; it has %s", s.Name(), name, strings.Join(s.SnapshotNames(), ", "))
}

// SaveSnapshot saves the data of etcd and kcp, in place of any snapshot of that name.
func (s Stack) SaveSnapshot(ctx context.Context, name string) (Snapshot, error) {
	if err := checkOwnName(name); err != nil {
		return Snapshot{}, err
	}
	r, release, err := s.openLocked(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	defer release()
	stores, err := r.stores(nil)
	if err != nil {
		return Snapshot{}, err
	}
	if err := r.checkWorks(ctx, stores); err != nil {
		return Snapshot{}, err
	}
	if err := progress.Step(s.report, "Save the snapshot "+name, func() error { return r.Components.Save(ctx, s.snapshots(), name, stores) }); err != nil {
		return Snapshot{}, err
	}
	return s.describeSnapshot(r.Components, name), nil
}

// checkWorks keeps a state from being saved that no restore could end in.
func (r *Running) checkWorks(ctx context.Context, stores component.List) error {
	status := r.probe(ctx)
	for _, c := range status.Components {
		if !c.Ready && slices.Contains(r.Components.Inside(stores.Names()...).Names(), c.Name) {
			return fmt.Errorf("nothing has been saved, because %s is not ready, and a restore would not be either: %s\n%s", c.Name, c.Message, status.Message)
		}
	}
	if r.rec.Phase != record.Installed {
		return fmt.Errorf("nothing has been saved, because %s", status.Message)
	}
	return nil
}

// stores returns the named components whose data a snapshot holds, or all of them.
func (r *Running) stores(names []string) (component.List, error) {
	all := r.Components.Snapshotters()
	if len(all) == 0 {
		return nil, problem.Refuse("stack %s has neither etcd nor kcp, and a snapshot holds nothing else", r.stack.Name())
	}
	for _, name := range names {
		if _, err := r.Components.Service(name); err != nil {
			return nil, err
		} else if !slices.Contains(all.Names(), name) {
			return nil, problem.Refuse("a snapshot holds the data of %s alone; leave out %s, or reset it by itself", strings.Join(all.Names(), " and "), name)
		}
	}
	return all.Where(func(spec component.Spec) bool { return len(names) == 0 || slices.Contains(names, spec.Name) }), nil
}

// RemoveSnapshots removes none unless all are there.
func (s Stack) RemoveSnapshots(ctx context.Context, names []string) error {
	unlock, err := s.lockAndRecover(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	rec, err := s.files.LoadCreated()
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := checkOwnName(name); err != nil {
			return err
		} else if !slices.Contains(s.SnapshotNames(), name) {
			return s.noSuchSnapshot(name)
		} else if pending := pendingRestore(rec); pending != nil && pending.To == name {
			return problem.Refuse("a restore of %s was interrupted, and still needs it; %s finishes that, and %s wipes the data instead",
				name, s.files.Command("check"), s.files.Command("reset"))
		}
	}
	for _, name := range names {
		if err := s.snapshots().Remove(name); err != nil {
			return err
		}
	}
	return nil
}
