package stack

import (
	"context"
	"fmt"
	"slices"

	"devstack/internal/kube"
	"devstack/internal/progress"
	"devstack/internal/workload"
)

func without(refs, others []kube.Ref) []kube.Ref {
	ids := map[kube.ID]bool{}
	for _, ref := range others {
		ids[ref.ID()] = true
	}
	return slices.DeleteFunc(slices.Clone(refs), func(ref kube.Ref) bool { return ids[ref.ID()] })
}

// leaving lists what devstack made and the profile no longer has, in the order of removal: the reverse of applying,
// with the Namespaces and CRDs last.
func (r *Running) leaving(ctx context.Context, wanted []kube.Ref) ([]kube.Ref, error) {
	dropped := without(r.rec.Inventory, wanted)
	obsolete, err := r.kube.Obsolete(ctx, slices.DeleteFunc(slices.Clone(dropped), workload.IsRelease), wanted)
	if err != nil {
		return nil, err
	}
	notOurs := slices.DeleteFunc(without(dropped, obsolete), workload.IsRelease)
	var first, last []kube.Ref
	for _, ref := range slices.Backward(without(dropped, notOurs)) {
		if ref.Foundation() {
			last = append(last, ref)
		} else {
			first = append(first, ref)
		}
	}
	return append(first, last...), nil
}

// prune deletes what is leaving, except a Namespace or a CRD that would take somebody's objects with it.
// Volumes, and so the Namespaces around them, wait until the pods that used them have been replaced.
func (r *Running) prune(ctx context.Context, wanted []kube.Ref, podsReplaced bool) error {
	leaving, err := r.leaving(ctx, wanted)
	if err != nil {
		return err
	}
	var kept []kube.Ref
	if !podsReplaced && slices.ContainsFunc(leaving, kube.Ref.Storage) {
		kept = slices.DeleteFunc(slices.Clone(leaving), func(ref kube.Ref) bool { return !ref.Storage() && !ref.Foundation() })
		leaving = without(leaving, kept)
	}
	if len(leaving) > 0 {
		// An operator that an unfinished reset has stopped may have finalizers to remove.
		if err := r.kube.Unpause(ctx, r.earlier); err != nil {
			return err
		}
	}
	for len(leaving) > 0 {
		// Those of one kind cannot depend on each other.
		count := 1
		for count < len(leaving) && leaving[count].Kind == leaving[0].Kind && !workload.IsRelease(leaving[0]) {
			count++
		}
		var batch []kube.Ref
		for _, ref := range leaving[:count] {
			if reason := r.reasonToKeep(ctx, ref, nil); reason != "" {
				r.report.Notef("%s has left the profile, but stays: %s", ref, reason)
				kept = append(kept, ref)
			} else {
				batch = append(batch, ref)
			}
		}
		if err := r.removeAll(ctx, batch); err != nil {
			return err
		}
		leaving = leaving[count:]
	}
	return r.update(func(rec *record) { rec.Inventory = slices.Concat(kept, wanted) })
}

func (r *Running) reasonToKeep(ctx context.Context, ref kube.Ref, alsoLeaving []kube.Ref) string {
	if !ref.Foundation() {
		return ""
	}
	occupant, err := r.kube.Occupant(ctx, ref, alsoLeaving)
	if err != nil {
		return fmt.Sprintf("what would go with it cannot be listed (%v)", err)
	}
	if occupant != "" {
		return occupant + " would go with it"
	}
	return ""
}

func (r *Running) removeAll(ctx context.Context, refs []kube.Ref) error {
	if len(refs) == 0 {
		return nil
	}
	title := "Remove " + refs[0].String()
	if len(refs) > 1 {
		title += fmt.Sprintf(" and %d more", len(refs)-1)
	}
	return progress.Step(r.report, title, func() error {
		if workload.IsRelease(refs[0]) {
			return workload.Uninstall(ctx, r.kube, refs[0])
		}
		return r.kube.Delete(ctx, refs...)
	})
}
