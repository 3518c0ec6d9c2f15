//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/registry"
	"helm.sh/helm/v4/pkg/repo/v1"
	"k8s.io/client-go/util/cert"
)

// It has what YAML, a shell, Kubernetes and the placeholders would each act on.
const password = `pa$$ "w0rd": $(POD_NAME) {{self}} #'`

// project is a stack with files in its folder, and an image of its own built from a program.
type project struct {
	*stack
	image  string
	binary []byte
	owner  *testing.T
}

func newProject(t *testing.T, program string) *project {
	t.Helper()
	p := &project{image: unique("e2e-app"), owner: t}
	p.binary = []byte(readFile(t, goBuild(t, program, "GOOS=linux", "GOARCH="+docker(t, "version", "--format", "{{.Server.Arch}}"))))
	p.buildImage(t, "v1")
	p.stack = newStack(t, "project")
	return p
}

func goBuild(t *testing.T, program string, env ...string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "app")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", binary, program)
	build.Env = append(append(os.Environ(), "CGO_ENABLED=0"), env...)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return binary
}

// buildImage makes the image anew, under the same tag.
func (p *project) buildImage(t *testing.T, version string) {
	t.Helper()
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	for name, content := range map[string][]byte{"app": p.binary, "version": []byte(version)} {
		check(t, files.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}))
		_, err := files.Write(content)
		check(t, err)
	}
	check(t, files.Close())
	id := docker(t, "import", "--change", `ENTRYPOINT ["/app"]`, writeTemp(t, archive.Bytes()), p.image)
	p.owner.Cleanup(func() { docker(p.owner, "rmi", "--force", id) })
}

func writeTemp(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, content, 0o600))
	return path
}

func (p *project) write(t *testing.T, name, content string) {
	t.Helper()
	path := filepath.Join(p.dir, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(strings.NewReplacer("e2e-app", p.image, "example-agent:dev", p.image).Replace(content)), 0o700))
}

func (p *project) copyFolder(t *testing.T, folder string) {
	t.Helper()
	check(t, fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			p.write(t, name, readFile(t, filepath.Join(folder, name)))
		}
		return err
	}))
}

func (p *project) copyFiles(t *testing.T) {
	t.Helper()
	p.copyFolder(t, "testdata/project")
	certificate, key, err := cert.GenerateSelfSignedCertKey("operator.widgets.svc", nil, nil)
	check(t, err)
	p.write(t, "operator/3-webhook.yaml", fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {name: tls}
data: {tls.crt: %s, tls.key: %s}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: widgets}
webhooks:
  - name: widgets.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {caBundle: %[1]s, service: {namespace: widgets, name: operator}}
    rules: [{apiGroups: [example.com], apiVersions: [v1], resources: [widgets], operations: [CREATE]}]
`, base64.StdEncoding.EncodeToString(certificate), base64.StdEncoding.EncodeToString(key)))
}

// packageChart writes an archive of the chart "note" into a folder.
func (p *project) packageChart(t *testing.T, version, dir string) string {
	t.Helper()
	chart, err := loader.LoadDir(filepath.Join(p.dir, "charts/note"))
	check(t, err)
	chart.Metadata.Version = version
	archive, err := chartutil.Save(chart, dir)
	check(t, err)
	return archive
}

// serveRepository returns the URL of a chart repository on loopback, which wants the password.
func (p *project) serveRepository(t *testing.T, versions ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, version := range versions {
		p.packageChart(t, version, dir)
	}
	index, err := repo.IndexDirectory(dir, "")
	check(t, err)
	index.SortEntries()
	check(t, index.WriteFile(filepath.Join(dir, "index.yaml"), 0o600))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); subtle.ConstantTimeCompare([]byte(given), []byte(password)) != 1 {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// serveOCI returns the reference of the chart in a registry on loopback.
func (p *project) serveOCI(t *testing.T, version string) string {
	t.Helper()
	client, err := registry.NewClient(registry.ClientOptPlainHTTP(), registry.ClientOptCredentialsFile(filepath.Join(t.TempDir(), "none.json")))
	check(t, err)
	reference := startRegistry(t) + "/charts/note"
	_, err = client.Push([]byte(readFile(t, p.packageChart(t, version, t.TempDir()))), reference+":"+version)
	check(t, err)
	return "oci://" + reference
}

// fetch asks once, on a new connection.
func fetch(t *testing.T, method, url, body string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+url, strings.NewReader(body))
	check(t, err)
	request.Close = true
	response, err := (&http.Client{Timeout: requestTimeout}).Do(request)
	check(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	check(t, err)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s: %s", url, response.Status, answer)
	}
	return string(answer)
}

func wantAnswer(t *testing.T, url, want string) {
	t.Helper()
	if got := fetch(t, http.MethodGet, url, ""); got != want {
		t.Errorf("%s gave %q, want %q", url, got, want)
	}
}
