// Package workload turns a profile's workloads into objects, installs, resets and checks them, and runs its checks.
package workload

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"devstack/internal/component"
	"devstack/internal/helm"
	"devstack/internal/kube"
	"devstack/internal/manifest"
	"devstack/internal/problem"
	"devstack/internal/profile"
	"devstack/internal/progress"
)

// Set is all that a profile's workloads declare.
type Set struct {
	// Foundation has the Namespaces and CRDs of all workloads, which go in before anything else.
	Foundation []kube.Object
	// Workloads are in the order of their needs.
	Workloads []*Declared
}

// Declared is one workload as its files describe it.
type Declared struct {
	Name string
	spec profile.Workload
	// objects are what is applied or, for a release, what its chart renders without a cluster.
	objects []manifest.Object

	release     *helm.Release
	hooks, crds []manifest.Object
	// unsure means that the chart may render something else in a cluster.
	unsure bool
}

// Render reads every workload's files and charts, and adds to problems what is wrong with them. Its error is for a
// server that cannot be reached, which is no fault of the profile's.
func Render(ctx context.Context, given profile.Loaded, report progress.Reporter, problems *problem.List) (Set, error) {
	r := &renderer{given: given, report: report, problems: problems, profileIsSound: len(*problems) == 0}
	var set Set
	var all []manifest.Object
	for _, name := range given.Profile.WorkloadNames() {
		d := r.declare(ctx, name)
		set.Workloads, all = append(set.Workloads, d), append(append(all, d.objects...), d.crds...)
	}
	scopes := manifest.NewScopes(all)
	for _, d := range set.Workloads {
		scopes.Place(slices.Concat(d.objects, d.hooks, d.crds), d.spec.Namespace)
	}
	set.Foundation = r.foundation(set)
	r.checkNames(set)
	if len(*problems) == 0 && r.unreachable == nil {
		r.checkExposed(set)
	}
	return set, r.unreachable
}

type renderer struct {
	given    profile.Loaded
	report   progress.Reporter
	problems *problem.List
	// Without that, files are still read for their problems, but nothing is downloaded or built.
	profileIsSound bool
	unreachable    error
}

func (r *renderer) declare(ctx context.Context, name string) *Declared {
	d, field := &Declared{Name: name, spec: r.given.Profile.Workloads[name]}, "workloads."+name
	for i, path := range d.spec.Manifests {
		if path != "" {
			d.objects = append(d.objects, manifest.Read(string(path), r.given.Where(fmt.Sprintf("%s.manifests[%d]", field, i)), r.problems)...)
		}
	}
	if d.spec.Kustomize != "" {
		d.objects = manifest.Kustomize(ctx, string(d.spec.Kustomize), r.given.Where(field+".kustomize"), r.problems)
	}
	if d.spec.Headless != nil {
		d.objects = r.headless(name, field+".headless")
	}
	if d.spec.Helm != nil {
		r.chart(ctx, d, field+".helm")
	}
	for _, o := range d.objects {
		for _, image := range d.imagesIn([]kube.Object{o.Unstructured}) {
			if err := profile.CheckImage(image.Name); err != nil && !image.Optional && d.spec.Headless == nil && !d.unsure {
				r.problems.Add(o.At, "%s %s: %v; manifests are not expanded, so a variable cannot give it", o.GetKind(), o.GetName(), err)
			}
		}
	}
	return d
}

