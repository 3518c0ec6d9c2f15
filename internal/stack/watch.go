package stack

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"devstack/internal/await"
	"devstack/internal/component"
	"devstack/internal/fileset"
	"devstack/internal/kube/describe"
	"devstack/internal/profile"
	"devstack/internal/progress"
)

const inputsTimeout = 2 * time.Minute

// Watch keeps a stack up to date with its files, and copies its workloads' logs. It holds no lock.
type Watch struct {
	stack   Stack
	request UpRequest
	files   *fileset.Watcher
	// inputs are those of the last profile that could be read.
	inputs fileset.Set
	logs   *describe.Follower
}

// Watch must come before the first up, so that it misses no change during that. Close it once its context has ended.
func (s Stack) Watch(request UpRequest, logs io.Writer) (*Watch, error) {
	files, err := fileset.NewWatcher()
	s.report, request.Refresh = progress.Discard, false // the ups have said it all
	return &Watch{stack: s, request: request, files: files, logs: describe.NewFollower(s.files.Mask.Writer(logs))}, err
}

// Close waits for the log streams.
func (w *Watch) Close() {
	w.files.Close()
	w.logs.Wait()
}

// Next follows an up. It calls watching once it knows the files, and returns those that have changed.
func (w *Watch) Next(ctx context.Context, watching func()) (changed []string, err error) {
	waiting, stop := context.WithCancel(ctx)
	var following sync.WaitGroup
	defer following.Wait()
	defer stop()
	following.Go(func() { w.followLogs(waiting, ctx) })
	inputs := w.findInputs(ctx)
	watching()
	return w.files.Wait(ctx, inputs)
}

// followLogs does nothing for a stack that does not run, of which the up has told.
func (w *Watch) followLogs(search, streams context.Context) {
	r, err := w.stack.Open(search)
	if err != nil {
		return
	}
	defer r.Close()
	if pods, err := r.Components.PodsOf(search, r.cluster.Kube(), r.Components.Services().Where(func(s component.Spec) bool { return !s.BuiltIn })); err == nil {
		w.logs.Follow(search, streams, r.cluster.Kube(), pods)
	}
}

// findInputs adds to the last good ones while the profile is broken, since the repair may be in any of them.
func (w *Watch) findInputs(ctx context.Context) fileset.Set {
	ctx, cancel := await.Within(ctx, inputsTimeout)
	defer cancel()
	rec, _ := w.stack.files.Load()
	in, err := w.stack.resolve(ctx, w.request, rec)
	var set fileset.Set
	for _, path := range slices.Concat(in.given.Input.Profiles, in.given.Files, in.sources.Inputs) {
		if !slices.Contains(profile.BuiltIn(), path) {
			set = append(set, fileset.Tree{Path: path})
		}
	}
	for _, workload := range in.given.Profile.Workloads {
		set = append(set, fileset.Of(workload.Sources...)...)
	}
	for _, wanted := range in.sources.Builds {
		for _, tree := range w.stack.builder(false).Sources(ctx, wanted) {
			tree.GitIgnore = tree.GitIgnore || tree.DockerIgnore != ""
			set = append(set, tree)
		}
	}
	if err != nil {
		return append(set, w.inputs...)
	}
	w.inputs = set
	return set
}
