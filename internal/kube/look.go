package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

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
	// Custom resources between a declared one and a controller that an operator made for it.
	maxOwnerSteps = 2
)

// unit is one look at an object and its pods.
type unit struct {
	ref Ref
	// live is nil if there is no such object.
	live Object
	// pods go by their owners and not by labels, which somebody else's pods may share.
	pods []corev1.Pod
	// revisions has that of each ReplicaSet in the namespace.
	revisions   map[types.UID]string
	inWorkspace bool
}

type family struct {
	pods      map[types.UID][]corev1.Pod
	revisions map[types.UID]string
}

// look returns a unit for each ref, in order. Its requests grow with the kinds and namespaces, not with the objects.
func (c *Client) look(ctx context.Context, refs []Ref) ([]unit, error) {
	type place struct {
		kind      schema.GroupKind
		namespace string
	}
	names := map[place][]string{}
	families := map[string]family{}
	for _, ref := range refs {
		at := place{ref.GroupKind(), ref.Namespace}
		names[at] = append(names[at], ref.Name)
		// Pods first: judged by a status older than itself, a new pod would look outdated.
		if _, seen := families[ref.Namespace]; ref.RunsPods() && !seen && !c.inWorkspace {
			var err error
			if families[ref.Namespace], err = c.family(ctx, ref.Namespace); err != nil {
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

	units := make([]unit, len(refs))
	for i, ref := range refs {
		units[i] = unit{ref: ref, live: live[place{ref.GroupKind(), ref.Namespace}][ref.Name], inWorkspace: c.inWorkspace}
		if u := &units[i]; u.live != nil && ref.RunsPods() {
			u.pods, u.revisions = families[ref.Namespace].pods[u.live.GetUID()], families[ref.Namespace].revisions
		}
	}
	return units, nil
}

func (c *Client) fetch(ctx context.Context, kind schema.GroupKind, namespace string, names []string) (map[string]Object, error) {
	mapping, err := c.mapping(ctx, kind)
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	resource, found := c.clientFor(mapping, namespace), map[string]Object{}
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

// family files each pod under its own UID, its controller's and, for a ReplicaSet's, the Deployment's.
func (c *Client) family(ctx context.Context, namespace string) (family, error) {
	pods, err := c.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return family{}, err
	}
	sets, err := c.metadata.Resource(appsv1.SchemeGroupVersion.WithResource("replicasets")).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return family{}, err
	}
	f := family{map[types.UID][]corev1.Pod{}, map[types.UID]string{}}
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

func controllerOf(o metav1.Object) types.UID {
	if owner := metav1.GetControllerOfNoCopy(o); owner != nil {
		return owner.UID
	}
	return ""
}

func (u unit) number(fields ...string) int64 {
	value, _, _ := unstructured.NestedInt64(u.live.Object, fields...)
	return value
}

func (u unit) text(fields ...string) string {
	value, _, _ := unstructured.NestedString(u.live.Object, fields...)
	return value
}

// observed means that the controller has seen the present spec, so the rest of its status can be trusted.
func (u unit) observed() bool {
	return u.ref.RunsOnce() || u.number("status", "observedGeneration") >= u.live.GetGeneration()
}

// outdated reports whether a pod is from an earlier template. It needs an observed unit.
func (u unit) outdated(p corev1.Pod) bool {
	switch u.ref.GroupKind() {
	case deploymentKind:
		return u.revisions[controllerOf(&p)] != u.live.GetAnnotations()[revisionAnnotation]
	case statefulSetKind:
		return p.Labels[appsv1.StatefulSetRevisionLabel] != u.text("status", "updateRevision")
	case daemonSetKind:
		return p.Labels["pod-template-generation"] != u.live.GetAnnotations()[appsv1.DeprecatedTemplateGeneration]
	}
	return false
}

// current lists the pods that should become Ready.
func (u unit) current() []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(u.pods), func(p corev1.Pod) bool {
		return p.DeletionTimestamp != nil || !u.observed() || u.outdated(p)
	})
}

func (u unit) terminating() []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(u.pods), func(p corev1.Pod) bool { return p.DeletionTimestamp == nil })
}

// Pods lists the workload's pods, terminating and finished ones too.
func (c *Client) Pods(ctx context.Context, w Workload) ([]corev1.Pod, error) {
	units, err := c.look(ctx, w.podOwners())
	var pods []corev1.Pod
	for _, u := range units {
		pods = append(pods, u.pods...)
	}
	return pods, err
}

// Derived returns the controllers that operators have made for those of the workload's custom resources that are devstack's.
func (c *Client) Derived(ctx context.Context, w Workload) (Workload, error) {
	derived := Workload{Derived: true}
	units, err := c.look(ctx, slices.DeleteFunc(slices.Clone(w.Objects), func(ref Ref) bool { return !ref.custom() }))
	owners := map[types.UID]bool{}
	for _, u := range units {
		if u.live != nil && Owned(u.live) {
			owners[u.live.GetUID()] = true
		}
	}
	if len(owners) == 0 {
		return derived, err
	}
	for _, kind := range []schema.GroupKind{deploymentKind, statefulSetKind, daemonSetKind} {
		list, err := c.metadata.Resource(appsv1.SchemeGroupVersion.WithResource(strings.ToLower(kind.Kind)+"s")).List(ctx, metav1.ListOptions{})
		if err != nil {
			return derived, err
		}
		for _, item := range list.Items {
			if descends, err := c.descends(ctx, &item, owners, maxOwnerSteps); err != nil {
				return derived, err
			} else if descends {
				derived.Objects = append(derived.Objects, Ref{appsv1.SchemeGroupVersion.String(), kind.Kind, item.Namespace, item.Name})
			}
		}
	}
	return derived, nil
}

// descends reports whether one of ancestors owns the object, perhaps by way of other custom resources.
func (c *Client) descends(ctx context.Context, object metav1.Object, ancestors map[types.UID]bool, steps int) (bool, error) {
	for _, owner := range object.GetOwnerReferences() {
		if ancestors[owner.UID] {
			return true, nil
		}
		if ref := (Ref{owner.APIVersion, owner.Kind, object.GetNamespace(), owner.Name}); steps > 0 && ref.custom() {
			between, err := c.Get(ctx, ref)
			if err != nil {
				return false, err
			}
			if between == nil {
				continue
			}
			if found, err := c.descends(ctx, between, ancestors, steps-1); found || err != nil {
				return found, err
			}
		}
	}
	return false, nil
}

// HasOwnPods reports whether devstack made one of the workload's objects that run pods.
func (c *Client) HasOwnPods(ctx context.Context, w Workload) (bool, error) {
	units, err := c.look(ctx, w.podOwners())
	return slices.ContainsFunc(units, func(u unit) bool { return u.live == nil || Owned(u.live) }), err
}