// foundation takes the Namespaces and CRDs out of the workloads, several of which may declare the same one, and adds
// the namespaces that are only used. Those in a chart's templates stay the release's.
func (r *renderer) foundation(set Set) []kube.Object {
	var objects []kube.Object
	declared, inCharts := map[kube.ID]manifest.Object{}, map[kube.ID]bool{}
	for _, d := range set.Workloads {
		own := d.crds
		if d.release == nil {
			own = slices.DeleteFunc(slices.Clone(d.objects), func(o manifest.Object) bool { return !refOf(o).Foundation() })
		}
		for _, o := range own {
			switch first, repeated := declared[refOf(o).ID()]; {
			case !repeated:
				declared[refOf(o).ID()], objects = o, append(objects, o.Unstructured)
			case refOf(o).GroupKind() == kube.Namespace:
				first.SetLabels(joined(first.GetLabels(), o.GetLabels()))
				first.SetAnnotations(joined(first.GetAnnotations(), o.GetAnnotations()))
			case !reflect.DeepEqual(first.Object["spec"], o.Object["spec"]):
				r.problems.Add(o.At, "%s differs from the one at %s; keep one", refOf(o), first.At)
			}
		}
		for _, o := range slices.Concat(d.objects, d.hooks) {
			inCharts[refOf(o).ID()] = inCharts[refOf(o).ID()] || d.release != nil
		}
	}

	var used []string
	for _, d := range set.Workloads {
		used = append(used, d.spec.Namespace)
		for _, o := range d.objects {
			used = append(used, o.GetNamespace())
		}
	}
	slices.Sort(used)
	for _, name := range slices.Compact(used) {
		id := kube.ID{GroupKind: kube.Namespace, Name: name}
		_, isDeclared := declared[id]
		if !isDeclared && !inCharts[id] && !slices.Contains(standardNamespaces, name) {
			namespace := &unstructured.Unstructured{}
			namespace.SetGroupVersionKind(kube.Namespace.WithVersion("v1"))
			namespace.SetName(name)
			objects = append(objects, namespace)
		}
	}
	return objects
}

var standardNamespaces = []string{"", "default", "kube-system", "kube-public", "kube-node-lease", component.Namespace}

func joined(first, second map[string]string) map[string]string {
	if first == nil {
		return second
	}
	maps.Copy(first, second)
	return first
}

// checkNames refuses an object that two owners would take from each other at every up.
func (r *renderer) checkNames(set Set) {
	seen := map[kube.ID]manifest.Object{}
	for _, d := range set.Workloads {
		for _, o := range slices.Concat(d.objects, d.crds) {
			ref := refOf(o)
			first, repeated := seen[ref.ID()]
			switch {
			case component.Reserved(ref) || ref.Kind == "Service" && strings.HasPrefix(ref.Name, exposePrefix):
				r.problems.Add(o.At, "%s is devstack's own; choose another name", ref)
			case d.release != nil && ref.GroupKind() == kube.Namespace && ref.Name == d.spec.Namespace:
				r.problems.Add(o.At, "the chart makes %s, in which Helm must first store the release; give the workload another namespace", ref)
			case repeated && !ref.Foundation():
				r.problems.Add(o.At, "%s is also declared at %s; keep one", ref, first.At)
			}
			seen[ref.ID()] = o
		}
	}
}

func refOf(o manifest.Object) kube.Ref { return kube.RefOf(o.Unstructured) }

func bare(objects []manifest.Object) []kube.Object {
	var all []kube.Object
	for _, o := range objects {
		all = append(all, o.Unstructured)
	}
	return all
}

// applied returns a workload's own objects in the order of applying, for one that is not a release.
func (d *Declared) applied() []kube.Object {
	objects := slices.DeleteFunc(bare(d.objects), func(o kube.Object) bool { return kube.RefOf(o).Foundation() })
	slices.SortStableFunc(objects, func(a, b kube.Object) int { return kube.RefOf(a).Stage() - kube.RefOf(b).Stage() })
	return objects
}

// Images lists those that the workload needs, each once.
func (d *Declared) Images() []manifest.Image {
	images := d.imagesIn(bare(slices.Concat(d.objects, d.hooks)))
	for _, name := range d.spec.Images {
		images = append(images, manifest.Image{Name: name})
	}
	return distinct(images)
}

// Images lists those that the workloads need, each once.
func (s Set) Images() []manifest.Image {
	var images []manifest.Image
	for _, d := range s.Workloads {
		images = append(images, d.Images()...)
	}
	return distinct(images)
}

func (d *Declared) imagesIn(objects []kube.Object) []manifest.Image {
	var images []manifest.Image
	for _, o := range objects {
		images = append(images, manifest.Images(o)...)
	}
	return distinct(slices.DeleteFunc(images, func(image manifest.Image) bool { return slices.Contains(d.spec.SkipImages, image.Name) }))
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
