package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"devstack/internal/await"
)

// Immutable reports whether the server has rejected a change to a field that cannot change.
func Immutable(err error) bool {
	phrases := []string{"immutable", "may not change", "updates to statefulset spec", "cannot change", "can be resized"}
	return (apierrors.IsInvalid(err) || apierrors.IsForbidden(err)) && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}

// MustReplace looks at why applying an object has failed. It is true if the server would accept the object as a new one,
// and deleting the live one loses no data. If that would lose some, its error says what to do. Any other failure is
// returned as it is.
func (c *Client) MustReplace(ctx context.Context, o Object, failure error) (bool, error) {
	// Deleting must not be a way around an admission policy.
	denied := failure != nil && strings.Contains(failure.Error(), "denied")
	if !Immutable(failure) && (!apierrors.IsInvalid(failure) || denied) {
		return false, failure
	}
	resource, err := c.ResourceFor(ctx, RefOf(o))
	if err != nil {
		return false, failure
	}
	live, _ := get(ctx, resource, o.GetName())
	if live == nil {
		return false, failure
	}
	// The server validates and admits an object before it looks for one of that name.
	_, err = resource.Create(ctx, o, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if !apierrors.IsAlreadyExists(err) && (!Immutable(failure) || !heldBy(live, o, err)) {
		return false, failure
	}
	loss := c.lossIfDeleted(ctx, live, o)
	if loss == "" && !denied {
		return true, nil
	}
	return false, await.Permanent(fmt.Errorf("%w\nKubernetes cannot change that in place, and %s. Undo the change, or delete the object with `kubectl delete %s` and run up again",
		failure, cmp.Or(loss, "a policy of the cluster forbids it"), kubectlName(RefOf(live))))
}

// heldBy is true if creating the wanted object fails only for the quota or the addresses that the live one has.
func heldBy(live, wanted Object, failure error) bool {
	address := Observed{Live: wanted}.Text("spec", "clusterIP")
	sameAddress := slices.Contains([]string{"", "None", Observed{Live: live}.Text("spec", "clusterIP")}, address)
	return failure == nil || strings.Contains(failure.Error(), "exceeded quota") || strings.Contains(failure.Error(), "already allocated") && sameAddress
}

func kubectlName(ref Ref) string {
	name := strings.ToLower(ref.GroupKind().String()) + " " + ref.Name
	if ref.Namespace != "" {
		name += " -n " + ref.Namespace
	}
	return name
}

// lossIfDeleted is empty if devstack may delete the live object to make way for the wanted one.
func (c *Client) lossIfDeleted(ctx context.Context, live, wanted Object) string {
	switch ref := RefOf(live); {
	case !Owned(live):
		return "devstack did not make the object"
	case ref.GroupKind() == Definition:
		if c.hasObjects(ctx, live.GetName()) {
			return "deleting the CRD would delete all objects of its kind"
		}
	case ref.Storage() || ref.Custom() || ref.Cascades():
		return "deleting the object may lose data"
	case ref.GroupKind() == StatefulSetKind:
		return claimsAtRisk(live, wanted)
	}
	return ""
}

// hasObjects is true when in doubt.
func (c *Client) hasObjects(ctx context.Context, crdName string) bool {
	resource, err := c.ResourceNamed(ctx, crdName)
	if err != nil {
		return true
	}
	list, err := c.Metadata.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1})
	return err != nil || len(list.Items) > 0
}

func claimsAtRisk(live, wanted Object) string {
	var before, after appsv1.StatefulSet
	convert := runtime.DefaultUnstructuredConverter.FromUnstructured
	if err := errors.Join(convert(live.Object, &before), convert(wanted.Object, &after)); err != nil {
		return "its volumes cannot be compared"
	}
	for _, old := range before.Spec.VolumeClaimTemplates {
		if policy := before.Spec.PersistentVolumeClaimRetentionPolicy; policy != nil && policy.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
			return "deleting the StatefulSet would delete its volumes"
		}
		if !slices.ContainsFunc(after.Spec.VolumeClaimTemplates, func(now corev1.PersistentVolumeClaim) bool {
			now.Spec.VolumeMode = cmp.Or(now.Spec.VolumeMode, old.Spec.VolumeMode)
			return now.Name == old.Name && equality.Semantic.DeepEqual(now.Spec, old.Spec)
		}) {
			return fmt.Sprintf("its claims %s-%s-N no longer match their template; they stay unless you delete them too, with their data", old.Name, before.Name)
		}
	}
	return ""
}

// makeWay returns nil if it has deleted the object whose update has failed.
func (c *Client) makeWay(ctx context.Context, o Object, failure error) error {
	if replace, err := c.MustReplace(ctx, o, failure); !replace {
		return err
	}
	Announce(ctx, "Replacing %s, because Kubernetes cannot change it in place", RefOf(o).In(c.workspace))
	if err := c.delete(ctx, RefOf(o), "it cannot be changed in place"); err != nil {
		return err
	}
	c.mapper.ResetWithContext(ctx) // it may have been a CRD
	return nil
}

// DeleteIfImmutable does for objects that somebody else is about to apply what Apply does by itself: it deletes those that must
// be replaced. Other faults are left for the real apply to report.
func (c *Client) DeleteIfImmutable(ctx context.Context, manager string, objects []Object) error {
	return await.Limited(ctx, ConcurrentRequests, objects, func(ctx context.Context, o Object) error {
		_, _, err := c.ApplyOnce(ctx, o, metav1.ApplyOptions{FieldManager: manager, DryRun: []string{metav1.DryRunAll}})
		if err = c.makeWay(ctx, o, err); await.IsPermanent(err) {
			return ObjectError{RefOf(o), fmt.Errorf("applying %s: %w", RefOf(o), err)}
		}
		return nil
	})
}
