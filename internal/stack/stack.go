// Package stack brings a stack up, resets it, reports on it and takes it down.
package stack

import (
	"context"
	"fmt"

	"devstack/internal/kind"
	"devstack/internal/profile"
	"devstack/internal/progress"
	"devstack/internal/registry"
	"devstack/internal/secret"
	"devstack/internal/state"
)

// Host is this machine's stacks: their files and their engine.
type Host struct {
	home   state.Home
	engine kind.Engine
	report progress.Reporter
	mask   *secret.Mask
	// caller is the command that is running, for others that wait for it.
	caller string
	// chosenEngine is the user's for new stacks, if any.
	chosenEngine string
	mirror       registry.Mirror
}

// Settings are the user's about this machine.
type Settings struct {
	Home state.Home
	// Engine is empty for the one that is found.
	Engine string
	Mirror registry.Mirror
}

// NewHost returns a Host without touching anything. It tells mask of the variables in each profile that it meets.
func NewHost(settings Settings, caller string, report progress.Reporter, mask *secret.Mask) Host {
	engine := kind.NewEngine(report, settings.Mirror).With(func() string {
		if settings.Engine != "" {
			return settings.Engine
		}
		return kind.Detect()
	})
	return Host{home: settings.Home, engine: engine, report: report, mask: mask, caller: caller, chosenEngine: settings.Engine, mirror: settings.Mirror}
}

// Stack is one stack, which need not exist.
type Stack struct {
	Host
	name string
	dir  state.Dir
}

// Stack returns the stack of that name.
func (h Host) Stack(name string) (Stack, error) {
	if err := profile.CheckName(name); err != nil {
		return Stack{}, Refusal{err}
	}
	s := Stack{Host: h, name: name, dir: h.home.Dir(name)}
	s.engine = h.engine.With(func() string {
		switch rec, _ := s.record(); {
		case rec == nil:
			return h.engine.Program()
		case rec.Cluster.Engine == kind.Podman:
			return kind.Podman
		}
		return kind.Docker
	})
	return s, nil
}

// Name returns the stack's name.
func (s Stack) Name() string { return s.name }

// Refusal is a request that was turned down before anything changed.
type Refusal struct{ error }

func (r Refusal) Unwrap() error { return r.error }

func refuse(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

func (s Stack) lock(ctx context.Context) (unlock func(), err error) {
	return s.home.Lock(ctx, s.name, s.caller, func(holder string) {
		s.report.Notef("Waiting for another devstack command on stack %s: %s", s.name, holder)
	})
}

// command spells out a devstack command for a message. It names the stack, since the default depends on the folder.
func (s Stack) command(words string) string {
	return fmt.Sprintf("`devstack %s --name %s`", words, s.name)
}

// Exists reports whether the stack has a record here.
func (s Stack) Exists() bool { return !isGone(s.dir.Path(recordFile)) }
