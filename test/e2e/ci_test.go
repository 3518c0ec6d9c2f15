//go:build e2e

package e2e

import (
	"encoding/xml"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// sh runs a script in the stack's folder and wants it to succeed.
func (s *stack) sh(t *testing.T, script string, env ...string) string {
	t.Helper()
	cmd := s.command(t.Context(), "bash", "-euo", "pipefail", "-c", script)
	cmd.Env = append(cmd.Env, env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v:\n%s", script, err, output)
	}
	return string(output)
}

func (s *stack) testRunOnAStackThatIsThere(t *testing.T) {
	before := s.containers(t)
	s.exits(t, 5, words("run -- sh -c", "devstack run -- devstack exec --reset --in-place -- sh -c 'exit 5'"), "was there before, and stays")
	s.exits(t, 125, words("run --set cluster.workers=1 -- true"), "needs a new cluster")
	s.ok(t, "down", "--orphans")
	if s.wantState(t, "ready"); !slices.Equal(before, s.containers(t)) {
		t.Error("the cluster is another one")
	}
}

// Each package wants an empty etcd, and to be alone for as long as a reset of its own takes.
func (s *stack) testPackagesTakeTurns(t *testing.T) {
	module := filepath.Join(s.dir, "module")
	check(t, os.CopyFS(module, os.DirFS("testdata/module")))
	check(t, os.Rename(filepath.Join(module, "go.mod.txt"), filepath.Join(module, "go.mod")))
	check(t, os.CopyFS(filepath.Join(module, "second"), os.DirFS("testdata/module/first")))
	output := s.sh(t, `cd module; devstack exec -- go test -p 2 -count 1 -exec 'devstack exec --reset --' ./...`)
	wantPhrases(t, output, "ok  \tmodule/first", "ok  \tmodule/second")
	s.ok(t, "reset", "--in-place")
}

type junit struct {
	Cases []struct {
		Name    string  `xml:"name,attr"`
		Time    float64 `xml:"time,attr"`
		Failure *string `xml:"failure"`
	} `xml:"testsuite>testcase"`
}

func (s *stack) testReports(t *testing.T) {
	type phase struct {
		Name    string
		Seconds float64
	}
	phases := decode[struct{ Phases []phase }](t, s.ok(t, "up", "-o", "json")).Phases
	if !slices.ContainsFunc(phases, func(p phase) bool { return p.Name == "Check dns" && p.Seconds > 0 }) {
		t.Errorf("the phases are %v", phases)
	}
	s.exits(t, 0, words("up -v"), "Took  Phase", " s  Check dns")

	s.writeFile(t, "passes", "")
	s.ok(t, "up", "--set", `checks.own.exec=[sh, -c, "test -e passes || { echo '<no & file>'; exit 1; }"]`, "--set", "checks.own.timeout=1s")
	check(t, os.Remove(filepath.Join(s.dir, "passes")))
	onActions := []string{"GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY=" + filepath.Join(s.dir, "summary.md")}
	log := s.sh(t, `devstack check --junit reports/junit.xml -o json 2>&1 >check.json || echo "status $?"; devstack up --profile default`, onActions...)
	wantPhrases(t, log, "::group::Check stack", "::endgroup::", "::error title=devstack check::check own failed", "status 1")
	wantPhrases(t, readFile(t, filepath.Join(s.dir, "summary.md")), "3 of 4 checks passed", "| own | failed |", "&lt;no &amp; file&gt;", "was ready after", "| Check dns |")
	decode[struct{ Passed bool }](t, readFile(t, filepath.Join(s.dir, "check.json")))

	var report junit
	check(t, xml.Unmarshal([]byte(readFile(t, filepath.Join(s.dir, "reports/junit.xml"))), &report))
	failed := map[string]bool{}
	for _, c := range report.Cases {
		if failed[c.Name] = c.Failure != nil && strings.Contains(*c.Failure, "<no & file>"); c.Time <= 0 {
			t.Errorf("case %s has no time", c.Name)
		}
	}
	if !maps.Equal(failed, map[string]bool{"cluster": false, "etcd": false, "dns": false, "own": true}) {
		t.Errorf("the cases that failed: %v", failed)
	}
}
