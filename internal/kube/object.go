package kube

import (
	"maps"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

const (
	// ManagedByLabel has the value FieldManager on the objects that devstack writes itself.
	ManagedByLabel = "app.kubernetes.io/managed-by"
	// ownedLabel is on those of a user's objects that devstack created, whose other labels are the user's.
	ownedLabel = "devstack/owned"
)

// The kinds that are treated apart.
var (
	Namespace       = schema.GroupKind{Kind: "Namespace"}
	Definition      = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	PodKind         = schema.GroupKind{Kind: "Pod"}
	JobKind         = schema.GroupKind{Group: "batch", Kind: "Job"}
	DeploymentKind  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	StatefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	DaemonSetKind   = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	ReplicaSetKind  = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	AccountKind     = schema.GroupKind{Kind: "ServiceAccount"}
	SecretKind      = schema.GroupKind{Kind: "Secret"}
	ConfigMapKind   = schema.GroupKind{Kind: "ConfigMap"}
	ClaimKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	VolumeKind      = schema.GroupKind{Kind: "PersistentVolume"}
	APIServiceKind  = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
)

// Object is any Kubernetes object.
type Object = *unstructured.Unstructured

// Build turns client-go's apply configurations into objects that are labelled as devstack's.
func Build(configurations ...runtime.ApplyConfiguration) ([]Object, error) {
	var objects []Object
	for _, configuration := range configurations {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(configuration)
		if err != nil {
			return nil, err
		}
		object := &unstructured.Unstructured{Object: content}
		object.SetLabels(With(object.GetLabels(), ManagedByLabel, FieldManager))
		objects = append(objects, object)
	}
	return objects, nil
}

// With returns the map with one entry set.
func With(entries map[string]string, key, value string) map[string]string {
	if entries == nil {
		entries = map[string]string{}
	}
	entries[key] = value
	return entries
}

// MarkOwned marks an object that devstack is about to create as one that it may delete.
func MarkOwned(o Object) {
	if !Owned(o) {
		o.SetLabels(With(o.GetLabels(), ownedLabel, "true"))
	}
}

// Owned reports whether devstack made the object.
func Owned(o metav1.Object) bool {
	labels := o.GetLabels()
	return labels[ManagedByLabel] == FieldManager || labels[ownedLabel] != ""
}

// KeepAnnotation is Helm's, for an object that outlives its release.
const KeepAnnotation = "helm.sh/resource-policy"

// Kept reports whether the object is marked to outlive its release.
func Kept[T metav1.Object](o T) bool { return o.GetAnnotations()[KeepAnnotation] == "keep" }

// Ref names an object.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// ObjectError is a failure that is about one object, which its message names.
type ObjectError struct {
	Ref Ref
	Err error
}

func (e ObjectError) Error() string { return e.Err.Error() }
func (e ObjectError) Unwrap() error { return e.Err }

// RefOf returns the name of an object.
func RefOf(o Object) Ref { return Ref{o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName()} }

// Refs returns the names of objects.
func Refs(objects []Object) []Ref {
	var refs []Ref
	for _, o := range objects {
		refs = append(refs, RefOf(o))
	}
	return refs
}

func (r Ref) String() string { return r.Kind + " " + path.Join(r.Namespace, r.Name) }

// In is String for an object of a kcp workspace. That is empty for the cluster.
func (r Ref) In(workspace string) string {
	if workspace == "" {
		return r.String()
	}
	return r.String() + " in " + workspace
}

// GroupKind returns the object's kind, whatever its version.
func (r Ref) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind()
}

// ID is equal for the Refs of one object in different versions.
type ID struct {
	schema.GroupKind
	Namespace, Name string
}

// ID returns what tells the object from others.
func (r Ref) ID() ID { return ID{r.GroupKind(), r.Namespace, r.Name} }

// RunsOnce reports whether it is a Job or a bare Pod, which can run again only by being made again.
func (r Ref) RunsOnce() bool { return r.GroupKind() == JobKind || r.GroupKind() == PodKind }

