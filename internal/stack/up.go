package stack

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"devstack/internal/await"
	"devstack/internal/builtin"
	"devstack/internal/cluster"
	"devstack/internal/component"
	"devstack/internal/image"
	"devstack/internal/kube"
	"devstack/internal/problem"
	"devstack/internal/profile"
	"devstack/internal/progress"
	"devstack/internal/record"
	"devstack/internal/render"
	"devstack/internal/setup"
	"devstack/internal/state"
)

// UpResult is a stack that is ready, and what it took to make it so.
type UpResult struct {
	Status  Status
	Changes []kube.Change
	// Stores are the components whose data a snapshot holds.
	Stores []string
}

// Up creates, resumes or converges the stack, and returns once every check has passed.
func (s Stack) Up(ctx context.Context, request UpRequest) (result UpResult, err error) {
	if err := s.checkHome(); err != nil {
		return UpResult{}, err
	}
	unlock, err := s.lockAndRecover(ctx)
	if err != nil {
		return UpResult{}, err
	}
	defer unlock()
	defer func() { s.noteOutcome(ctx, err) }()

	if request.Recreate {
		return s.up(ctx, request)
	}
	if err := s.finishRestore(ctx); err != nil {
		return UpResult{}, err
	}
	if result, err = s.up(ctx, request); err != nil {
		return result, err
	}
	return result, s.finishRestore(ctx) // of a stack that was stopped
}

// checkHome only warns of a stack that is already there, since all but its KUBECONFIG works.
func (s Stack) checkHome() error {
	err := s.files.Home.CheckPath()
	if err != nil && !s.Exists() {
		return problem.Refuse("%w; set DEVSTACK_HOME to another folder", err)
	} else if err != nil {
		s.report.Warnf("%v; pass it with --kubeconfig, or make the stack again with another DEVSTACK_HOME", err)
	}
	return nil
}

func (s Stack) up(ctx context.Context, request UpRequest) (UpResult, error) {
	up, err := s.prepareUp(ctx, request)
	if err != nil {
		return UpResult{}, err
	}
	ctx, log := kube.WithChangeLog(ctx, s.report)
	c, err := s.buildAndApply(ctx, up, request)
	if err != nil {
		return UpResult{}, err
	}
	r, err := s.attach(up.env(c, s.loader(up, c, false)))
	if err != nil {
		return UpResult{}, err
	}
	defer r.Close()
	if err := r.adoptProfile(ctx, up); err != nil {
		return UpResult{}, err
	}
	resources, err := r.Components.Resources(ctx)
	if err == nil {
		err = r.install(ctx, component.Options{Operation: component.Up}, setup.Install{Resources: resources, EarlierControllers: up.earlierControllers, NewCluster: up.change.NewCluster()})
	}
	if err != nil {
		return UpResult{}, r.withPlace(err, up.sources)
	}
	s.builder(up.external).RemoveOthers(ctx, up.sources.Replacements)
	return UpResult{r.readyStatus(ctx), s.forUser(log.Changes(), kube.Refs(resources.Early)), r.Components.Snapshotters().Names()}, r.savePlaces(up.sources)
}

// buildAndApply makes a first cluster while the images are built. A stack that is there is touched only once they are.
func (s Stack) buildAndApply(ctx context.Context, up preparedUp, request UpRequest) (c cluster.Cluster, err error) {
	buildImages := func(ctx context.Context) error { return s.buildImages(ctx, up, request.Again) }
	apply := func(ctx context.Context) (err error) {
		c, err = up.change.Apply(ctx)
		return err
	}
	if up.change.NewCluster() && !up.external && !request.Recreate && !s.Exists() {
		if err = await.All(ctx, buildImages, apply); err != nil && c != nil {
			c.Close()
		}
		return c, err
	}
	if err := buildImages(ctx); err != nil {
		return nil, err
	}
	if err := s.confirm(ctx, up, request.Yes); err != nil {
		return nil, err
	}
	err = apply(ctx)
	return c, err
}

