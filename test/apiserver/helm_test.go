//go:build apiserver

package apiserver

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"devstack/internal/helm"
	"devstack/internal/profile"
	"devstack/internal/render"
)

func TestAStoredChartReadsNoFileOfTheHost(t *testing.T) {
	onHost := filepath.Join(t.TempDir(), "schema.json")
	check(t, os.WriteFile(onHost, []byte(`{"required": ["fromTheHost"]}`), 0o600))
	release := helm.Release{Name: "stored", Namespace: "default", Chart: helm.Chart{Files: []helm.File{
		{Name: "Chart.yaml", Data: []byte("{apiVersion: v2, name: stored, version: 1.0.0}")},
		{Name: "values.schema.json", Data: fmt.Appendf(nil, `{"$ref": "file://%s"}`, onHost)},
	}}}
	deploy := func(r helm.Release) error {
		return helm.Client{Config: client.Config()}.Deploy(limited(t), r, func(manifests []byte) ([]byte, error) { return manifests, nil })
	}
	if err := deploy(release); err == nil || !strings.Contains(err.Error(), "fromTheHost") {
		t.Fatalf("the user's own chart must be validated: %v", err)
	}

	sources := render.Set{Workloads: []*render.Declared{{Name: "app", Release: &release}}}.Sources()
	stored, err := sources.Set(profile.Profile{Workloads: map[string]profile.Workload{"app": {Helm: &profile.Helm{}}}})
	check(t, err)
	check(t, deploy(*stored.Workloads[0].Release)) // an install
	check(t, deploy(*stored.Workloads[0].Release)) // an upgrade
}
