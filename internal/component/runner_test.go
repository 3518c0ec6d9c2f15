package component

import (
	"errors"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"devstack/internal/problem"
)

var commands = []struct {
	name string
	// lost is a store whose pod somebody has deleted.
	lost      string
	operation Operation
	names     []string
	restarted string
}{
	{name: "a second up"},
	{name: "up after etcd was lost", lost: "etcd", restarted: "db app migrate"},
	{name: "up after kcp was lost", lost: "kcp", restarted: "seeds agent"},
	{name: "reset", operation: Reset, restarted: "etcd kcp seeds db app agent migrate"},
	{name: "reset of a store", operation: Reset, names: []string{"etcd"}, restarted: "etcd db app migrate"},
	{name: "reset of a workload", operation: Reset, names: []string{"db"}, restarted: "db app"},
	{name: "reset of a kept workload", operation: Reset, names: []string{"kept"}, restarted: "kept"},
	{name: "reset seeds a lost store, and keeps what it did not name", lost: "kcp", operation: Reset, names: []string{"app"}, restarted: "seeds app"},
	{name: "reset in place", operation: ResetInPlace},
	{name: "reset of the cluster", operation: ResetCluster, restarted: "etcd kcp seeds db app kept agent migrate"},
	{name: "restore", operation: Restore, names: []string{"kcp"}, restarted: "agent"},
	{name: "restore of a store that the snapshot lacks", operation: Restore, names: []string{"etcd", "kcp"}, restarted: "etcd db app agent migrate"},
}

func readyWorld(t *testing.T, lost string) *world {
	t.Helper()
	w := newWorld()
	if w.mustRun(t, Up); len(w.restarted())+len(w.stale()) > 0 {
		t.Fatalf("the first up restarted %v and left %v", w.restarted(), w.stale())
	}
	w.data[lost]++
	return w
}

// wantConverged runs up twice. The first must repair all, and the second change nothing.
func wantConverged(t *testing.T, w *world) {
	t.Helper()
	before := w.events
	if w.mustRun(t, Up); len(w.stale()) > 0 {
		t.Fatalf("%v are stale after %q and then %q", w.stale(), before, w.events)
	}
	if w.mustRun(t, Up); len(w.restarted()) > 0 || slices.Contains(w.events, "save") {
		t.Fatalf("an up on a ready stack did %q", w.events)
	}
}

func TestWhatStartsAgain(t *testing.T) {
	for _, c := range commands {
		t.Run(c.name, func(t *testing.T) {
			w := readyWorld(t, c.lost)
			w.mustRun(t, c.operation, c.names...)
			if got := strings.Join(w.restarted(), " "); got != c.restarted {
				t.Errorf("restarted %q, want %q", got, c.restarted)
			}
			for _, name := range w.components.Where(func(s Spec) bool { return s.Role != Step }).Names() {
				if !slices.Contains(w.events, "check "+name) && !slices.Contains(w.events, "restore "+name) {
					t.Errorf("%s was not checked", name)
				}
			}
			wantConverged(t, w)
		})
	}
}

func TestUpFinishesACommandThatWasKilledAfterAnyStep(t *testing.T) {
	for _, c := range commands {
		t.Run(c.name, func(t *testing.T) {
			// Concurrent steps come in another order each time.
			for range 20 {
				for steps := 0; ; steps++ {
					w := readyWorld(t, c.lost)
					w.killAfter = steps
					err := w.run(t, c.operation, c.names...)
					w.killAfter = -1
					if wantConverged(t, w); err == nil && steps > len(w.components)/2 {
						break
					} else if !errors.Is(err, errKilled) {
						t.Fatalf("killed after %d steps, it returned %v", steps, err)
					}
				}
			}
		})
	}
}

func TestAStoreThatIsLostAfterAKilledFirstUpIsNoticed(t *testing.T) {
	for steps, err := 0, errKilled; err != nil; steps++ {
		w := newWorld()
		w.killAfter = steps
		err = w.run(t, Up)
		w.killAfter = -1
		w.data["etcd"]++
		wantConverged(t, w)
	}
}

func TestUpFinishesAResetOfTheCluster(t *testing.T) {
	w := readyWorld(t, "")
	if err := w.runner().MarkResetPending(); err != nil {
		t.Fatal(err)
	}
	w.mustRun(t, Reset) // which installs nothing, and so does not count
	if w.mustRun(t, Up); !slices.Equal(w.restarted(), []string{"db", "app", "kept", "agent", "migrate"}) {
		t.Errorf("restarted %v", w.restarted())
	}
	wantConverged(t, w)
}

