// Package stack brings a stack up, resets it, reports on it and takes it down.
package stack

import (
	"context"
	"fmt"

	"devstack/internal/kind"
	"devstack/internal/profile"
	"devstack/internal/progress"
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
}

// NewHost returns a Host without touching anything. It tells mask of the variables in each profile that it meets.
func NewHost(home state.Home, caller string, report progress.Reporter, mask *secret.Mask) Host {
	return Host{home: home, engine: kind.NewEngine(report), report: report, mask: mask, caller: caller}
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
	return Stack{Host: h, name: name, dir: h.home.Dir(name)}, nil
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
