package cli

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

var update = flag.Bool("update", false, "write docs/reference.md")

func TestReferenceHasNotDrifted(t *testing.T) {
	const path = "../../docs/reference.md"
	if *update {
		if err := os.WriteFile(path, []byte(Reference()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if stored, _ := os.ReadFile(path); string(stored) != Reference() {
		t.Error("docs/reference.md is out of date; run: go test ./internal/cli -run ReferenceHasNotDrifted -update")
	}
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	call, word := regexp.MustCompile(`devstack ((?:"[^"]*"|'[^']*'|[^|>)"'\n])*)`), regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)
	for left := []*cobra.Command{Commands()}; len(left) > 0; left = append(left[1:], left[0].Commands()...) {
		if cmd := left[0]; !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for _, example := range call.FindAllStringSubmatch(left[0].Example, -1) {
			cmd, args, err := Commands().Find(word.FindAllString(example[1], -1))
			if err == nil {
				err = cmd.ParseFlags(args)
			}
			if err == nil {
				err = cmd.ValidateArgs(cmd.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s: %v", example[0], err)
			}
		}
	}
}

func TestCompletionKnowsNames(t *testing.T) {
	isolate(t)
	write(t, "team.yaml", "")
	write(t, ".local/state/devstack/stacks/shop/stack.json", "")
	write(t, "config", "contexts: [{name: team-cluster, context: {}}]")
	t.Setenv("KUBECONFIG", "config")
	for line, name := range map[string]string{
		"down --name": "shop", "run --profile": "kcp-operator", "profile show": "team.yaml", "reset": "etcd", "logs": "dns", "up --context": "team-cluster",
	} {
		var stdout, stderr strings.Builder
		if Run(t.Context(), append(strings.Fields("__complete "+line), ""), &stdout, &stderr); !strings.Contains("\n"+stdout.String(), "\n"+name+"\n") {
			t.Errorf("%s offers:\n%s", line, &stdout)
		}
	}
}
