// Package stack has the order of each command: it joins a stack's record, its cluster and its components.
package stack

import (
	"context"
	"errors"
	"fmt"
	"time"

	"devstack/internal/cluster"
	"devstack/internal/cluster/external"
	"devstack/internal/component"
	"devstack/internal/engine"
	"devstack/internal/kind"
	"devstack/internal/problem"
	"devstack/internal/profile"
	"devstack/internal/progress"
	"devstack/internal/record"
	"devstack/internal/registry"
	"devstack/internal/render"
	"devstack/internal/secret"
	"devstack/internal/state"
)

// Host is this machine's stacks: their files and their engine.
type Host struct {
	home   state.Home
	engine engine.Engine
	report progress.Reporter
	mask   *secret.Mask
	// caller is the command that is running, for others that wait for it.
	caller string
	// chosenEngine is the user's for new stacks, if any.
	chosenEngine          string
	cache, lockedByCaller string
}

// Settings are the user's about this machine.
type Settings struct {
	Home state.Home
	// Cache is the folder for downloads and builds.
	Cache string
	// LockedByCaller names the stack whose up or reset has started this process, if any.
	LockedByCaller string
	// Engine is empty for the one that is found.
	Engine string
	Mirror registry.Mirror
}

// NewHost returns a Host without touching anything. It tells mask of the variables in each profile that it meets.
func NewHost(settings Settings, caller string, report progress.Reporter, mask *secret.Mask) Host {
	found := engine.New(report, settings.Mirror).With(func() string {
		if settings.Engine != "" {
			return settings.Engine
		}
		return engine.Detect()
	})
	return Host{home: settings.Home, engine: found, report: report, mask: mask, caller: caller, chosenEngine: settings.Engine, cache: settings.Cache, lockedByCaller: settings.LockedByCaller}
}

// Stack is one stack, which need not exist.
type Stack struct {
	files  record.Files
	engine engine.Engine
	report progress.Reporter
	caller string
	cache  string
	// lockedByCaller means that waiting for the lock would never end.
	lockedByCaller bool
	kind           kind.Provider
	external       external.Provider
}

// Stack returns the stack of that name. It keeps to the engine that its record names.
func (h Host) Stack(name string) (Stack, error) {
	if err := profile.CheckName(name); err != nil {
		return Stack{}, problem.Refused(err)
	}
	files := record.Files{Home: h.home, Mask: h.mask}.Named(name)
	own := h.engine.With(func() string {
		switch rec, _ := files.Load(); {
		case rec == nil:
			return h.engine.Program()
		case rec.Cluster.Engine == engine.Podman:
			return engine.Podman
		}
		return engine.Docker
	})
	return Stack{
		files: files, engine: own, report: h.report, caller: h.caller, cache: h.cache, lockedByCaller: h.lockedByCaller == name,
		kind:     kind.NewProvider(files, own, h.chosenEngine, h.caller, h.report),
		external: external.Provider{Files: files, Mirror: h.engine.Mirror(), Report: h.report},
	}, nil
}

// Name returns the stack's name.
func (s Stack) Name() string { return s.files.Name }

// Exists reports whether the stack has a record here.
func (s Stack) Exists() bool { return s.files.Exists() }

// provider chooses by the record, which may be nil, and by --context.
func (s Stack) provider(rec *record.Record, contextName string) cluster.Provider {
	if contextName != "" || rec != nil && rec.External != nil {
		return s.external
	}
	return s.kind
}

// isExternal is false for a stack that is absent or unreadable.
func (s Stack) isExternal(contextName string) bool {
	rec, _ := s.files.Load()
	return s.provider(rec, contextName).Describe(rec, nil).External()
}

// requireKind returns an error if the stack is in an external cluster.
func (s Stack) requireKind(what, instead string) error {
	if !s.isExternal("") {
		return nil
	}
	return problem.Refuse("stack %s is in a cluster that devstack did not make, so %s is refused; %s", s.Name(), what, instead)
}

func (s Stack) lock(ctx context.Context) (unlock func(), err error) {
	if s.lockedByCaller && s.files.Home.IsLocked(s.Name()) {
		return nil, problem.Refuse("%s would wait for ever for the up or reset of stack %s that has started it; a profile's command can use etcd, dns, env, exec, kubeconfig, logs and status", s.caller, s.Name())
	}
	return s.files.Home.Lock(ctx, s.Name(), s.caller, func(holder string) {
		s.report.Notef("Waiting for another devstack command on stack %s: %s", s.Name(), holder)
	})
}

// lockAndRecover also puts back from the cluster those of the stack's files that are lost.
func (s Stack) lockAndRecover(ctx context.Context) (unlock func(), err error) {
	if unlock, err = s.lock(ctx); err != nil {
		return nil, err
	}
	rec, err := s.kind.Recover(ctx)
	if rec != nil && err == nil {
		var all component.List
		if all, _, err = s.describe(rec, render.Set{}); err == nil {
			_, err = all.WriteFiles(rec)
		}
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// Recover is for commands that take no lock. It does something only if the record is lost and the cluster is there.
func (s Stack) Recover(ctx context.Context) error {
	if !s.kind.CanRecover(ctx) {
		return nil
	}
	unlock, err := s.lockAndRecover(ctx)
	if err == nil {
		unlock()
	}
	return err
}

const failureFile = "last-failure.txt"

// noteOutcome keeps why the last up or reset failed, for a dump, until one succeeds. A refusal has changed nothing.
func (s Stack) noteOutcome(ctx context.Context, err error) {
	// The error itself is on its way to the user, whatever becomes of this copy.
	switch {
	case err == nil:
		_ = s.files.Dir.Delete(failureFile)
	case !problem.IsRefusal(err) && s.Exists() && !errors.Is(ctx.Err(), context.Canceled):
		_ = s.files.Dir.Write(failureFile, fmt.Appendf(nil, "%s failed at %s: %s\n", s.caller, time.Now().UTC().Format(time.RFC3339), s.files.Mask.Hide(err.Error())))
	}
}
