package render

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"devstack/internal/builtin"
	"devstack/internal/cluster"
	"devstack/internal/kube"
	"devstack/internal/manifest"
)

// place is for workloads that go to one place: the cluster, or one workspace. It gives their objects namespaces.
func place(workloads []*Declared) {
	var all []manifest.Object
	for _, d := range workloads {
		all = append(append(all, d.objects...), d.crds...)
	}
	scopes := manifest.NewScopes(all)
	for _, d := range workloads {
		scopes.Place(slices.Concat(d.objects, d.hooks, d.crds), d.Spec.Namespace)
	}
}

// arrange follows place. It refuses objects that have one name, and returns the Namespaces and CRDs. claimed has what
// the profile itself puts there.
func (r *renderer) arrange(workloads []*Declared, claimed map[kube.ID]manifest.Object) []kube.Object {
	shared := r.takeNamespacesAndCRDs(workloads, claimed)
	r.checkNames(workloads, claimed)
	return shared
}

// userSecrets has the names alone.
func (r *renderer) userSecrets() map[kube.ID]manifest.Object {
	kcp, secrets := r.given.Profile.KCP, map[kube.ID]manifest.Object{}
	for name, user := range kcp.Users {
		ref, at := SecretRef(user), r.given.Where("kcp.users."+name+".secret")
		if builtin.Reserved(ref) {
			r.problems.Add(at, "%s is devstack's own; choose another name", ref)
		} else if kcp.Enabled && user.Secret != "" {
			secrets[ref.ID()] = manifest.Object{At: at}
		}
	}
	return secrets
}

// takeNamespacesAndCRDs takes the Namespaces and CRDs out of the workloads, several of which may declare the same one, and adds
// the namespaces that are only used. Those in a chart's templates stay the release's.
func (r *renderer) takeNamespacesAndCRDs(workloads []*Declared, claimed map[kube.ID]manifest.Object) []kube.Object {
	var objects []kube.Object
	declared, inCharts := map[kube.ID]manifest.Object{}, map[kube.ID]bool{}
	for _, d := range workloads {
		own := d.crds
		if d.Release == nil {
			own = slices.DeleteFunc(slices.Clone(d.objects), func(o manifest.Object) bool { return !refOf(o).IsNamespaceOrCRD() })
		}
		for _, o := range own {
			switch first, repeated := declared[refOf(o).ID()]; {
			case !repeated:
				declared[refOf(o).ID()], objects = o, append(objects, o.Unstructured)
			case refOf(o).GroupKind() == kube.Namespace:
				first.SetLabels(kube.Joined(first.GetLabels(), o.GetLabels()))
				first.SetAnnotations(kube.Joined(first.GetAnnotations(), o.GetAnnotations()))
			case !reflect.DeepEqual(first.Object["spec"], o.Object["spec"]):
				r.problems.Add(o.At, "%s differs from the one at %s; keep one", refOf(o), first.At)
			}
		}
		for _, o := range slices.Concat(d.objects, d.hooks) {
			inCharts[refOf(o).ID()] = inCharts[refOf(o).ID()] || d.Release != nil
		}
	}

	var used []string
	for id, o := range claimed {
		if !slices.Contains(standardNamespaces, id.Namespace) {
			used = append(used, id.Namespace)
		}
		if inCharts[kube.ID{GroupKind: kube.Namespace, Name: id.Namespace}] {
			r.problems.Add(o.At, "a chart makes the namespace %s, which this needs before any chart is installed; turn that off in the chart", id.Namespace)
		}
	}
	for _, d := range workloads {
		used = append(used, d.namespaces()...)
	}
	slices.Sort(used)
	for _, name := range slices.Compact(used) {
		id := kube.ID{GroupKind: kube.Namespace, Name: name}
		if _, isDeclared := declared[id]; !isDeclared && !inCharts[id] {
			namespace := &unstructured.Unstructured{}
			namespace.SetGroupVersionKind(kube.Namespace.WithVersion("v1"))
			namespace.SetName(name)
			objects = append(objects, namespace)
		}
	}
	return objects
}

var standardNamespaces = []string{"", "default", "kube-system", "kube-public", "kube-node-lease", builtin.Namespace}

// namespaces lists those that the workload uses and that may be missing. Of a workspace, only its type knows whether it
// has one named default.
func (d *Declared) namespaces() []string {
	var names []string
	if d.Spec.Workspace == "" || d.Release != nil {
		names = append(names, d.Spec.Namespace)
	}
	for _, o := range d.objects {
		names = append(names, o.GetNamespace())
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return name == "" || d.Spec.Workspace == "" && slices.Contains(standardNamespaces, name)
	})
}

// checkNames refuses an object that two owners would take from each other at every up.
func (r *renderer) checkNames(workloads []*Declared, claimed map[kube.ID]manifest.Object) {
	seen, inTemplates := maps.Clone(claimed), map[kube.ID]manifest.Object{}
	for _, d := range workloads {
		for _, o := range slices.Concat(d.objects, d.crds) {
			ref := refOf(o)
			first, repeated := seen[ref.ID()]
			switch {
			case d.Spec.Workspace == "" && (builtin.Reserved(ref) || ref.Kind == "Service" && strings.HasPrefix(ref.Name, cluster.ExposePrefix)):
				r.problems.Add(o.At, "%s is devstack's own; choose another name", ref)
			case d.Release != nil && ref.GroupKind() == kube.Namespace && ref.Name == d.Spec.Namespace:
				r.problems.Add(o.At, "the chart makes %s, in which Helm must first store the release; give the workload another namespace", ref)
			case repeated && !ref.IsNamespaceOrCRD():
				r.problems.Add(o.At, "%s is also declared at %s; keep one", ref, first.At)
			}
			seen[ref.ID()] = o
		}
		for _, o := range d.objects {
			if first, repeated := inTemplates[refOf(o).ID()]; d.Release != nil && repeated && refOf(o).IsNamespaceOrCRD() {
				r.problems.Add(o.At, "%s is also among the templates of the chart at %s, and can be in only one release; turn it off in one of them", refOf(o), first.At)
			} else if d.Release != nil {
				inTemplates[refOf(o).ID()] = o
			}
		}
	}
}
