package wait

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"devstack/internal/await"
	"devstack/internal/kube"
)

// A start is stamped in whole seconds, and an exit reported up to a second late.
const settleTime = 3 * time.Second

// Ready says whether every object is there and ready, with its pods up to date, and if not then why. It changes nothing.
func Ready(ctx context.Context, c *kube.Client, w kube.ObjectSet) error {
	_, err := PodsIfReady(ctx, c, w)
	return err
}

// PodsIfReady is Ready, and also returns the pods that it has seen, terminating and finished ones too.
func PodsIfReady(ctx context.Context, c *kube.Client, w kube.ObjectSet) (pods []corev1.Pod, err error) {
	observed, err := c.Observe(ctx, w.Objects)
	for _, u := range observed {
		if i := slices.IndexFunc(u.CurrentPods(), backingOff); i >= 0 && !w.BuiltIn {
			return nil, await.Permanent(fmt.Errorf("pod %s is %s", u.CurrentPods()[i].Name, kube.PodState(u.CurrentPods()[i])))
		}
		if err := unready(w, u); err != nil {
			return nil, err
		}
		pods = append(pods, u.Pods...)
	}
	return pods, err
}

// unready returns why the object is not ready, as a Permanent error if it will not be.
func unready(w kube.ObjectSet, u kube.Observed) error {
	if u.Live == nil {
		return await.Permanent(fmt.Errorf("%s is missing", u.Ref))
	}
	if _, paused := u.Live.GetAnnotations()[pausedAnnotation]; paused {
		return await.Permanent(fmt.Errorf("%s is scaled to zero by a reset that has not finished", u.Ref))
	}
	if w.BuiltIn && u.Ref.Kind != "DaemonSet" && u.Number("spec", "replicas") == 0 {
		return await.Permanent(fmt.Errorf("%s is scaled to zero", u.Ref))
	}
	if err := failureOf(u); err != nil {
		return await.Permanent(err)
	}
	if err := pending(u); err != nil {
		return fmt.Errorf("%s: %w", u.Ref, err)
	}
	return nil
}

// failureOf returns why an object that is there has failed for good.
func failureOf(u kube.Observed) error {
	switch u.Ref.GroupKind() {
	case kube.JobKind:
		for _, name := range []string{"Failed", "FailureTarget"} {
			if failed := kube.ConditionOf(u.Live, name); failed.Status == "True" {
				return fmt.Errorf("%s has failed: %s", u.Ref, failed.Message)
			}
		}
	case kube.PodKind:
		if u.Text("status", "phase") == string(corev1.PodFailed) {
			return fmt.Errorf("%s has failed", u.Ref)
		}
	case kube.Definition:
		if names := kube.ConditionOf(u.Live, "NamesAccepted"); names.Status == "False" {
			return fmt.Errorf("%s has a name that another CRD has: %s", u.Ref, names.Message)
		}
	default:
		stalled := kube.ConditionOf(u.Live, "Stalled")
		if stalled.Status == "True" && max(stalled.ObservedGeneration, u.Number("status", "observedGeneration")) >= u.Live.GetGeneration() {
			return fmt.Errorf("%s is stalled: %s", u.Ref, stalled.Message)
		}
	}
	return nil
}

// pending is stricter than kstatus, to which a Job that has started is ready, and which trusts a controller's count of
// pods that were deleted a moment ago.
func pending(u kube.Observed) error {
	if u.InWorkspace && !u.Ref.IsNamespaceOrCRD() {
		return pendingInWorkspace(u)
	}
	switch u.Ref.GroupKind() {
	case kube.ClaimKind:
		return nil // kind binds it only when a pod uses it, and that pod is waited for
	case kube.SecretKind:
		if account, isToken := kube.TokenAccount(u.Live); isToken && u.Text("data", "token") == "" {
			return fmt.Errorf("it has no token of %s yet", account)
		}
	case kube.APIServiceKind:
		return kube.ConditionOf(u.Live, "Available").Want("True")
	case kube.JobKind:
		if suspended, _, _ := unstructured.NestedBool(u.Live.Object, "spec", "suspend"); suspended || kube.ConditionOf(u.Live, "Complete").Status == "True" {
			return nil
		}
		return errors.New("it has not completed")
	case kube.PodKind:
		if u.Text("status", "phase") == string(corev1.PodSucceeded) {
			return nil
		}
		return podsReady(u, 1)
	case kube.DaemonSetKind:
		if err := podsReady(u, u.Number("status", "desiredNumberScheduled")); err != nil {
			return err
		}
	case kube.DeploymentKind, kube.StatefulSetKind, kube.ReplicaSetKind:
		if err := podsReady(u, u.Number("spec", "replicas")); err != nil {
			return err
		}
	}
	return pendingByConvention(u)
}

func pendingByConvention(u kube.Observed) error {
	result, err := kstatus.Compute(u.Live)
	if err != nil || result.Status == kstatus.CurrentStatus {
		return nil //nolint:nilerr // a status of another shape has no conditions to wait for
	}
	if ready := kube.ConditionOf(u.Live, "Ready"); ready.Status != "" && ready.Status != "True" {
		return ready.Want("True")
	}
	return errors.New(result.Message)
}

func podsReady(u kube.Observed, wanted int64) error {
	var ready int64
	for _, p := range u.Pods {
		// An evicted pod stays in the list, and is not coming back.
		if p.DeletionTimestamp != nil || p.Status.Phase == corev1.PodFailed || p.Status.Phase == corev1.PodSucceeded {
			continue
		}
		if !kube.PodReady(p) {
			return fmt.Errorf("pod %s is %s", p.Name, kube.PodState(p))
		}
		ready++
	}
	if ready == wanted {
		return nil
	}
	if refusal := kube.ConditionOf(u.Live, "ReplicaFailure"); refusal.Status == "True" {
		return errors.New(refusal.Message)
	}
	return fmt.Errorf("it has %d ready pods and should have %d", ready, wanted)
}

// settling holds a wait back while a container without a probe has only just started. Kubernetes calls it ready at
// once, also if it is about to crash.
func settling(u kube.Observed) error {
	for _, p := range u.CurrentPods() {
		for _, status := range p.Status.ContainerStatuses {
			probed := slices.ContainsFunc(p.Spec.Containers, func(c corev1.Container) bool {
				return c.Name == status.Name && (c.ReadinessProbe != nil || c.StartupProbe != nil)
			})
			// The node's clock may be a virtual machine's, and far off.
			if running := status.State.Running; running != nil && !probed && time.Since(running.StartedAt.Time).Abs() < settleTime {
				return fmt.Errorf("pod %s has only just started", p.Name)
			}
		}
	}
	return nil
}

// pendingInWorkspace knows kcp's kinds, which have no status at first and would pass for ready.
func pendingInWorkspace(u kube.Observed) error {
	switch u.Ref.GroupKind() {
	case kube.WorkspaceKind:
		return kube.PendingWorkspace(u.Live)
	case kube.WorkspaceTypeKind:
		return kube.ConditionOf(u.Live, "VirtualWorkspaceURLsReady").Want("True")
	case kube.ExportKind:
		return kube.ConditionOf(u.Live, "IdentityValid").Want("True")
	case kube.BindingKind:
		for _, name := range []string{"APIExportValid", "InitialBindingCompleted", "BindingUpToDate"} {
			if err := kube.ConditionOf(u.Live, name).Want("True"); err != nil {
				return err
			}
		}
		return nil
	}
	if u.Ref.Custom() {
		return pendingByConvention(u)
	}
	return nil
}
