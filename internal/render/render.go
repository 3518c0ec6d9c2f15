// Package render turns a profile's workloads and workspaces into objects, without a cluster.
package render

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"devstack/internal/download"
	"devstack/internal/helm"
	"devstack/internal/kube"
	"devstack/internal/manifest"
	"devstack/internal/problem"
	"devstack/internal/profile"
	"devstack/internal/progress"
)

// Set is all that a profile's workloads declare.
type Set struct {
	// NamespacesAndCRDs has the Namespaces and CRDs of all workloads in the cluster, which go in before anything else.
	NamespacesAndCRDs []kube.Object
	// Workloads are in the order of their needs.
	Workloads []*Declared
	// Seeds are by workspace.
	Seeds map[string]Seed
	// KeysInFiles are the seeds of etcd whose values are in files.
	KeysInFiles map[string][]byte
	// KCPFiles has the content of kcp.files, by path.
	KCPFiles map[string][]byte
	// Replacements are the images that up builds. A stored Set has no Builds, and uses what the last up has built.
	Replacements manifest.Replacements
	Builds       []Build
	// Certificates are those of all workloads' webhookCertificates.
	Certificates []Certificate
	// Downloads name the cache's files that the workloads come from.
	Downloads []string
	// Inputs are the files and folders that were read, or looked for. A stored Set has none.
	Inputs []string
}

// Workload returns an empty one from a Set that does not have it, as for a command that applies nothing.
func (s Set) Workload(name string, spec profile.Workload) *Declared {
	if i := slices.IndexFunc(s.Workloads, func(d *Declared) bool { return d.Name == name }); i >= 0 {
		return s.Workloads[i]
	}
	return &Declared{Name: name, Spec: spec}
}

// Places says where the user's files declare each of the workloads' objects. A stored Set has none.
func (s Set) Places() map[string]string {
	places := map[string]string{}
	for _, d := range s.Workloads {
		for _, o := range slices.Concat(d.objects, d.hooks, d.crds) {
			if o.At.Source != "" {
				places[refOf(o).String()] = o.At.String()
			}
		}
	}
	return places
}

// In lists the workloads that go into a workspace of kcp or, for the empty path, into the cluster.
func (s Set) In(workspace string) []*Declared {
	return slices.DeleteFunc(slices.Clone(s.Workloads), func(d *Declared) bool { return d.Spec.Workspace != workspace })
}

// Declared is one workload as its files describe it.
type Declared struct {
	Name string
	Spec profile.Workload
	// objects are what is applied or, for a release, what its chart renders without a cluster.
	objects []manifest.Object

	// Release is nil unless it is a chart.
	Release     *helm.Release
	hooks, crds []manifest.Object
	// dependsOnCluster means that the chart may render something else in a cluster.
	dependsOnCluster bool
	// guessedVersion is that of Kubernetes, if the chart has used it and the cluster's is not known.
	guessedVersion string
	// leftOut are cert-manager's objects whose work webhookCertificates does.
	leftOut      []kube.Ref
	replacements manifest.Replacements
	// registryPrefix begins the images in the stack's own registry, which the nodes pull. It may be empty.
	registryPrefix string
}

// Options say what a profile is rendered for.
type Options struct {
	// Kubernetes is the cluster's version, or empty.
	Kubernetes string
	// ImageTag is that of the images that up builds. With External they are pushed to the profile's imageRegistry.
	ImageTag  string
	External  bool
	Downloads *download.Cache
	Report    progress.Reporter
}

// Render reads every workload's files and charts, and adds to problems what is wrong with them. Its error is for a
// server that cannot be reached, which is no fault of the profile's.
func Render(ctx context.Context, given profile.Loaded, options Options, problems *problem.List) (Set, error) {
	r := &renderer{given: given, Options: options, problems: problems, profileIsValid: len(*problems) == 0}
	r.declareBuilds()
	set := Set{Seeds: map[string]Seed{}}
	for _, name := range given.Profile.WorkloadNames() {
		if w := given.Profile.Workloads[name]; w.IsCommand() {
			r.checkCommand("workloads."+name, w.Dir, w.Sources)
		} else {
			set.Workloads = append(set.Workloads, r.declare(ctx, name))
		}
	}
	validateChecks(given, problems)
	place(set.In(""))
	claimed := r.userSecrets()
	set.Certificates = r.certificates(set.In(""), claimed)
	set.NamespacesAndCRDs = r.arrange(set.In(""), claimed)
	for _, path := range given.Profile.KCP.WorkspacePaths() {
		set.Seeds[path] = r.seed(ctx, path, set.In(path))
	}
	if len(*problems) == 0 && r.unreachable == nil {
		r.checkExposed(set.In(""))
	}
	set.KeysInFiles, set.KCPFiles = r.readSeeds(), r.kcpFiles()
	set.Replacements, set.Builds, set.Downloads, set.Inputs = r.replacements(), r.builds, r.Downloads.Used(), r.inputs
	return set, r.unreachable
}

type renderer struct {
	Options
	given    profile.Loaded
	problems *problem.List
	// Without that, files are still read for their problems, but nothing is downloaded or built.
	profileIsValid bool
	unreachable    error
	builds         []Build
	inputs         []string
}

