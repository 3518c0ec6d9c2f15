package helm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
)

// Release is a chart with its values, under a name. It can be stored as JSON.
type Release struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Chart     Chart  `json:"chart"`
	// Values merge left to right.
	Values []Values `json:"values"`
	// Edits describe what the profile has devstack change in the rendered objects. Other ones take a new revision.
	Edits []string `json:"edits,omitempty"`
	// SkipSchema keeps Deploy from reading the files and URLs that the chart's values.schema.json refers to.
	SkipSchema bool `json:"-"`
}

// Values have a shape that only their chart knows.
type Values map[string]any

// UnmarshalJSON keeps whole numbers whole.
func (v *Values) UnmarshalJSON(data []byte) error {
	return utiljson.Unmarshal(data, (*map[string]any)(v))
}

// Content is what a release holds, as YAML.
type Content struct {
	Manifest string
	// Hooks are in the order in which they run, without tests.
	Hooks []Hook
	// Notes is the rendered NOTES.txt.
	Notes string
}

// Hook is one object of a hook.
type Hook struct {
	Manifest                string
	PreInstall, PostInstall bool
	// Transient ones are deleted when all have succeeded.
	Transient bool
}

// Preview is what can be known of a release without a cluster.
type Preview struct {
	Content
	// CRDs has the files of the crds/ folders, by name. Deploy leaves them to the caller.
	CRDs map[string][]byte
	// AsksCluster means that the templates look at the cluster, so the content may not be the real one. With an error,
	// it means that the error may not be.
	AsksCluster bool
	// GuessedVersion is the major and minor version of Kubernetes that the templates saw in place of the cluster's.
	GuessedVersion string
}

// Cluster is what a preview is told of one.
type Cluster struct {
	// Version is empty if it is not known.
	Version string
	// APIVersions are offered beside Kubernetes' own.
	APIVersions []string
}

var (
	asksCluster = regexp.MustCompile(`\bAPIVersions\b|\blookup +["$.(]`)
	asksVersion = regexp.MustCompile(`\bKubeVersion\b`)
	refuses     = regexp.MustCompile(`\b(fail|required)\b`)
)

// Without a cluster, Helm's own list would offer every version that there has ever been, and no kinds. It is a global.
var offerStableAPIs = sync.OnceFunc(func() {
	versions := []string{"apiextensions.k8s.io/v1", "apiextensions.k8s.io/v1/CustomResourceDefinition", "apiregistration.k8s.io/v1", "apiregistration.k8s.io/v1/APIService"}
	for kind := range scheme.Scheme.AllKnownTypes() {
		if kind.Version == "v1" || kind.Version == "v2" {
			versions = append(versions, kind.GroupVersion().String(), kind.GroupVersion().String()+"/"+kind.Kind)
		}
	}
	common.DefaultCapabilities.APIVersions = slices.Compact(slices.Sorted(slices.Values(versions)))
})

// Preview renders the release without a cluster.
func (r Release) Preview(ctx context.Context, cluster Cluster) (Preview, error) {
	chart, err := r.Chart.load()
	if err != nil {
		return Preview{}, err
	}
	offerStableAPIs()
	install := action.NewInstall(action.NewConfiguration())
	install.ReleaseName, install.Namespace, install.DryRunStrategy = r.Name, r.Namespace, action.DryRunClient
	install.APIVersions = cluster.APIVersions
	if cluster.Version != "" {
		if install.KubeVersion, err = common.ParseKubeVersion(cluster.Version); err != nil {
			return Preview{}, err
		}
	}
	rendered, err := install.RunWithContext(ctx, chart, r.values())

	// By now the chart has lost the dependencies that its values turn off.
	preview := Preview{CRDs: map[string][]byte{}}
	for _, crd := range chart.CRDObjects() {
		preview.CRDs[crd.Filename] = crd.File.Data
	}
	preview.AsksCluster = dependsOnCluster(chart, asksCluster, err)
	if cluster.Version == "" && (dependsOnCluster(chart, asksVersion, err) || err != nil && strings.Contains(err.Error(), "kubeVersion")) {
		guess := common.DefaultCapabilities.KubeVersion
		preview.AsksCluster, preview.GuessedVersion = true, guess.Major+"."+guess.Minor
	}
	if release, ok := rendered.(*releasev1.Release); ok && err == nil {
		preview.Content = contentOf(release)
	}
	return preview, err
}

// dependsOnCluster blames the cluster for a failure only if a template that looks at it could be the cause.
func dependsOnCluster(chart *chartv2.Chart, asks *regexp.Regexp, failure error) (depends bool) {
	eachChart(chart, func(c *chartv2.Chart) {
		for _, template := range c.Templates {
			helper := strings.HasPrefix(path.Base(template.Name), "_")
			suspect := failure == nil || !strings.Contains(failure.Error(), "parse error") &&
				(strings.Contains(failure.Error(), template.Name) || helper && refuses.Match(template.Data) && strings.Contains(failure.Error(), "execution error"))
			depends = depends || suspect && asks.Match(template.Data)
		}
	})
	return depends
}

func (r Release) values() map[string]any {
	merged := map[string]any{}
	for _, values := range r.Values {
		merged = loader.MergeMaps(merged, runtime.DeepCopyJSON(values))
	}
	return asFloats(merged).(map[string]any)
}

// asFloats gives numbers the type that Helm reads from a file, which charts compare with. From a million on they stay
// whole, since a template would print 1e+06.
func asFloats(value any) any {
	switch value := value.(type) {
	case int64:
		if max(value, -value) < 1e6 {
			return float64(value)
		}
	case []any:
		for i := range value {
			value[i] = asFloats(value[i])
		}
	case map[string]any:
		for key := range value {
			value[key] = asFloats(value[key])
		}
	}
	return value
}

func eachChart(chart *chartv2.Chart, visit func(*chartv2.Chart)) {
	visit(chart)
	for _, dependency := range chart.Dependencies() {
		eachChart(dependency, visit)
	}
}

// Digest changes with the chart and the values. What they render to may differ each time, as with a random password.
func (r Release) Digest() (string, error) {
	chart, err := r.Chart.load()
	if err != nil {
		return "", err
	}
	var parts []string
	eachChart(chart, func(c *chartv2.Chart) {
		for _, file := range c.Raw {
			parts = append(parts, fmt.Sprintf("%s %q %x", c.ChartFullPath(), file.Name, sha256.Sum256(file.Data)))
		}
	})
	parts = append(parts, r.Edits...)
	slices.Sort(parts)
	values, err := json.Marshal(r.values())
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(values, parts))), err
}

func contentOf(release *releasev1.Release) Content {
	content, hooks := Content{Manifest: release.Manifest, Notes: release.Info.Notes}, slices.Clone(release.Hooks)
	slices.SortStableFunc(hooks, func(a, b *releasev1.Hook) int {
		return cmp.Or(cmp.Compare(a.Weight, b.Weight), cmp.Compare(a.Name, b.Name))
	})
	for _, hook := range hooks {
		if slices.ContainsFunc(hook.Events, func(event releasev1.HookEvent) bool { return event != releasev1.HookTest }) {
			content.Hooks = append(content.Hooks, Hook{
				Manifest:    hook.Manifest,
				PreInstall:  slices.Contains(hook.Events, releasev1.HookPreInstall),
				PostInstall: slices.Contains(hook.Events, releasev1.HookPostInstall),
				Transient:   slices.Contains(hook.DeletePolicies, releasev1.HookSucceeded),
			})
		}
	}
	return content
}