// forUser hides secrets, and puts the built-in components' objects last.
func (s Stack) forUser(changes []kube.Change, ofBuiltIns []kube.Ref) []kube.Change {
	own, builtIn := []kube.Change{}, []kube.Change{}
	for _, change := range changes {
		change.What, change.Reason = s.files.Mask.Hide(change.What), s.files.Mask.Hide(change.Reason)
		if builtin.Reserved(change.Ref) || slices.Contains(ofBuiltIns, change.Ref) {
			builtIn = append(builtIn, change)
		} else {
			own = append(own, change)
		}
	}
	return append(own, builtIn...)
}

// preparedUp is an up that has been read and not refused, and has changed nothing yet.
type preparedUp struct {
	change   cluster.Change
	external bool
	sources  render.Set
	previous profile.Profile
	// earlierControllers are those of the workloads before this up.
	earlierControllers []kube.Ref
	report             progress.Reporter
}

func (up preparedUp) env(c cluster.Cluster, images *image.Loader) *component.Env {
	return &component.Env{Record: up.change.Record(), Previous: up.previous, Sources: up.sources, Cluster: c, Images: images, Report: up.report}
}

func (s Stack) prepareUp(ctx context.Context, request UpRequest) (preparedUp, error) {
	previous, err := s.files.Load()
	if err != nil && (!errors.Is(err, state.ErrDamaged) || request.Context != "") {
		return preparedUp{}, err
	}
	in, err := s.resolve(ctx, request, previous)
	if err != nil {
		return preparedUp{}, err
	}
	wanted, err := s.describeProfile(in)
	if err != nil {
		return preparedUp{}, err
	}
	provider, required := s.provider(previous, request.Context), wanted.Requirements()
	required.Images = slices.DeleteFunc(required.Images, func(image cluster.Image) bool { return in.sources.Replacements.For(image.Name) != nil && !image.Early })
	change, err := provider.Prepare(ctx, cluster.Request{Given: in.given, Previous: previous, Requirements: required, Flags: request.Flags})
	if err != nil {
		return preparedUp{}, err
	}

	rec := change.Record()
	var earlier component.List
	var earlierProfile profile.Profile
	if rec.Run = s.runID(request, previous); previous != nil && !change.NewCluster() {
		if earlier, _, err = s.describe(previous, render.Set{}); err != nil {
			return preparedUp{}, err
		}
		if earlierProfile = previous.Given.Profile; profile.Comparable(earlierProfile) != profile.Comparable(rec.Given.Profile) {
			rec.Phase = record.Installing
		}
	}
	described := provider.Describe(rec, required.Ports)
	up := preparedUp{change: change, external: described.External(), sources: in.sources, previous: earlierProfile, earlierControllers: earlier.Controllers(), report: s.report}
	all, err := components(up.env(described, nil))
	if err != nil {
		return preparedUp{}, err
	}
	return up, component.Each(all, func(c component.Configurer) error { return c.Configure(ctx) })
}

// confirm wants --yes for any change to an external cluster.
func (s Stack) confirm(ctx context.Context, up preparedUp, yes bool) error {
	if !up.external {
		return nil
	}
	plan, err := s.plan(ctx, up)
	if err != nil || !plan.ChangesAnything() {
		return err
	}
	where := fmt.Sprintf("In the cluster of context %s, up", up.change.Record().External.Context)
	if !yes {
		return problem.Refuse("devstack did not make this cluster, so it has changed nothing.\n%s would:\n%s\nAdd --yes to go ahead", where, plan)
	}
	s.report.Notef("%s will:\n%s", where, plan)
	return nil
}

// adoptProfile does all that could still reject the profile. Until it returns, a stack that was running is as it was.
func (r *Running) adoptProfile(ctx context.Context, up preparedUp) error {
	err := r.Components.Prepare(ctx, component.Up)
	if err != nil && up.change.NewCluster() {
		return errors.New(err.Error()) // exit status 2 would promise that nothing has changed, and a cluster has been made
	}
	if err != nil {
		return err
	}
	// In a new cluster the workloads' images load while etcd and DNS start.
	if err := setup.LoadImages(ctx, r.env, r.Components, up.change.NewCluster() && r.rec.Cluster.Tuned); err != nil {
		return err
	}
	return errors.Join(record.SaveFile(r.rec, record.SourcesFile, up.sources.Sources()), r.cluster.Acquire(ctx))
}
