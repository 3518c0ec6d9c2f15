package kube

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

const (
	revisionAnnotation = "deployment.kubernetes.io/revision"
	// For more objects of a kind than this, one list costs less than a request each.
	listThreshold = 3
)

// Observed is an object and its pods at one moment.
type Observed struct {
	Ref Ref
	// Live is nil if there is no such object.
	Live Object
	// Pods are found by owner and not by label, since other pods may have the same labels.
	Pods []corev1.Pod
	// revisions has that of each ReplicaSet in the namespace.
	revisions   map[types.UID]string
	InWorkspace bool
}

type podsByOwner struct {
	pods      map[types.UID][]corev1.Pod
	revisions map[types.UID]string
}

// Observe returns one result for each ref, in order. Its requests grow with the kinds and namespaces, not with the objects.
func (c *Client) Observe(ctx context.Context, refs []Ref) ([]Observed, error) {
	type place struct {
		kind      schema.GroupKind
		namespace string
	}
	names := map[place][]string{}
	byNamespace := map[string]podsByOwner{}
	for _, ref := range refs {
		at := place{ref.GroupKind(), ref.Namespace}
		names[at] = append(names[at], ref.Name)
		// Pods first: judged by a status older than itself, a new pod would look outdated.
		if _, seen := byNamespace[ref.Namespace]; ref.RunsPods() && !seen && !c.InWorkspace {
			var err error
			if byNamespace[ref.Namespace], err = c.podsByOwner(ctx, ref.Namespace); err != nil {
				return nil, fmt.Errorf("listing the pods of %s: %w", ref, err)
			}
		}
	}
	live := map[place]map[string]Object{}
	for at := range names {
		var err error
		if live[at], err = c.fetch(ctx, at.kind, at.namespace, names[at]); err != nil {
			return nil, fmt.Errorf("reading %s objects: %w", at.kind.Kind, err)
		}
	}

	observed := make([]Observed, len(refs))
	for i, ref := range refs {
		observed[i] = Observed{Ref: ref, Live: live[place{ref.GroupKind(), ref.Namespace}][ref.Name], InWorkspace: c.InWorkspace}
		if u := &observed[i]; u.Live != nil && ref.RunsPods() {
			u.Pods, u.revisions = byNamespace[ref.Namespace].pods[u.Live.GetUID()], byNamespace[ref.Namespace].revisions
		}
	}
	return observed, nil
}

func (c *Client) fetch(ctx context.Context, kind schema.GroupKind, namespace string, names []string) (map[string]Object, error) {
	mapping, err := c.Mapping(ctx, kind)
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	resource, found := c.ClientFor(mapping, namespace), map[string]Object{}
	if len(names) <= listThreshold {
		for _, name := range names {
			if found[name], err = get(ctx, resource, name); err != nil {
				return nil, err
			}
		}
		return found, nil
	}
	list, err := resource.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, IgnoreNotFound(err)
	}
	for i := range list.Items {
		found[list.Items[i].GetName()] = &list.Items[i]
	}
	return found, nil
}

// podsByOwner files each pod under its own UID, its controller's and, for a ReplicaSet's, the Deployment's.
func (c *Client) podsByOwner(ctx context.Context, namespace string) (podsByOwner, error) {
	pods, err := c.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return podsByOwner{}, err
	}
	sets := &metav1.PartialObjectMetadataList{}
	if slices.ContainsFunc(pods.Items, ofReplicaSet) {
		if sets, err = c.Metadata.Resource(appsv1.SchemeGroupVersion.WithResource("replicasets")).Namespace(namespace).List(ctx, metav1.ListOptions{}); err != nil {
			return podsByOwner{}, err
		}
	}
	f := podsByOwner{map[types.UID][]corev1.Pod{}, map[types.UID]string{}}
	deployments := map[types.UID]types.UID{}
	for _, set := range sets.Items {
		f.revisions[set.UID], deployments[set.UID] = set.Annotations[revisionAnnotation], controllerOf(&set)
	}
	for _, p := range pods.Items {
		for _, owner := range []types.UID{p.UID, controllerOf(&p), deployments[controllerOf(&p)]} {
			if owner != "" {
				f.pods[owner] = append(f.pods[owner], p)
			}
		}
	}
	return f, nil
}

func ofReplicaSet(pod corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(&pod)
	return owner != nil && owner.Kind == "ReplicaSet"
}

func controllerOf(o metav1.Object) types.UID {
	if owner := metav1.GetControllerOfNoCopy(o); owner != nil {
		return owner.UID
	}
	return ""
}

// Number returns an integer field, or zero.
func (u Observed) Number(fields ...string) int64 {
	value, _, _ := unstructured.NestedInt64(u.Live.Object, fields...)
	return value
}

// Text returns a string field, or nothing.
func (u Observed) Text(fields ...string) string {
	value, _, _ := unstructured.NestedString(u.Live.Object, fields...)
	return value
}

// SpecObserved means that the controller has seen the present spec, so the rest of its status can be trusted.
func (u Observed) SpecObserved() bool {
	return u.Ref.RunsOnce() || u.Number("status", "observedGeneration") >= u.Live.GetGeneration()
}

// Outdated reports whether a pod is from an earlier template. It needs SpecObserved.
func (u Observed) Outdated(p corev1.Pod) bool {
	switch u.Ref.GroupKind() {
	case DeploymentKind:
		return u.revisions[controllerOf(&p)] != u.Live.GetAnnotations()[revisionAnnotation]
	case StatefulSetKind:
		return p.Labels[appsv1.StatefulSetRevisionLabel] != u.Text("status", "updateRevision")
	case DaemonSetKind:
		return p.Labels["pod-template-generation"] != u.Live.GetAnnotations()[appsv1.DeprecatedTemplateGeneration]
	}
	return false
}

// CurrentPods lists the pods that should become Ready.
func (u Observed) CurrentPods() []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(u.Pods), func(p corev1.Pod) bool {
		return p.DeletionTimestamp != nil || !u.SpecObserved() || u.Outdated(p)
	})
}

// TerminatingPods lists those that are being deleted.
func (u Observed) TerminatingPods() []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(u.Pods), func(p corev1.Pod) bool { return p.DeletionTimestamp == nil })
}

// Pods lists the workload's pods, terminating and finished ones too.
func (c *Client) Pods(ctx context.Context, w ObjectSet) ([]corev1.Pod, error) {
	observed, err := c.Observe(ctx, w.PodOwners())
	var pods []corev1.Pod
	for _, u := range observed {
		pods = append(pods, u.Pods...)
	}
	return pods, err
}

// HasOwnPods reports whether devstack made one of the workload's objects that run pods.
func (c *Client) HasOwnPods(ctx context.Context, w ObjectSet) (bool, error) {
	observed, err := c.Observe(ctx, w.PodOwners())
	return slices.ContainsFunc(observed, func(u Observed) bool { return u.Live == nil || Owned(u.Live) }), err
}

// ObjectSet is objects that are waited for together, with their pods.
type ObjectSet struct {
	Objects []Ref
	// Derived is for controllers that an operator made for a custom resource of devstack's, and that lack its mark.
	Derived bool
	// BuiltIn is for one of devstack's own controllers, which must have a pod.
	BuiltIn bool
}

// PodOwners lists the objects that run pods.
func (w ObjectSet) PodOwners() []Ref {
	return slices.DeleteFunc(slices.Clone(w.Objects), func(ref Ref) bool { return !ref.RunsPods() })
}
