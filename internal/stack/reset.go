package stack

import (
	"context"
	"fmt"
	"slices"

	"devstack/internal/await"
	"devstack/internal/component"
	"devstack/internal/progress"
	"devstack/internal/workload"
)

// ResetResult says in words what a reset did.
type ResetResult struct {
	Status      Status
	Wiped, Kept []string
}

// Reset wipes the components named and those that need them, or all, and returns once every check passes again.
// With dryRun it only says what it would wipe.
func (s Stack) Reset(ctx context.Context, names []string, dryRun bool) (ResetResult, error) {
	r, unlock, err := s.openLocked(ctx)
	if err != nil {
		return ResetResult{}, err
	}
	defer unlock()

	wipe, err := r.toWipe(names)
	if err != nil {
		return ResetResult{}, err
	}
	result := ResetResult{Status: r.checkedStatus()}
	holds := map[string]string{component.EtcdName: "etcd keys", component.DNSName: "DNS records", component.KCPName: "kcp workspaces"}
	for _, p := range r.parts() {
		what, builtIn := holds[p.Name()]
		wiped := slices.Contains(wipe, p.Name())
		if !builtIn {
			what = "the pods of " + p.Name()
			if wipeable, err := p.(*workload.Workload).Wipeable(ctx); err != nil {
				return ResetResult{}, err
			} else if !wipeable {
				what, wiped = p.Name()+" (no pods of its own)", false
			}
		}
		if wiped {
			result.Wiped = append(result.Wiped, what)
		} else {
			result.Kept = append(result.Kept, what)
		}
	}
	result.Kept = append(result.Kept, "objects and volumes in the cluster", "addresses", "kubeconfigs")
	if dryRun {
		return result, nil
	}

	err = await.Each(ctx, r.workloads, func(ctx context.Context, w *workload.Workload) error {
		if !slices.Contains(wipe, w.Name()) {
			return nil
		}
		if err := progress.Step(r.report, "Stop "+w.Name(), func() error { return w.Stop(ctx) }); err != nil {
			return fmt.Errorf("stopping %s: %w", w.Name(), err)
		}
		return nil
	})
	if err == nil {
		err = r.converge(ctx, wipe, func(context.Context) error { return nil })
	}
	if err != nil {
		return ResetResult{}, fmt.Errorf("%w\nIf something of the stack's was changed or deleted, %s restores it", err, s.command("up"))
	}
	return result, nil
}

func (r *Running) toWipe(names []string) ([]string, error) {
	for _, name := range names {
		if _, err := r.part(name); err != nil {
			return nil, err
		}
	}
	var wipe []string
	for _, p := range r.parts() {
		w, own := r.rec.Given.Profile.Workloads[p.Name()]
		follows := len(names) == 0 || slices.ContainsFunc(r.needs(p.Name()), func(needed string) bool { return slices.Contains(wipe, needed) })
		if slices.Contains(names, p.Name()) || follows && (!own || w.Reset) {
			wipe = append(wipe, p.Name())
		}
	}
	return wipe, nil
}
