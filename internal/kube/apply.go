package kube

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"devstack/internal/await"
)

// ManagedByLabel has the value FieldManager on every object that devstack applies.
const ManagedByLabel = "app.kubernetes.io/managed-by"

// Object is one of client-go's apply configurations.
type Object interface {
	GetAPIVersion() *string
	GetKind() *string
	GetNamespace() *string
	GetName() *string
}

// Ref names an object.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// RefOf returns the name of an object.
func RefOf(o Object) Ref {
	ref := Ref{APIVersion: *o.GetAPIVersion(), Kind: *o.GetKind(), Name: *o.GetName()}
	if namespace := o.GetNamespace(); namespace != nil {
		ref.Namespace = *namespace
	}
	return ref
}

func (r Ref) String() string { return r.Kind + " " + path.Join(r.Namespace, r.Name) }

func (c *Client) resource(ctx context.Context, ref Ref) (dynamic.ResourceInterface, error) {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	mapping, err := c.mapper.RESTMappingWithContext(ctx, kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	return c.Dynamic.Resource(mapping.Resource).Namespace(ref.Namespace), nil
}

// Apply makes the object's fields devstack's by server-side apply, which writes nothing if they already match.
// If the object is being deleted, it is made again once it is gone.
func (c *Client) Apply(ctx context.Context, o Object) error {
	ref := RefOf(o)
	resource, err := c.resource(ctx, ref)
	if err != nil {
		return err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	if err != nil {
		return err
	}
	object := &unstructured.Unstructured{Object: content}
	if err := unstructured.SetNestedField(content, FieldManager, "metadata", "labels", ManagedByLabel); err != nil {
		return err
	}
	err = Until(ctx, func() error {
		live, err := resource.Apply(ctx, ref.Name, object, metav1.ApplyOptions{FieldManager: FieldManager, Force: true})
		switch {
		case refused(err):
			return await.Final(err)
		case err == nil && live.GetDeletionTimestamp() != nil:
			return stillThere(live)
		}
		return err
	}, Named(resource, ref.Name))
	if err != nil {
		return fmt.Errorf("applying %s: %w", ref, err)
	}
	return nil
}

// refused tells the server's considered no from the passing faults of a cluster that is starting.
func refused(err error) bool {
	if apierrors.IsInvalid(err) {
		return !strings.Contains(err.Error(), "allocator not ready")
	}
	return apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// Delete removes an object that devstack applied, with its pods, and waits until it is gone. One of the same name
// that somebody else made is left alone.
func (c *Client) Delete(ctx context.Context, ref Ref) error {
	resource, err := c.resource(ctx, ref)
	if err != nil {
		return err
	}
	err = Until(ctx, func() error {
		live, err := resource.Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil || live.GetLabels()[ManagedByLabel] != FieldManager {
			return IgnoreNotFound(err)
		}
		if live.GetDeletionTimestamp() == nil {
			err = resource.Delete(ctx, ref.Name, metav1.DeleteOptions{
				PropagationPolicy: new(metav1.DeletePropagationForeground),
				Preconditions:     metav1.NewUIDPreconditions(string(live.GetUID())),
			})
		}
		return errors.Join(IgnoreNotFound(err), stillThere(live))
	}, Named(resource, ref.Name))
	if err != nil {
		return fmt.Errorf("deleting %s: %w", ref, err)
	}
	return nil
}

func stillThere(live *unstructured.Unstructured) error {
	return fmt.Errorf("its deletion has not finished (finalizers: %v)", live.GetFinalizers())
}

// IgnoreNotFound returns nil for the error that says an object is not there.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
