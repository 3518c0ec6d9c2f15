package test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layers has the packages under internal/, from the top. Each may import only those of a lower line, so components do
// not import each other, and they reach a cluster only through its interface.
var layers = []string{
	"cli",
	"stack scaffold",
	"component/* build kind cluster/external dump gotest setup",
	"component kind/bootstrap kind/podnetwork",
	"render image kind/nodes",
	"builtin kube/inventory",
	"cluster",
	"record kube/release kube/sweep",
	"profile kube/diff",
	"engine helm manifest kubeconfig kube/wait kube/describe kube/forward",
	"keysync download",
	"kube snapshot textfile",
	"await child doctor fileset pki placeholder problem progress registry secret skydns state ui",
}

// importers has, for the packages and libraries that must stay in their place, the only ones that may import them.
var importers = map[string]string{
	"devstack/internal/kind/":                "kind kind/* cli",
	"devstack/internal/engine":               "build kind kind/* image record stack cli",
	"github.com/fluxcd/":                     "kube/wait",
	"github.com/fsnotify/":                   "fileset",
	"github.com/google/go-containerregistry": "build component/registry",
	"github.com/goccy/go-yaml":               "profile",
	"github.com/gofrs/flock":                 "state",
	"github.com/spf13/":                      "cli",
	"go.etcd.io/":                            "component/etcd component/kcp keysync",
	"golang.org/x/term":                      "ui",
	"helm.sh/":                               "helm",
	"sigs.k8s.io/kind/pkg/cluster":           "kind/nodes",
	"sigs.k8s.io/kind/pkg/exec":              "kind/nodes",
	"sigs.k8s.io/kustomize":                  "manifest",
}

const internal = "devstack/internal/"

func among(patterns, pkg string) bool {
	return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool {
		matches, _ := path.Match(pattern, pkg)
		return matches
	})
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer string) bool { return among(layer, pkg) })
}

func goList(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	cmd.Dir = ".."
	output, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(output)
}

func TestImportsGoOneWay(t *testing.T) {
	var all []string
	for line := range strings.Lines(goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./internal/...")) {
		fields := strings.Fields(line)
		pkg := strings.TrimPrefix(fields[0], internal)
		if all = append(all, pkg); layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, imported := range fields[1:] {
			if own, isOwn := strings.CutPrefix(imported, internal); isOwn && layerOf(own) <= layerOf(pkg) {
				t.Errorf("%s imports %s, which is not in a lower layer", pkg, own)
			}
			for prefix, allowed := range importers {
				if strings.HasPrefix(imported, prefix) && !among(allowed, pkg) {
					t.Errorf("%s imports %s, which is only for: %s", pkg, imported, allowed)
				}
			}
		}
	}
	for pattern := range strings.FieldsSeq(strings.Join(layers, " ")) {
		if !slices.ContainsFunc(all, func(pkg string) bool { return among(pattern, pkg) }) {
			t.Errorf("there is no package %s", pattern)
		}
	}
}

func TestOnlyOneFileOfStackKnowsTheComponents(t *testing.T) {
	files, _ := filepath.Glob("../internal/stack/*.go")
	var knowing []string
	for _, file := range files {
		parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		if slices.ContainsFunc(parsed.Imports, func(spec *ast.ImportSpec) bool { return strings.Contains(spec.Path.Value, internal+"component/") }) {
			knowing = append(knowing, filepath.Base(file))
		}
	}
	if !slices.Equal(knowing, []string{"components.go"}) {
		t.Errorf("components are imported by %v", knowing)
	}
}

// A replace line would break `go install`.
func TestNoModuleIsReplaced(t *testing.T) {
	if replaced := goList(t, "-deps", "-f", "{{with .Module}}{{if .Replace}}{{.Path}}{{end}}{{end}}", "./..."); replaced != "" {
		t.Errorf("go.mod replaces:\n%s", replaced)
	}
}