func (r *renderer) declare(ctx context.Context, name string) *Declared {
	d, field := &Declared{Name: name, Spec: r.given.Profile.Workloads[name], registryPrefix: r.given.Profile.Registry.ImagePrefix()}, "workloads."+name
	d.objects = r.manifests(ctx, field, d.Spec.Manifests)
	if d.Spec.Inline != "" {
		d.objects = manifest.ParseGenerated(r.given.Where(field+".inline"), []byte(d.Spec.Inline), r.problems)
	}
	if d.Spec.Kustomize != "" {
		r.NoteInput(filepath.Join(string(d.Spec.Kustomize), "kustomization.yaml"))
		objects, err := manifest.Kustomize(ctx, string(d.Spec.Kustomize), r, r.given.Where(field+".kustomize"), r.problems)
		d.objects, r.unreachable = objects, errors.Join(r.unreachable, err)
	}
	if d.Spec.Headless != nil {
		d.objects = r.headless(name, field+".headless")
	}
	if d.Spec.Helm != nil {
		r.chart(ctx, d, field+".helm")
	}
	r.replaceImages(d, field)
	for _, o := range d.objects {
		for _, image := range d.ImagesIn([]kube.Object{o.Unstructured}) {
			if err := profile.CheckImage(image.Name); err != nil && !image.Optional && d.Spec.Headless == nil && !d.dependsOnCluster {
				r.problems.Add(o.At, "%s %s: %v; manifests are not expanded, so a variable cannot give it", o.GetKind(), o.GetName(), err)
			}
		}
	}
	return d
}

func refOf(o manifest.Object) kube.Ref { return kube.RefOf(o.Unstructured) }

// Objects returns a workload's own objects in the order of applying, for one that is not a release.
func (d *Declared) Objects() []kube.Object {
	objects := slices.DeleteFunc(manifest.Bare(d.objects), func(o kube.Object) bool { return kube.RefOf(o).IsNamespaceOrCRD() })
	if d.Spec.Workspace == "" {
		slices.SortStableFunc(objects, func(a, b kube.Object) int { return kube.RefOf(a).Stage() - kube.RefOf(b).Stage() })
	}
	return objects
}

// DependsOnCluster reports whether the workload's chart may render something else in a cluster.
func (d *Declared) DependsOnCluster() bool { return d.dependsOnCluster }

// ReleaseRef is for a workload that is a chart.
func (d *Declared) ReleaseRef() kube.Ref {
	return kube.ReleaseRef(d.Spec.Namespace, d.Spec.ReleaseName(d.Name))
}

// Rendered has the workload's objects, with those that its chart and hooks render without a cluster.
func (d *Declared) Rendered() []kube.Object { return manifest.Bare(slices.Concat(d.objects, d.hooks)) }

// OwnRefs names the workload's objects, without those of hooks.
func (d *Declared) OwnRefs() []kube.Ref { return kube.Refs(manifest.Bare(d.objects)) }

// Refs names the workload's objects, with those that its chart and hooks render without a cluster.
func (d *Declared) Refs() []kube.Ref { return kube.Refs(d.Rendered()) }

// Images lists those that the workload needs, each once.
func (d *Declared) Images() []manifest.Image {
	images := d.ImagesIn(d.Rendered())
	if d.guessedVersion != "" {
		// The chart may have made up the tag. Installing it loads the real one.
		images = slices.DeleteFunc(images, func(image manifest.Image) bool { return strings.Contains(image.Name, d.guessedVersion) })
	}
	for _, name := range d.Spec.Images {
		images = append(images, manifest.Image{Name: d.replacements.Name(name)})
	}
	return distinct(images)
}

// ImagesIn lists those of some objects that the workload wants loaded.
func (d *Declared) ImagesIn(objects []kube.Object) []manifest.Image {
	if d.Spec.Workspace != "" {
		return nil
	}
	var images []manifest.Image
	for _, o := range objects {
		images = append(images, manifest.Images(o)...)
	}
	return distinct(slices.DeleteFunc(images, func(image manifest.Image) bool {
		inRegistry := d.registryPrefix != "" && strings.HasPrefix(image.Name, d.registryPrefix)
		return (inRegistry || slices.Contains(d.Spec.SkipImages, image.Name)) && !d.IsBuilt(image.Name)
	}))
}

func distinct(images []manifest.Image) []manifest.Image {
	required := map[string]bool{}
	for _, image := range images {
		required[image.Name] = required[image.Name] || !image.Optional
	}
	images = nil
	for _, name := range slices.Sorted(maps.Keys(required)) {
		images = append(images, manifest.Image{Name: name, Optional: !required[name]})
	}
	return images
}

// Inventory names what installing the workload makes, in order.
func (d *Declared) Inventory() []kube.Ref {
	refs := kube.Refs(d.Objects())
	if d.Release != nil {
		// Helm is told to keep a release's Namespaces and CRDs, so that they are pruned with the same care as others.
		refs = slices.DeleteFunc(kube.Refs(manifest.Bare(d.objects)), func(ref kube.Ref) bool { return !ref.IsNamespaceOrCRD() })
		refs = append(refs, d.ReleaseRef())
	}
	return refs
}
