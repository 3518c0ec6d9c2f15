package ui

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func play(t *testing.T, options Options) (output string) {
	synctest.Test(t, func(*testing.T) {
		var out strings.Builder
		p := NewProgress(&out, options)
		finishA, finishB := p.Start("Start etcd"), p.Start("A step with a long title")
		time.Sleep(1250 * time.Millisecond)
		p.Notef("a note")
		p.Debugf("a detail")
		finishA(nil)
		finishB(errors.New("no"))
		output = out.String()
	})
	return output
}

func TestPlainLines(t *testing.T) {
	const want = "start  Start etcd\nstart  A step with a long title\na note\ndone   Start etcd (1.2s)\nfailed A step with a long title (1.2s)\n"
	if got := play(t, ForOutput(&strings.Builder{}, func(string) string { return "" })); got != want {
		t.Errorf("got:\n%s", got)
	}
	if got := play(t, Options{Verbose: true}); !strings.Contains(got, "a detail\n") {
		t.Errorf("verbose:\n%s", got)
	}
	if got := play(t, Options{Quiet: true}); got != "" {
		t.Errorf("quiet:\n%s", got)
	}
}

func TestLiveSteps(t *testing.T) {
	narrow := func() int { return 20 }
	got := play(t, Options{Width: narrow})
	for _, want := range []string{"Start etcd (0.5s)\n", " A step wit (1.0s)\n", "\x1b[2A\x1b[Ja note\n", "✓ Start etcd (1.2s)\n"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from %q", want, got)
		}
	}
	if !strings.HasSuffix(got, "\x1b[1A\x1b[J✗ A step with a long title (1.2s)\n") {
		t.Errorf("a running step was left on the screen: %q", got)
	}
	const reset = "\x1b[0m"
	if strings.Contains(got, reset) || !strings.Contains(play(t, Options{Width: narrow, Color: true}), reset) {
		t.Error("there should be colour if and only if it is asked for")
	}
}
