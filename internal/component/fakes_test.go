package component

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"devstack/internal/await"
	"devstack/internal/kube"
	"devstack/internal/progress"
	"devstack/internal/snapshot"
)

var errKilled = errors.New("the command was killed")

// world stands for a cluster and a stack's record. It outlives the commands that run in it.
type world struct {
	components List

	mu    sync.Mutex
	state map[string][]byte
	// data counts the times that each component has lost its data.
	data map[string]int
	// startedWith has, for each component that runs, the data of its needs when it started.
	startedWith map[string]map[string]int
	// events are those of the last command.
	events []string
	// killAfter is how many events a command gets to, if it is not negative.
	killAfter int
	broken    map[string]error
}

// newWorld has two chains: a store with workloads and a command behind it, and one with a step and a workload inside it.
func newWorld() *world {
	w := &world{state: map[string][]byte{}, data: map[string]int{}, startedWith: map[string]map[string]int{}, killAfter: -1, broken: map[string]error{}}
	w.components = List{
		fakeStore{fake{w, Spec{Name: "etcd", InPlace: true}}},
		fakeSnapshotter{fakeStore{fake{w, Spec{Name: "kcp", CheckLate: true}}}},
		fake{w, Spec{Name: "seeds", Role: Step, PartOf: "kcp", Needs: []string{"kcp"}, Inside: "kcp"}},
		fakeWorkload{fake{w, Spec{Name: "db", Needs: []string{"etcd"}}}},
		fakeWorkload{fake{w, Spec{Name: "app", Needs: []string{"db"}}}},
		fakeWorkload{fake{w, Spec{Name: "kept", Needs: []string{"etcd"}, Keep: true}}},
		fakeWorkload{fake{w, Spec{Name: "agent", Needs: []string{"seeds"}}}},
		fake{w, Spec{Name: "migrate", Needs: []string{"etcd"}, OnHost: true, RunsOnce: true}},
		fake{w, Spec{Name: "smoke", Role: Check, Last: true}},
	}
	return w
}

// do makes a change, unless the command has been killed.
func (w *world) do(event string, change func()) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.events) == w.killAfter {
		return await.Permanent(errKilled)
	}
	if err := w.broken[event]; err != nil {
		return await.Permanent(err)
	}
	w.events = append(w.events, event)
	change()
	return nil
}

func (w *world) Load(key string, value any) error {
	if w.state[key] == nil {
		return nil
	}
	return json.Unmarshal(w.state[key], value)
}

func (w *world) Save(key string, value any) error {
	content, err := json.Marshal(value)
	return errors.Join(err, w.do("save", func() { w.state[key] = content }))
}

func (*world) Explain(_ context.Context, _ kube.ObjectSet, failure error) error { return failure }

func (w *world) runner() Runner {
	return Runner{Components: w.components, State: w, Report: progress.Discard, Explainer: w}
}

func (w *world) run(t *testing.T, operation Operation, names ...string) (err error) {
	t.Helper()
	w.events = nil
	options := Options{Operation: operation}
	switch operation {
	case Reset:
		options.Reset, err = w.components.ToReset(names)
	case ResetInPlace:
		options.Reset, err = w.components.ToResetInPlace(names)
	case Restore:
		options = w.components.ToRestore(names, &snapshot.Snapshot{Manifest: snapshot.Manifest{Stores: map[string]snapshot.Store{"kcp": {}}}}, false)
	case ResetCluster:
		if options.Reset, err = w.components.ToReset(w.components.Services().Names()); err == nil {
			err = w.runner().MarkResetPending()
		}
	}
	if err != nil {
		return err
	}
	return w.runner().Run(t.Context(), options)
}

func (w *world) mustRun(t *testing.T, operation Operation, names ...string) {
	t.Helper()
	if err := w.run(t, operation, names...); err != nil {
		t.Fatal(err)
	}
}

// restarted names, in order, the components that the last command started for a reason.
func (w *world) restarted() (names []string) {
	for _, name := range w.components.Names() {
		if slices.Contains(w.events, "restart "+name) {
			names = append(names, name)
		}
	}
	return names
}

// stale names the components that do not run, or that remember data which is gone.
func (w *world) stale() (names []string) {
	for _, spec := range w.components.Specs() {
		with, runs := w.startedWith[spec.Name]
		if !runs || !spec.Keep && !maps.Equal(with, w.dataOf(spec.Needs)) {
			names = append(names, spec.Name)
		}
	}
	return names
}

func (w *world) dataOf(names []string) map[string]int {
	data := map[string]int{}
	for _, name := range names {
		data[name] = w.data[name]
	}
	return data
}

type fake struct {
	*world
	spec Spec
}

func (f fake) Spec() Spec                  { return f.spec }
func (f fake) Check(context.Context) error { return f.do("check "+f.spec.Name, func() {}) }

func (f fake) Start(_ context.Context, mode Mode) error {
	name := f.spec.Name
	switch {
	case mode.Operation == ResetInPlace:
		return f.do("wipe "+name, func() {})
	case mode.Reason != None:
		return f.do("restart "+name, func() { f.data[name]++; f.startedWith[name] = f.dataOf(f.spec.Needs) })
	}
	return f.do("start "+name, func() {
		if f.startedWith[name] == nil {
			f.startedWith[name] = f.dataOf(f.spec.Needs)
		}
	})
}

type fakeStore struct{ fake }

func (f fakeStore) Generation(context.Context) (generation string, err error) {
	err = f.do("ask "+f.spec.Name, func() { generation = fmt.Sprint("pod-", f.data[f.spec.Name]) })
	return generation, err
}

// fakeSnapshotter keeps its pod, and so its generation, through a restore.
type fakeSnapshotter struct{ fakeStore }

func (fakeSnapshotter) Fingerprints() (map[string]string, error) { return map[string]string{}, nil }

func (fakeSnapshotter) Save(context.Context, *snapshot.Writer, snapshot.Store) error { return nil }

func (f fakeSnapshotter) Restore(context.Context, *snapshot.Snapshot) error {
	return f.do("restore "+f.spec.Name, func() {})
}

// fakeWorkload loses its data when it stops, as a pod with an emptyDir does.
type fakeWorkload struct{ fake }

func (f fakeWorkload) Stop(context.Context) error {
	return f.do("stop "+f.spec.Name, func() { f.data[f.spec.Name]++; delete(f.startedWith, f.spec.Name) })
}

func (f fakeWorkload) DeletePods(context.Context) error {
	return f.do("delete pods of "+f.spec.Name, func() {})
}
