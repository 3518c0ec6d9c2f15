package component

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"devstack/internal/kube"
	"devstack/internal/progress"
	"devstack/internal/snapshot"
)

// Snapshotters keeps the services whose data a snapshot holds.
func (l List) Snapshotters() List {
	return slices.DeleteFunc(slices.Clone(l), func(c Component) bool { _, is := c.(Snapshotter); return !is })
}

// Inside keeps the named components, and all whose data is inside one of them.
func (l List) Inside(names ...string) List {
	return l.Where(func(s Spec) bool {
		inside := s.Role != Check && slices.Contains(names, s.Name) || slices.Contains(names, s.Inside)
		if inside {
			names = append(slices.Clip(names), s.Name)
		}
		return inside
	})
}

// fingerprints has those of a store, of what is inside it, and of the Jobs whose work a snapshot of it stands for.
func (l List) fingerprints(store string) (map[string]string, error) {
	all := map[string]string{}
	dependents, _ := l.ToReset([]string{store}) // the caller has found it
	jobs := l.Where(func(s Spec) bool { return s.RunsOnce && slices.Contains(dependents, s.Name) })
	return all, Each(append(l.Inside(store), jobs...), func(c Fingerprinter) error {
		own, err := c.Fingerprints()
		maps.Copy(all, own)
		return err
	})
}

// CheckFit says why some stores cannot be restored from a snapshot. None stands for all of the stack's and the snapshot's.
func (l List) CheckFit(manifest snapshot.Manifest, stores []string) error {
	if len(stores) == 0 {
		stores = l.Snapshotters().Names()
		for _, name := range slices.Sorted(maps.Keys(manifest.Stores)) {
			if !slices.Contains(stores, name) {
				return fmt.Errorf("it has the data of %s, which the stack no longer runs", name)
			}
		}
	}
	for _, name := range stores {
		if err := l.checkFit(manifest, name); err != nil {
			return err
		}
	}
	return nil
}

func (l List) checkFit(manifest snapshot.Manifest, store string) error {
	saved, has := manifest.Stores[store]
	if !has {
		return errors.New("it was saved when the stack had no " + store)
	}
	now, err := l.fingerprints(store)
	var changed []string
	for _, name := range slices.Sorted(maps.Keys(kube.Joined(maps.Clone(now), saved.Fingerprints))) {
		if now[name] != saved.Fingerprints[name] {
			changed = append(changed, name)
		}
	}
	if err != nil || len(changed) == 0 {
		return err
	}
	return fmt.Errorf("there has been a change to %s since it was saved", strings.Join(changed, " and "))
}

// Save writes the data of the stores into a snapshot.
func (l List) Save(ctx context.Context, folder snapshot.Folder, name string, stores List) error {
	return folder.Save(name, func(w *snapshot.Writer) error {
		// kcp first, since its save waits for deletions, during which a controller may still change etcd.
		for _, c := range slices.Backward(stores) {
			fingerprints, err := l.fingerprints(c.Spec().Name)
			if err == nil {
				err = c.(Snapshotter).Save(ctx, w, snapshot.Store{Fingerprints: fingerprints})
			}
			if err != nil {
				return fmt.Errorf("saving the keys of %s: %w", c.Spec().Name, err)
			}
		}
		return nil
	})
}

// saveInitial is no reason for a command to fail, since a restore can do without it.
func (r Runner) saveInitial(ctx context.Context) {
	unused := slices.DeleteFunc(r.Components.Snapshotters(), func(c Component) bool {
		saver, is := c.(InitialSaver)
		return !is || !saver.Unused(ctx)
	})
	if len(unused) == 0 {
		return
	}
	err := progress.Step(r.Report, "Save the snapshot "+snapshot.Initial, func() error { return r.Components.Save(ctx, r.Snapshots, snapshot.Initial, unused) })
	if err != nil && ctx.Err() == nil {
		err = errors.Join(err, r.Snapshots.Remove(snapshot.Initial)) // restoring an earlier one would fail in the same way
		r.Report.Warnf("a reset to %s will have to wipe %s by deleting pods: %v", snapshot.Initial, strings.Join(unused.Names(), " and "), err)
	}
}

// ToRestore returns the options that take the named stores back to a snapshot, which may be nil. A store that is not in
// it is wiped. With keepWorkloads, only a store that must lose its pod restarts those that need it.
func (l List) ToRestore(stores []string, from *snapshot.Snapshot, keepWorkloads bool) Options {
	runsPods := func(c Component) bool { _, is := c.(Stopper); return is }
	included, _ := slices.DeleteFunc(slices.Clone(l), runsPods).ToReset(stores) // the caller has found them
	var runsOn []string
	for _, spec := range l.Services().Specs() {
		if slices.Contains(stores, spec.Name) && (!keepWorkloads || !from.Has(spec.Name) && !spec.InPlace) {
			dependents, _ := l.ToReset([]string{spec.Name})
			included, runsOn = append(included, dependents...), append(runsOn, spec.RunsOn...)
		}
	}
	options := Options{Operation: Restore, Snapshot: from}
	for _, c := range l.Where(func(s Spec) bool { return s.Role != Check && slices.Contains(included, s.Name) }) {
		var restored bool
		switch spec := c.Spec(); {
		case slices.Contains(stores, spec.Name):
			restored = from.Has(spec.Name)
		case spec.Inside != "":
			if restored = slices.Contains(options.Restored, spec.Inside); !restored && !slices.Contains(options.Reset, spec.Inside) {
				continue
			}
		case !runsPods(c) || spec.RunsOnce && !slices.Contains(runsOn, spec.Name):
			restored = !overlap(spec.Needs, options.Reset)
		}
		if restored {
			options.Restored = append(options.Restored, c.Spec().Name)
		} else {
			options.Reset = append(options.Reset, c.Spec().Name)
		}
	}
	return options
}
