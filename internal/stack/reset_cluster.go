package stack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"devstack/internal/await"
	"devstack/internal/component"
	"devstack/internal/kube"
	"devstack/internal/kube/sweep"
	"devstack/internal/problem"
	"devstack/internal/progress"
	"devstack/internal/record"
	"devstack/internal/setup"
)

func (s Stack) resetCluster(ctx context.Context, request ResetRequest) (ResetResult, error) {
	r, baseline, err := s.openForClusterReset(ctx)
	if err != nil {
		return ResetResult{}, err
	}
	defer r.Close()
	var found *sweep.Sweep
	var restored []string
	err = progress.Step(s.report, "Look for undeclared objects", func() (err error) {
		found, restored, err = r.compare(ctx, baseline, request.FinalizerWait)
		return err
	})
	if err != nil {
		return ResetResult{}, err
	}
	options := component.Options{Operation: component.ResetCluster, Stopped: true}
	options.Reset, _ = r.Components.ToReset(r.Components.Services().Where(func(s component.Spec) bool { return !s.Network }).Names()) // they all exist
	effect, err := r.Components.DescribeReset(ctx, options)
	result := ResetResult{ResetEffect: effect}
	result.Kept, result.Removed, result.Restored = []string{"what the profile declares", "addresses", "kubeconfigs"}, []string{}, []string{}
	for _, ref := range found.Unmanaged {
		result.Removed = append(result.Removed, s.files.Mask.Hide(ref.String()))
	}
	for _, what := range slices.Sorted(slices.Values(append(restored, found.Restored()...))) {
		result.Restored = append(result.Restored, s.files.Mask.Hide(what))
	}
	if err != nil || request.DryRun {
		return result, err
	}

	// From here on the stack lacks its webhooks and its pods, until this or an up has finished.
	err = errors.Join(r.runner().MarkResetPending(), r.rec.Save(restoreKey, nil), r.rec.Update(func(rec *record.Data) { rec.Phase = record.Installing }), r.rec.Commit())
	if err != nil {
		return ResetResult{}, err
	}
	err = progress.Step(s.report, "Remove undeclared objects", func() error { return r.sweep(ctx, found, options.Reset) })
	for _, ref := range found.Forced {
		s.report.Notef("Took the finalizers off %s, which no controller had removed in time (see --finalizer-wait)", ref)
	}
	if err != nil {
		return ResetResult{}, fmt.Errorf("%w\n%s finishes the reset, and %s only brings the stack back", err, s.files.Command("reset --cluster"), s.files.Command("up"))
	}
	resources, err := r.Components.Resources(ctx)
	if err == nil {
		err = r.install(ctx, options, setup.Install{Resources: resources, EarlierControllers: r.Components.Controllers()})
	}
	if err != nil {
		return ResetResult{}, err
	}
	if found.HasVolumes() {
		if err := progress.Step(s.report, "Wait for the volumes to go", func() error { return found.AwaitVolumes(ctx) }); err != nil {
			return ResetResult{}, fmt.Errorf("the rest is reset and works, but %w", err)
		}
	}
	result.Status = r.readyStatus(ctx)
	return result, nil
}

// openForClusterReset makes the components from the stored sources, with a draft of the record.
func (s Stack) openForClusterReset(ctx context.Context) (r *Running, baseline []kube.Ref, err error) {
	if err := s.requireKind("--cluster", "a plain reset wipes the stack's own data"); err != nil {
		return nil, nil, err
	}
	rec, err := s.files.LoadCreated()
	if err != nil {
		return nil, nil, err
	}
	// A cluster that cannot be reached is the first thing to report.
	sources, sourcesErr := storedSources(rec)
	if r, err = s.open(ctx, rec.Draft(), sources, s.kind.OpenWhole); err != nil {
		return nil, nil, err
	}
	objects, err := record.LoadFile[[]kube.ObjectUID](rec, record.BaselineFile)
	if objects == nil {
		sourcesErr = problem.Refuse("%s, which lists what the new cluster had, is missing or cannot be read (%v); %s starts afresh",
			s.files.Dir.Path(record.BaselineFile), err, s.files.Command("up --recreate"))
	}
	if sourcesErr != nil {
		r.Close()
		return nil, nil, sourcesErr
	}
	for _, object := range *objects {
		baseline = append(baseline, object.Ref)
	}
	return r, baseline, nil
}

// compare changes nothing. It also names what the components will restore by themselves.
func (r *Running) compare(ctx context.Context, baseline []kube.Ref, finalizerWait time.Duration) (found *sweep.Sweep, restored []string, err error) {
	if err := r.Components.Prepare(ctx, component.ResetCluster); err != nil {
		return nil, nil, err
	}
	resources, err := r.Components.Resources(ctx)
	if err != nil {
		return nil, nil, err
	}
	// A built-in component's CRDs may be older than the baseline, where they would pass for the pod network's.
	baseline = kube.Without(baseline, slices.DeleteFunc(kube.Refs(resources.Early), func(ref kube.Ref) bool { return ref.GroupKind() != kube.Definition }))
	keep := sweep.Keep{
		Baseline: baseline, Declared: slices.Concat(resources.Inventory(), r.rec.Inventory),
		Objects: map[string][]kube.Object{kube.FieldManager: slices.Concat(resources.Early, resources.Shared)},
		Nodes:   r.cluster.NodeNames(), Taints: r.rec.Given.Profile.Cluster.DeclaredTaints(),
	}
	err = component.Each(r.Components, func(c component.ClusterResetter) error {
		d, err := c.Declared(ctx)
		keep.Declared, keep.Releases, restored = append(keep.Declared, d.Kept...), append(keep.Releases, d.Releases...), append(restored, d.Changed...)
		keep.Baseline = append(keep.Baseline, d.Network...)
		keep.Objects[d.Manager] = append(keep.Objects[d.Manager], d.Objects...)
		return err
	})
	if err == nil {
		found, err = sweep.Compare(ctx, r.cluster.Kube(), keep, finalizerWait)
	}
	return found, restored, err
}

// sweep stops the workloads in the middle: their controllers first get a chance to remove their finalizers.
func (r *Running) sweep(ctx context.Context, found *sweep.Sweep, reset []string) error {
	if err := found.Begin(ctx); err != nil {
		return err
	}
	converters, err := sweep.Converters(ctx, r.cluster.Kube())
	if err != nil {
		return err
	}
	err = await.Each(ctx, r.Components, func(ctx context.Context, c component.Component) error {
		if server, ok := c.(component.WebhookServer); ok {
			return server.StopWithoutWebhooks(ctx, converters)
		}
		return nil
	})
	if err == nil && len(r.rec.Given.Profile.Workloads) > 0 {
		err = found.RemoveWebhooks(ctx) // an operator may have put its webhook back before it stopped
	}
	if err == nil {
		err = r.runner().DeleteRunsOnPods(ctx, reset)
	}
	if err != nil {
		return err
	}
	return found.Finish(ctx)
}
