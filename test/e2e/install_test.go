//go:build e2e && unix

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func checkout(t *testing.T) string {
	t.Helper()
	path, err := filepath.Abs("../..")
	check(t, err)
	return path
}

// The README's own lines install devstack from a clone, and then use it from a folder outside.
func TestTheREADME(t *testing.T) {
	t.Parallel()
	s, step := newStack(t, "readme"), steps{t}
	clone, installed := filepath.Join(t.TempDir(), "clone"), t.TempDir()
	env := []string{"GOBIN=" + installed, "PATH=" + installed + string(os.PathListSeparator) + os.Getenv("PATH"), "CLONE=" + clone, "SOURCE=" + checkout(t)}
	s.sh(t, `git clone --quiet "file://$SOURCE" "$CLONE"`, env...)
	s.writeFile(t, "go.mod", "module outside\n\ngo 1.26\n")
	s.writeFile(t, "kcp_test.go", `package outside
import ("os"; "testing")
func TestKCP(t *testing.T) { if _, err := os.Stat(os.Getenv("KCP_KUBECONFIG")); err != nil { t.Fatal(err) } }`)

	var output strings.Builder
	for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(readFile(t, "../../README.md"), -1) {
		language, text := block[1], block[2]
		step.do(strings.Join(words(text)[:2], " "), func(t *testing.T) {
			switch {
			case language == "yaml":
				testProjectInREADME(t, text, env)
			case strings.HasPrefix(text, "devstack"):
				output.WriteString(s.sh(t, text, env...))
				s.wantNothingLeft(t)
			default:
				// All but the one that runs this test.
				s.sh(t, `cd "$CLONE"`+"\n"+strings.ReplaceAll(text, "scripts/test", "test -x scripts/test"), env...)
				wantPhrases(t, s.sh(t, "which devstack; devstack version", env...), installed, "commit "+s.sh(t, `git -C "$CLONE" rev-parse HEAD`, env...))
			}
		})
	}
	wantPhrases(t, output.String(), "\n192.0.2.1\n", "Wiped: etcd keys, DNS records, kcp workspaces", "Removed stack", "ok  \toutside")
}

func testProjectInREADME(t *testing.T, profile string, env []string) {
	p := newProject(t, "./app")
	p.write(t, "devstack.yaml", profile)
	p.write(t, "k8s/app.yaml", `
apiVersion: v1
kind: Service
metadata: {name: app}
spec: {selector: {app: app}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: v1
kind: Pod
metadata: {name: app, labels: {app: app}}
spec: {containers: [{name: app, image: e2e-app, args: [serve]}]}
`)
	// Four nodes are for the slow tests.
	if p.sh(t, "devstack up --dry-run", env...); slow {
		p.sh(t, "devstack up", env...)
	}
}

// The action installs from a release's archive.
func TestReleaseAndAction(t *testing.T) {
	t.Parallel()
	s, step := newStack(t, "action"), steps{t}
	host, targets := runtime.GOOS+"_"+runtime.GOARCH, runtime.GOOS+"/"+runtime.GOARCH
	archives := []string{host + ".tar.gz"}
	if slow {
		targets, archives = "", words("darwin_amd64.tar.gz darwin_arm64.tar.gz linux_amd64.tar.gz linux_arm64.tar.gz windows_amd64.zip windows_arm64.zip")
	}
	step.do("the archives", func(t *testing.T) {
		s.sh(t, `"$SOURCE/scripts/release" --out dist `+targets, "SOURCE="+checkout(t))
		verified := s.sh(t, "cd dist; shasum -a 256 -c checksums.txt")
		for _, archive := range archives {
			wantPhrases(t, verified, archive+": OK")
		}
		s.sh(t, "mkdir unpacked; tar -xzf dist/*_"+host+".tar.gz -C unpacked; mv dist/*_"+host+".tar.gz release.tar.gz")
		for file, phrase := range map[string]string{
			"man/man1/devstack-image-save.1": "devstack image save --profile kcp", "man/man1/devstack.1": "devstack-run(1)", "README.md": "# devstack",
			"completions/devstack.bash": "bash completion", "completions/_devstack": "#compdef", "completions/devstack.fish": "fish", "completions/devstack.ps1": "powershell",
		} {
			wantPhrases(t, readFile(t, filepath.Join(s.dir, "unpacked", file)), phrase)
		}
	})

	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}
	check(t, yaml.Unmarshal([]byte(readFile(t, "../../action.yml")), &action))
	given := map[string]string{"archive": "release.tar.gz", "set": "etcd.keys./first=a b\netcd.keys./second=c\n"}
	env := []string{"GITHUB_ACTIONS=true", "GITHUB_RUN_ID=17", "GITHUB_ACTION_PATH=" + checkout(t), "RUNNER_TEMP=" + t.TempDir()}
	for _, file := range words("GITHUB_ENV GITHUB_PATH GITHUB_OUTPUT GITHUB_STEP_SUMMARY") {
		env = append(env, file+"="+s.writeFile(t, file, ""))
	}
	for variable, expression := range action.Runs.Steps[0].Env {
		input := strings.TrimSuffix(strings.TrimPrefix(expression, "${{ inputs."), " }}")
		env = append(env, variable+"="+action.Inputs[input].Default+given[input])
	}
	t.Cleanup(func() { s.ok(t, "down", "--all") })
	step.do("the action's step, the job's, and the teardown", func(t *testing.T) {
		wantPhrases(t, s.sh(t, action.Runs.Steps[0].Run, env...), "::group::Bring stack ci-17-", "(profile ci)")
		left := func(file string) string { return strings.TrimSpace(readFile(t, filepath.Join(s.dir, file))) }
		s.name = strings.TrimPrefix(left("GITHUB_OUTPUT"), "name=")
		// As a runner starts the next step.
		later := slices.Concat(env, strings.Split(left("GITHUB_ENV"), "\n"), []string{"PATH=" + left("GITHUB_PATH") + ":" + os.Getenv("PATH")})
		output := s.sh(t, `which devstack; echo "$DEVSTACK_NAME $ETCD_ENDPOINT"; devstack etcd get /first
			devstack dns add web A 192.0.2.1; devstack dns lookup web; devstack reset; devstack dns lookup web || echo wiped`, later...)
		wantPhrases(t, output, left("GITHUB_PATH"), s.name+" http://127.0.0.1:", "\na b\n", "\n192.0.2.1\n", "\nwiped\n")
		wantPhrases(t, left("GITHUB_STEP_SUMMARY"), s.name+" was ready")
		s.downLeavesNothing(t, "--name", s.name)
	})
}
