// Package inventory prunes the objects that have left a profile, and keeps those that would take somebody else's with them.
package inventory

import (
	"context"
	"fmt"
	"slices"

	"devstack/internal/cluster"
	"devstack/internal/kube"
	"devstack/internal/kube/release"
	"devstack/internal/kube/wait"
	"devstack/internal/progress"
)

// KeepAction is the one in a plan that changes nothing.
const KeepAction = "keep"

// Inventory is what devstack may have made in the cluster, or in one of kcp's workspaces.
type Inventory struct {
	Client *kube.Client
	Report progress.Reporter
	// Workspace is empty for the cluster.
	Workspace string
	Refs      []kube.Ref
	// Controllers are those that an unfinished reset may have scaled to zero.
	Controllers kube.ObjectSet
}

// Extend returns an inventory with the wanted refs at its end.
func Extend(refs, wanted []kube.Ref) []kube.Ref { return append(kube.Without(refs, wanted), wanted...) }

// Leaving lists what devstack made and the profile no longer has, in the order of removal: the reverse of applying,
// with the volumes, Namespaces and CRDs last.
func (p Inventory) Leaving(ctx context.Context, wanted []kube.Ref) ([]kube.Ref, error) {
	dropped := kube.Without(p.Refs, wanted)
	ours, err := obsolete(ctx, p.Client, slices.DeleteFunc(slices.Clone(dropped), kube.Ref.IsRelease), wanted)
	if err != nil {
		return nil, err
	}
	notOurs := slices.DeleteFunc(kube.Without(dropped, ours), kube.Ref.IsRelease)
	var first, last []kube.Ref
	for _, ref := range slices.Backward(kube.Without(dropped, notOurs)) {
		if ref.IsNamespaceOrCRD() || ref.Storage() && ref.Cascades() {
			last = append(last, ref)
		} else {
			first = append(first, ref)
		}
	}
	return append(first, last...), nil
}

// Prune deletes what is leaving, except what would take somebody's objects with it, as a Namespace may.
// Volumes, and so the Namespaces around them, wait until the pods that used them have been replaced.
// It returns the new inventory.
func (p Inventory) Prune(ctx context.Context, wanted []kube.Ref, podsReplaced bool) ([]kube.Ref, error) {
	leaving, err := p.Leaving(ctx, wanted)
	if err != nil {
		return nil, err
	}
	var kept []kube.Ref
	if !podsReplaced && slices.ContainsFunc(leaving, kube.Ref.Storage) {
		kept = slices.DeleteFunc(slices.Clone(leaving), func(ref kube.Ref) bool { return !ref.Storage() && !ref.IsNamespaceOrCRD() })
		leaving = kube.Without(leaving, kept)
	}
	if len(leaving) > 0 && p.Workspace == "" {
		// An operator that an unfinished reset has stopped may have finalizers to remove.
		if err := wait.Unpause(ctx, p.Client, p.Controllers); err != nil {
			return nil, err
		}
		if err := p.deleteFinalized(ctx, leaving); err != nil {
			return nil, err
		}
	}
	for len(leaving) > 0 {
		// Those of one kind cannot depend on each other.
		count := 1
		for count < len(leaving) && leaving[count].Kind == leaving[0].Kind && !leaving[0].IsRelease() {
			count++
		}
		var batch []kube.Ref
		for _, ref := range leaving[:count] {
			if reason := p.reasonToKeep(ctx, ref, nil); reason != "" {
				p.Report.Notef("%s has left the profile, but stays: %s", ref.In(p.Workspace), reason)
				kept = append(kept, ref)
			} else {
				batch = append(batch, ref)
			}
		}
		if err := p.removeAll(ctx, batch); err != nil {
			return nil, err
		}
		leaving = leaving[count:]
	}
	return append(kept, wanted...), nil
}

// deleteFinalized is for an operator and its objects that leave together, from workloads that do not name each other
// under needs. A pre-delete hook may need any of those objects, so with one the order of needs is all there is.
func (p Inventory) deleteFinalized(ctx context.Context, leaving []kube.Ref) error {
	all := slices.Clone(leaving)
	for _, ref := range leaving {
		if ref.IsRelease() {
			r, err := release.Read(ctx, p.Client, ref)
			if all = append(all, kube.Refs(r.Objects)...); err != nil || r.CleansUp() {
				return err
			}
		}
	}
	return release.DeleteFinalized(ctx, p.Client, all)
}

func (p Inventory) reasonToKeep(ctx context.Context, ref kube.Ref, alsoLeaving []kube.Ref) string {
	if !ref.Cascades() {
		return ""
	}
	dependent, err := firstDependent(ctx, p.Client, ref, alsoLeaving)
	if err != nil {
		return fmt.Sprintf("what would go with it cannot be listed (%v)", err)
	}
	if dependent != "" {
		return dependent + " would go with it"
	}
	return ""
}

func (p Inventory) removeAll(ctx context.Context, refs []kube.Ref) error {
	if len(refs) == 0 {
		return nil
	}
	title := "Remove " + refs[0].In(p.Workspace)
	if len(refs) > 1 {
		title += fmt.Sprintf(" and %d more", len(refs)-1)
	}
	return progress.Step(p.Report, title, func() error {
		if refs[0].IsRelease() {
			return release.Uninstall(ctx, p.Client, refs[0])
		}
		kube.AnnounceDataLoss(ctx, refs)
		return p.Client.Delete(ctx, refs...)
	})
}

// Plan says what Prune would do. inside has the inventories of the workspaces, by path.
func (p Inventory) Plan(ctx context.Context, wanted []kube.Ref, inside map[string][]kube.Ref) (steps []cluster.Step, err error) {
	leaving, err := p.Leaving(ctx, wanted)
	if err != nil {
		return nil, err
	}
	going := slices.Clone(leaving)
	for _, ref := range leaving {
		if ref.IsRelease() {
			objects, err := release.Objects(ctx, p.Client, ref)
			if going = append(going, objects...); err != nil {
				return nil, err
			}
		}
	}
	for _, ref := range leaving {
		alsoGoing := going
		if ref.GroupKind() == kube.WorkspaceKind {
			alsoGoing = inside[p.Workspace+":"+ref.Name]
		}
		if reason := p.reasonToKeep(ctx, ref, alsoGoing); reason != "" {
			steps = append(steps, cluster.Step{Action: KeepAction, What: fmt.Sprintf("%s, although it has left the profile: %s", ref.In(p.Workspace), reason)})
		} else {
			steps = append(steps, cluster.Step{Action: "delete", What: ref.In(p.Workspace)})
		}
	}
	return steps, nil
}
