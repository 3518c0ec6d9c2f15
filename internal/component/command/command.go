// Package command runs the workloads that are commands on the host.
package command

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"

	"devstack/internal/child"
	"devstack/internal/component"
	"devstack/internal/fileset"
	"devstack/internal/kube"
	"devstack/internal/placeholder"
	"devstack/internal/profile"
	"devstack/internal/progress"
)

const stateKey = "commands"

// saved has digests of a command with its sources.
type saved struct {
	// Wanted is the one of the last up.
	Wanted string `json:"wanted"`
	// Done is the one that has succeeded. It is empty from the start of a run until then.
	Done string `json:"done,omitempty"`
}

// savedCommands is the state of all the commands, which share one key.
type savedCommands struct {
	env    *component.Env
	mu     sync.Mutex
	byName map[string]saved
}

// Insert puts the profile's commands among the other components, each before those that may need it.
func Insert(env *component.Env, all component.List) component.List {
	p, state := env.Profile(), &savedCommands{env: env, byName: map[string]saved{}}
	env.Fail(env.Record.Load(stateKey, &state.byName))
	values, needs, before := placeholder.Values{Replicas: p.Replicas(), Env: all.Variables(true)}, p.Needs(), len(all)
	for _, name := range slices.Backward(p.WorkloadNames()) {
		if w := p.Workloads[name]; w.IsCommand() {
			all = slices.Insert(all, before, component.Component(command{env, name, w, needs[name], values, state}))
		} else {
			before = slices.IndexFunc(all.Specs(), func(s component.Spec) bool { return s.Role == component.Service && s.Name == name })
		}
	}
	return append(all, state)
}

func (*savedCommands) Spec() component.Spec {
	return component.Spec{Name: "the commands' state", Role: component.Step}
}

// Configure forgets the commands that have left the profile.
func (s *savedCommands) Configure(context.Context) error {
	maps.DeleteFunc(s.byName, func(name string, _ saved) bool { return !s.env.Profile().Workloads[name].IsCommand() })
	return s.env.Record.Save(stateKey, s.byName)
}

func (*savedCommands) Start(context.Context, component.Mode) error { return nil }
func (*savedCommands) Check(context.Context) error                 { return nil }

type command struct {
	env    *component.Env
	name   string
	spec   profile.Workload
	needs  []string
	values placeholder.Values
	state  *savedCommands
}

func (c command) saved() saved {
	c.state.mu.Lock()
	defer c.state.mu.Unlock()
	return c.state.byName[c.name]
}

func (c command) save(s saved) error {
	c.state.mu.Lock()
	defer c.state.mu.Unlock()
	c.state.byName[c.name] = s
	return c.env.Record.Save(stateKey, c.state.byName)
}

func (c command) Spec() component.Spec {
	return component.Spec{
		Name: c.name, Needs: c.needs, After: []string{component.SetUpStep, profile.DNSName},
		Data: "the result of " + c.name, Keep: !c.spec.Reset, RunsOnce: true, OnHost: true,
	}
}

// Configure reads the sources, which a reset never does.
func (c command) Configure(context.Context) error {
	if len(c.spec.Command) == 0 {
		return nil
	}
	return c.save(saved{fileset.Of(c.spec.Sources...).Digest(fmt.Sprintf("%q", c.spec.Command), string(c.spec.Dir)), c.saved().Done})
}

func (c command) Plan(ctx context.Context, plan *component.Plan) error {
	if c.Check(ctx) != nil {
		plan.Add("run", "command "+c.name)
	}
	return nil
}

func (c command) Start(ctx context.Context, mode component.Mode) error {
	if mode.Reason == component.None && c.Check(ctx) == nil {
		return nil
	}
	return c.Restart(ctx)
}

// Restart runs it.
func (c command) Restart(ctx context.Context) error {
	if len(c.spec.Command) == 0 {
		return fmt.Errorf("the stack's files were rebuilt from its cluster, which keeps no command; %s runs it", c.env.Command("up --profile FILE"))
	}
	wanted := c.saved().Wanted
	if err := c.save(saved{Wanted: wanted}); err != nil {
		return err
	}
	err := progress.Step(c.env.Report, "Run "+c.name, func() error {
		output, err := c.env.HostCommand(c.values, c.spec.Command, c.spec.Dir).Run(ctx)
		return errors.Join(child.WithOutput(output, err), c.env.Record.WriteFile(c.logFile(), []byte(output)))
	})
	if err != nil {
		return err
	}
	kube.LogChange(ctx, kube.Change{Action: kube.Ran, What: "command " + c.name})
	return c.save(saved{wanted, wanted})
}

func (c command) Check(context.Context) error {
	if s := c.saved(); s.Done == "" || s.Done != s.Wanted {
		return errors.New("its command has not succeeded since it last changed")
	}
	return nil
}

func (c command) Probe(ctx context.Context) error { return c.Check(ctx) }

func (c command) Fingerprints() (map[string]string, error) {
	return map[string]string{"command " + c.name: c.saved().Done}, nil
}

func (c command) logFile() string { return "command-" + c.name + ".log" }

// Output is that of its last run.
func (c command) Output() (string, error) {
	output, err := os.ReadFile(c.env.Record.Files().Dir.Path(c.logFile()))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(output), err
}
