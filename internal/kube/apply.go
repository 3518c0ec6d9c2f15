package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"devstack/internal/await"
)

const (
	// ConcurrentRequests is how many go to one server at a time.
	ConcurrentRequests = 8
	// How long an unknown kind is waited for, in case an operator that has just started defines it.
	unknownKindTimeout = 30 * time.Second
)

// Apply makes the objects' fields the manager's by server-side apply, which writes nothing where they already match.
// It goes stage by stage, tries again while a webhook does not answer, and replaces an object if it MustReplace it.
//
// An object that was there before and is not devstack's gets the fields but not the mark, and so is never deleted.
func (c *Client) Apply(ctx context.Context, manager string, objects ...Object) error {
	return inStages(ctx, objects, func(ctx context.Context, o Object) error {
		if err := c.apply(ctx, manager, o); err != nil {
			return ObjectError{RefOf(o), fmt.Errorf("applying %s: %w", RefOf(o), err)}
		}
		return nil
	})
}

func inStages(ctx context.Context, objects []Object, write func(context.Context, Object) error) error {
	stages := map[int][]Object{}
	for _, o := range objects {
		stage := RefOf(o).Stage()
		stages[stage] = append(stages[stage], o)
	}
	for _, stage := range slices.Sorted(maps.Keys(stages)) {
		if err := await.Limited(ctx, ConcurrentRequests, stages[stage], write); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) apply(ctx context.Context, manager string, o Object) error {
	ctx, cancel := c.LimitWait(ctx)
	defer cancel()
	giveUp := time.Now().Add(await.Scaled(ctx, unknownKindTimeout))
	deletion := deletionWatch{client: c}
	return Until(ctx, func() error {
		_, applied, err := c.ApplyOnce(ctx, o, metav1.ApplyOptions{FieldManager: manager})
		if err != nil {
			if err = c.makeWay(ctx, o, err); err == nil {
				_, applied, err = c.ApplyOnce(ctx, o, metav1.ApplyOptions{FieldManager: manager})
			}
		}
		switch {
		case await.IsPermanent(err):
		case err != nil && await.WebhookHasNoService(err.Error()) && time.Now().After(giveUp):
			return await.Permanent(fmt.Errorf("%w\nAdd that Service, or remove the webhook's configuration", err))
		case meta.IsNoMatchError(err) && time.Now().After(giveUp):
			return await.Permanent(fmt.Errorf("%w; add its CRD, or name the workload that installs it under needs", err))
		case c.InWorkspace && apierrors.IsForbidden(err) && time.Now().Before(giveUp):
			// kcp says so of an export or a type that it has not seen yet.
		case c.InWorkspace && apierrors.IsForbidden(err):
			return await.Permanent(fmt.Errorf("%w\nIf that is about an APIExport or a WorkspaceType, check its path and name, and put what makes it under needs", err))
		case Rejected(err) && !c.allocatedToNoService(ctx, o, err):
			return await.Permanent(err)
		case err == nil && applied.GetDeletionTimestamp() != nil:
			return deletion.pending(ctx, applied)
		}
		return err
	})
}

// ApplyOnce returns the object as it was, or nil, and as it is.
func (c *Client) ApplyOnce(ctx context.Context, o Object, options metav1.ApplyOptions) (before, after Object, err error) {
	resource, err := c.ResourceFor(ctx, RefOf(o))
	if err != nil {
		return nil, nil, err
	}
	if before, err = get(ctx, resource, o.GetName()); err != nil {
		return nil, nil, err
	}
	switch {
	case before == nil || Owned(before):
		o = o.DeepCopy()
		MarkOwned(o)
	case c.ProtectsForeign && RefOf(o).IsNamespaceOrCRD():
		return before, before.DeepCopy(), nil
	case c.ProtectsForeign:
		return nil, nil, await.Permanent(errors.New("it is there already and devstack did not make it, so it is left as it is; give yours another name"))
	}
	if options.Force = true; len(options.DryRun) == 0 && onlyTimeWouldChange(ctx, resource, before, o, options) {
		return before, before.DeepCopy(), nil
	}
	if after, err = resource.Apply(ctx, o.GetName(), o, options); err == nil && len(options.DryRun) == 0 {
		c.logApply(ctx, options.FieldManager, before, after)
	}
	return before, after, err
}

// onlyTimeWouldChange is for an object that another manager applies too, such as a CA injector. The server stores an apply
// that changes nothing if the manager's new timestamp puts the managers in another order.
func onlyTimeWouldChange(ctx context.Context, resource dynamic.ResourceInterface, live, o Object, options metav1.ApplyOptions) bool {
	if live == nil || !slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply && entry.Manager != options.FieldManager
	}) {
		return false
	}
	options.DryRun = []string{metav1.DryRunAll}
	after, err := resource.Apply(ctx, o.GetName(), o, options)
	return err == nil && SameContent(live, after) && FieldsOf(AppliedBy(live, options.FieldManager)).Equals(FieldsOf(AppliedBy(after, options.FieldManager)))
}

// get returns nil if there is no such object.
func get(ctx context.Context, resource dynamic.ResourceInterface, name string) (Object, error) {
	live, err := resource.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, IgnoreNotFound(err)
	}
	return live, nil
}

// Get returns nil if there is no such object, or no such kind.
func (c *Client) Get(ctx context.Context, ref Ref) (Object, error) {
	mapping, err := c.Mapping(ctx, ref.GroupKind())
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return get(ctx, c.ClientFor(mapping, ref.Namespace), ref.Name)
}

// Rejected tells a final rejection by the server from the passing faults of a cluster that is starting.
func Rejected(err error) bool {
	says := func(phrase string) bool { return err != nil && strings.Contains(err.Error(), phrase) }
	switch {
	case apierrors.IsInvalid(err):
		return !says("allocator not ready")
	case apierrors.IsForbidden(err):
		return !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) && !says(`serviceaccount "default" not found`) &&
			!says("status unknown for quota")
	}
	// A field that the schema lacks comes as an internal error.
	return apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) || apierrors.IsMethodNotSupported(err) ||
		says("failed to create typed patch object") || says("denied the request") || says("request is too large")
}
