package component

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"strconv"
	"sync"

	"devstack/internal/record"
)

// generations is the runner's memory during one run.
type generations struct {
	state State
	// needed has the components whose generation matters to another.
	needed map[string]bool

	mu    sync.Mutex
	saved record.Generations
	// current has the generations of the components that work by now.
	current map[string]string
}

// loadGenerations forgets the components that have left the profile.
func loadGenerations(state State, specs []Spec) (*generations, error) {
	g := &generations{state: state, needed: map[string]bool{}, saved: record.Generations{}, current: map[string]string{}}
	var stored record.Generations
	err := state.Load(record.GenerationsKey, &stored)
	for _, spec := range specs {
		if entry, known := stored[spec.Name]; known {
			g.saved[spec.Name] = entry
		}
		for _, need := range spec.Needs {
			g.needed[need] = true
		}
	}
	return g, err
}

// update saves only a change.
func (g *generations) update(change func(record.Generations)) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	before := maps.Clone(g.saved)
	if change(g.saved); reflect.DeepEqual(before, g.saved) {
		return nil
	}
	return g.state.Save(record.GenerationsKey, g.saved)
}

// compare says whether a need has changed since the component last started. It records a new need at once, since from
// here on the component may be running for it.
func (g *generations) compare(spec Spec) (outdated, resetPending bool, err error) {
	if spec.Role == Check {
		return false, false, nil
	}
	err = g.update(func(all record.Generations) {
		entry, needs := all[spec.Name], map[string]string{}
		for _, need := range spec.Needs {
			needs[need] = cmp.Or(entry.Needs[need], g.current[need])
			outdated = outdated || needs[need] != g.current[need]
		}
		if resetPending = entry.ResetPending; !maps.Equal(needs, entry.Needs) {
			entry.Needs = needs
			all[spec.Name] = entry
		}
	})
	return outdated, resetPending, err
}

// countRestarts gives a new generation to the components that have none of their own. It comes before they are stopped,
// since that may already lose their data.
func (g *generations) countRestarts(components ...Component) error {
	return g.update(func(all record.Generations) {
		for _, c := range components {
			name := c.Spec().Name
			if _, isStore := c.(Store); !isStore && g.needed[name] {
				entry := all[name]
				entry.Restarts++
				all[name] = entry
			}
		}
	})
}

// observe takes the generation of a component that works.
func (g *generations) observe(ctx context.Context, c Component) (err error) {
	name, own := c.Spec().Name, ""
	if store, ok := c.(Store); ok && g.needed[name] {
		own, err = store.Generation(ctx)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.current[name] = cmp.Or(own, strconv.Itoa(g.saved[name].Restarts))
	return err
}

// expectNew takes the place of observe in a plan, for a component that would lose its data.
func (g *generations) expectNew(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.current[name] = "new"
}

// record notes that a component works with its needs as they are now.
func (g *generations) record(spec Spec, reinstalled bool) error {
	return g.update(func(all record.Generations) {
		entry, known := all[spec.Name]
		if !known {
			return
		}
		if entry.ResetPending = entry.ResetPending && !reinstalled; len(spec.Needs) > 0 {
			entry.Needs = map[string]string{}
		}
		for _, need := range spec.Needs {
			entry.Needs[need] = g.current[need]
		}
		all[spec.Name] = entry
	})
}