// RunsPods reports whether it is a pod, or a controller that has its pods all the time or until they are done.
func (r Ref) RunsPods() bool {
	return r.RunsOnce() || slices.Contains([]schema.GroupKind{DeploymentKind, StatefulSetKind, DaemonSetKind, ReplicaSetKind}, r.GroupKind())
}

// ExtendsAPI reports whether the object makes the API server call a Service.
func (r Ref) ExtendsAPI() bool {
	return r.Kind == "ValidatingWebhookConfiguration" || r.Kind == "MutatingWebhookConfiguration" || r.GroupKind() == APIServiceKind
}

// IsNamespaceOrCRD reports whether it is a Namespace or a CRD, which other objects live in.
func (r Ref) IsNamespaceOrCRD() bool {
	return r.GroupKind() == Namespace || r.GroupKind() == Definition
}

// Cascades reports whether deleting the object deletes others, or waits for them, which may be somebody else's.
func (r Ref) Cascades() bool {
	return r.IsNamespaceOrCRD() || r.GroupKind() == WorkspaceKind || r.GroupKind() == BindingKind || r.GroupKind() == VolumeKind
}

// Stage orders objects for applying: ServiceAccounts, without which Kubernetes deletes a token's Secret, then all else that pods need, then pods, then the webhooks that those serve, and last the custom
// resources that the webhooks judge.
func (r Ref) Stage() int {
	switch {
	case r.IsNamespaceOrCRD():
		return 0
	case r.GroupKind() == AccountKind:
		return 1
	case r.RunsPods():
		return 3
	case r.ExtendsAPI():
		return 4
	case r.Custom():
		return 5
	}
	return 2
}

// BeforePods reports whether the object is applied before those that run pods.
func (r Ref) BeforePods() bool { return r.Stage() < 3 }

// Custom reports whether it is a custom resource.
func (r Ref) Custom() bool {
	return !scheme.Scheme.IsGroupRegistered(r.GroupKind().Group) && !r.IsNamespaceOrCRD() && !r.ExtendsAPI()
}

// Storage reports whether it is a volume or a claim, which cannot go while a pod uses it.
func (r Ref) Storage() bool { return r.GroupKind() == ClaimKind || r.Kind == "PersistentVolume" }

// Scalable reports whether the object has replicas.
func (r Ref) Scalable() bool {
	return r.GroupKind() == DeploymentKind || r.GroupKind() == StatefulSetKind || r.GroupKind() == ReplicaSetKind
}

const releaseKind = "Helm release"

// ReleaseRef stands for a Helm release in a stack's inventory.
func ReleaseRef(namespace, name string) Ref {
	return Ref{Kind: releaseKind, Namespace: namespace, Name: name}
}

// The annotations by which Helm knows an object's release.
const (
	ReleaseNameAnnotation      = "meta.helm.sh/release-name"
	ReleaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
)

// ReleaseOf has no name if the object is in no release.
func ReleaseOf(o Object) Ref {
	return ReleaseRef(o.GetAnnotations()[ReleaseNamespaceAnnotation], o.GetAnnotations()[ReleaseNameAnnotation])
}

// IsRelease reports whether it is a Helm release and not an object.
func (r Ref) IsRelease() bool { return r.Kind == releaseKind }

// Without returns the refs that name none of the others, in any version.
func Without(refs, others []Ref) []Ref {
	ids := map[ID]bool{}
	for _, ref := range others {
		ids[ref.ID()] = true
	}
	return slices.DeleteFunc(slices.Clone(refs), func(ref Ref) bool { return ids[ref.ID()] })
}

// Joined returns labels or annotations with more entries.
func Joined(first, second map[string]string) map[string]string {
	if first == nil {
		return second
	}
	maps.Copy(first, second)
	return first
}

// RunOnce returns the Jobs and bare Pods among the objects.
func RunOnce(objects []Object) []Object {
	return slices.DeleteFunc(slices.Clone(objects), func(o Object) bool { return !RefOf(o).RunsOnce() })
}
