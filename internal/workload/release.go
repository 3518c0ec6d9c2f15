package workload

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"devstack/internal/helm"
	"devstack/internal/kube"
	"devstack/internal/manifest"
	"devstack/internal/problem"
)

const (
	releaseKind    = "Helm release"
	hookAnnotation = "helm.sh/hook"
)

// releaseRef stands for a release in a stack's inventory.
func releaseRef(namespace, name string) kube.Ref {
	return kube.Ref{Kind: releaseKind, Namespace: namespace, Name: name}
}

// IsRelease reports whether an inventory's entry is a release and not an object.
func IsRelease(ref kube.Ref) bool { return ref.Kind == releaseKind }

// release is the last revision of one, with its objects as Helm applied them.
type release struct {
	*helm.Installed
	objects, hooks []kube.Object
	record         Record
}

// readRelease returns a release without Installed if there is none.
func readRelease(ctx context.Context, client *kube.Client, ref kube.Ref) (release, error) {
	installed, err := helm.Client{Config: client.Config()}.Last(ctx, ref.Namespace, ref.Name)
	if installed == nil || !installed.Ours {
		return release{Installed: installed}, err
	}
	r, problems := release{Installed: installed}, problem.List{}
	parse := func(text string) []kube.Object {
		objects := manifest.ParseGenerated(problem.Position{Source: ref.String()}, []byte(text), &problems)
		manifest.NewScopes(objects).Place(objects, ref.Namespace)
		return bare(objects)
	}
	r.objects = parse(installed.Manifest)
	for _, o := range r.objects {
		o.SetLabels(joined(o.GetLabels(), map[string]string{kube.ManagedByLabel: "Helm"}))
		o.SetAnnotations(joined(o.GetAnnotations(), map[string]string{"meta.helm.sh/release-name": ref.Name, "meta.helm.sh/release-namespace": ref.Namespace}))
	}
	r.record = Record{Objects: kube.Refs(r.objects), Runs: runs(r.objects)}
	for _, hook := range installed.Hooks {
		for _, o := range parse(hook.Manifest) {
			r.hooks = append(r.hooks, o)
			if hook.PreInstall {
				r.record.PreInstall = append(r.record.PreInstall, Hook{o, hook.Transient})
			}
			if hook.PostInstall {
				r.record.PostInstall = append(r.record.PostInstall, Hook{o, hook.Transient})
			}
		}
	}
	return r, problems.Err()
}

// releaseState also says whether it is deployed with the declared chart and values, and with the images as they now are.
func (w *Workload) releaseState(ctx context.Context) (r release, current bool, err error) {
	ref := releaseRef(w.spec.Namespace, w.name)
	if r, err = readRelease(ctx, w.kube, ref); err != nil || r.Installed == nil {
		return r, false, err
	}
	if !r.Ours {
		return r, false, fmt.Errorf("%s is there already and devstack did not install it; uninstall it, or rename the workload", ref)
	}
	if current, err = r.Matches(*w.declared.release); err != nil || !current {
		return r, false, err
	}
	all := slices.Concat(r.objects, r.hooks)
	loaded, err := w.load(ctx, imagesIn(all))
	return r, !slices.ContainsFunc(all, func(o kube.Object) bool { return manifest.Pin(o.DeepCopy(), loaded) }), err
}

// deployRelease makes a new revision only for a change. Otherwise it restores what was changed by hand, without hooks.
func (w *Workload) deployRelease(ctx context.Context) error {
	r, current, err := w.releaseState(ctx)
	if err != nil {
		return err
	}
	watched := kube.Workload{Objects: kube.Refs(bare(slices.Concat(w.declared.objects, w.declared.hooks)))}
	err = w.kube.Guard(ctx, watched, func(ctx context.Context) (err error) {
		if current {
			if err := w.kube.ClearOutdatedRuns(ctx, r.objects); err != nil {
				return err
			}
			return w.kube.Apply(ctx, helm.FieldManager, r.objects...)
		}
		edit := func(rendered []byte) ([]byte, error) { return w.editRendered(ctx, rendered) }
		if err := (helm.Client{Config: w.kube.Config()}).Deploy(ctx, *w.declared.release, edit); err != nil {
			return err
		}
		r, err = readRelease(ctx, w.kube, releaseRef(w.spec.Namespace, w.name))
		return err
	})
	if err != nil {
		return err
	}
	w.record = r.record
	w.record.Images = imageNames(imagesIn(slices.Concat(r.objects, r.hooks)))
	w.record.Images = slices.Compact(slices.Sorted(slices.Values(append(w.record.Images, w.spec.Images...))))
	return w.save(w.record)
}

// editRendered treats what the chart renders in the cluster as any other workload's objects.
func (w *Workload) editRendered(ctx context.Context, rendered []byte) ([]byte, error) {
	var problems problem.List
	all := bare(manifest.ParseGenerated(problem.Position{Source: "the chart"}, rendered, &problems))
	if err := problems.Err(); err != nil {
		return nil, err
	}
	objects := slices.DeleteFunc(slices.Clone(all), func(o kube.Object) bool { return strings.HasPrefix(o.GetAnnotations()[hookAnnotation], "test") })
	loaded, err := w.load(ctx, imagesIn(objects))
	if err != nil {
		return nil, err
	}
	if err := prepare(objects, loaded); err != nil {
		return nil, err
	}
	var placed []kube.Object
	for _, o := range objects {
		// Helm refuses an object that is there and is not the release's, so these are ours to delete.
		kube.Claim(o)
		if o.GetAnnotations()[hookAnnotation] == "" && kube.RefOf(o).RunsOnce() {
			placed = append(placed, o.DeepCopy())
			if o.GetNamespace() == "" {
				placed[len(placed)-1].SetNamespace(w.spec.Namespace)
			}
		}
	}
	if err := w.kube.ClearOutdatedRuns(ctx, placed); err != nil {
		return nil, err
	}

	var out bytes.Buffer
	for _, o := range all {
		text, err := yaml.Marshal(o.Object)
		if err != nil {
			return nil, err
		}
		out.WriteString("---\n")
		out.Write(text)
	}
	return out.Bytes(), nil
}

// ReleaseObjects names what uninstalling a release would delete.
func ReleaseObjects(ctx context.Context, client *kube.Client, ref kube.Ref) ([]kube.Ref, error) {
	r, err := readRelease(ctx, client, ref)
	return r.removable(), err
}

// removable has the Jobs of hooks too, which Helm would leave.
func (r release) removable() []kube.Ref {
	kept := func(o kube.Object) bool { return o.GetAnnotations()["helm.sh/resource-policy"] == "keep" }
	return kube.Refs(slices.DeleteFunc(slices.Concat(r.objects, runs(r.hooks)), kept))
}

// Uninstall removes a release that devstack installed, with its hooks, and waits until its objects are gone.
func Uninstall(ctx context.Context, client *kube.Client, ref kube.Ref) error {
	r, err := readRelease(ctx, client, ref)
	if err != nil || r.Installed == nil || !r.Ours {
		return err
	}
	hooks := kube.Workload{Objects: kube.Refs(runs(r.hooks))}
	err = client.Guard(ctx, hooks, func(ctx context.Context) error {
		return helm.Client{Config: client.Config()}.Uninstall(ctx, ref.Namespace, ref.Name)
	})
	if err != nil {
		return fmt.Errorf("uninstalling %s: %w", ref, err)
	}
	return client.Delete(ctx, r.removable()...)
}