func TestTheOrderOfAReset(t *testing.T) {
	w := readyWorld(t, "")
	w.components = append(w.components,
		fakeStore{fake{w, Spec{Name: "hosted", RunsOn: []string{"kept"}, Needs: []string{"kept"}}}},
		fake{w, Spec{Name: "first", Role: Step, Before: []string{"etcd"}}},
		fake{w, Spec{Name: "later", Role: Step, After: []string{"app", "absent"}}})
	w.mustRun(t, Reset)
	for _, pair := range [][2]string{
		{"stop app", "restart etcd"}, {"stop db", "restart etcd"}, {"stop agent", "restart kcp"},
		{"stop kept", "delete pods of kept"}, {"delete pods of kept", "restart etcd"},
		{"start first", "restart etcd"}, {"check etcd", "restart db"}, {"check db", "restart app"}, {"restart seeds", "restart agent"},
		{"check kcp", "restart agent"}, {"check app", "start later"}, {"start later", "check smoke"}, {"check agent", "check smoke"},
	} {
		if i := slices.Index(w.events, pair[0]); i < 0 || i > slices.Index(w.events, pair[1]) {
			t.Errorf("%q does not come before %q in %q", pair[0], pair[1], w.events)
		}
	}
}

func TestAResetInPlaceRunsACommandBetweenTheWipeAndTheChecks(t *testing.T) {
	w := readyWorld(t, "")
	if w.mustRun(t, ResetInPlace); !slices.Equal(w.events[:2], []string{"wipe etcd", "wipe migrate"}) {
		t.Errorf("got %q", w.events)
	}
}

// After any interrupted command, too.
func TestAPlanNamesTheWorkloadsThatUpRestarts(t *testing.T) {
	for _, c := range commands {
		for steps, err := 0, errKilled; err != nil; steps++ {
			w := readyWorld(t, c.lost)
			w.killAfter = steps
			err = w.run(t, c.operation, c.names...)
			w.killAfter, w.events = -1, nil

			plan := NewPlan("", nil, false)
			if err := w.runner().PlanRestarts(t.Context(), plan); err != nil {
				t.Fatal(err)
			}
			if slices.ContainsFunc(w.events, func(event string) bool { return !strings.HasPrefix(event, "ask ") }) {
				t.Fatalf("planning did %q", w.events)
			}
			var planned []string
			for _, step := range plan.Steps {
				planned = append(planned, strings.Fields(step.What)[1])
			}
			w.mustRun(t, Up)
			if want := slices.DeleteFunc(w.restarted(), func(name string) bool { return name == "seeds" }); !slices.Equal(planned, want) {
				t.Fatalf("%s, killed after %d steps: planned %v, and up restarted %v", c.name, steps, planned, want)
			}
		}
	}
}

func TestAPlanForAStoreThatCannotBeAsked(t *testing.T) {
	const restarts = "restart workload db restart workload app run command migrate"
	for failure, want := range map[error]string{errors.New("no answer"): "", apierrors.NewNotFound(schema.GroupResource{}, "etcd-0"): restarts} {
		w, plan := readyWorld(t, ""), NewPlan("", nil, false)
		w.broken["ask etcd"] = failure
		if err := w.runner().PlanRestarts(t.Context(), plan); err != nil || strings.Join(strings.Fields(plan.String()), " ") != want {
			t.Errorf("%v: got %v with\n%s", failure, err, plan)
		}
	}
}

func TestAFailedCheckIsNamedAndHoldsBackWhatNeedsIt(t *testing.T) {
	w := readyWorld(t, "etcd")
	w.broken["check db"] = errors.New("no answer")
	if err := w.run(t, Up); err == nil || err.Error() != "db is not ready: no answer" || slices.Contains(w.restarted(), "app") {
		t.Errorf("got %v after %q", err, w.events)
	}
	w.events = nil
	for _, result := range w.runner().CheckAll(t.Context()) {
		if result.Passed == (result.Name == "db") {
			t.Errorf("got %+v", result)
		}
	}
	if slices.ContainsFunc(w.events, func(event string) bool { return !strings.HasPrefix(event, "check ") }) {
		t.Errorf("checking did %q", w.events)
	}
	clear(w.broken)
	wantConverged(t, w)
}

func TestAResetOfTheWrongComponentIsRefused(t *testing.T) {
	for name, operation := range map[string]Operation{"absent": Reset, "seeds": Reset, "smoke": Reset, "db": ResetInPlace} {
		w := readyWorld(t, "")
		if err := w.run(t, operation, name); !problem.IsRefusal(err) || len(w.events) > 0 {
			t.Errorf("%s: got %v after %q", name, err, w.events)
		}
	}
}

func TestTheRefusalOfAResetInPlaceListsOnlyWhatCanHaveOne(t *testing.T) {
	all := List{fake{spec: Spec{Name: "etcd", BuiltIn: true, InPlace: true}}, fake{spec: Spec{Name: "registry", BuiltIn: true}}}
	if _, err := all.ToResetInPlace([]string{"registry"}); err == nil || !strings.Contains(err.Error(), "only for etcd;") {
		t.Errorf("got %v", err)
	}
}
