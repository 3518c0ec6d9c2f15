package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"devstack/internal/await"
)

// The kinds of workload.
const (
	Deployment  = "Deployment"
	StatefulSet = "StatefulSet"
)

// Workload is a Deployment or a StatefulSet, and the label selector of its pods.
type Workload struct {
	Kind, Namespace, Name string
	Selector              string
}

func (w Workload) String() string { return fmt.Sprintf("%s %s/%s", w.Kind, w.Namespace, w.Name) }

// Pods lists the workload's pods, terminating ones too.
func (c *Client) Pods(ctx context.Context, w Workload) ([]corev1.Pod, error) {
	list, err := c.CoreV1().Pods(w.Namespace).List(ctx, metav1.ListOptions{LabelSelector: w.Selector})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of %s: %w", w, err)
	}
	return list.Items, nil
}

// Ready says whether the workload has all its pods, up to date and Ready, and if not then why. It changes nothing.
func (c *Client) Ready(ctx context.Context, w Workload) error {
	r, err := c.rollout(ctx, w)
	if err != nil {
		return err
	}
	return r.unfinished()
}

// Await waits until the workload is Ready and its old pods are gone. It gives up early on a pod that will not start.
func (c *Client) Await(ctx context.Context, w Workload) error { return c.await(ctx, w, nil) }

// Replace deletes the workload's pods and waits for new ones. They are told apart by UID, because a StatefulSet's pod
// keeps its name and the controller's status looks ready for a moment longer.
func (c *Client) Replace(ctx context.Context, w Workload) error {
	pods, err := c.Pods(ctx, w)
	if err != nil {
		return err
	}
	var old []types.UID
	for _, pod := range pods {
		old = append(old, pod.UID)
	}
	return c.await(ctx, w, old)
}

func (c *Client) await(ctx context.Context, w Workload, old []types.UID) error {
	var controller Watcher = c.AppsV1().Deployments(w.Namespace)
	if w.Kind == StatefulSet {
		controller = c.AppsV1().StatefulSets(w.Namespace)
	}
	failures := failureWatch{}
	err := Until(ctx, func() error {
		r, err := c.rollout(ctx, w)
		if err != nil {
			return err
		}
		var pending []error
		for _, pod := range r.pods {
			switch {
			case pod.DeletionTimestamp != nil:
			// A StatefulSet does not replace an outdated pod that never became Ready.
			case slices.Contains(old, pod.UID) || r.outdated(pod):
				pending = append(pending, c.deletePod(ctx, pod, nil), fmt.Errorf("pod %s is the old one", pod.Name))
			case r.observed:
				pending = append(pending, failures.hopeless(pod))
			}
		}
		if err := errors.Join(append(pending, r.unfinished())...); err != nil {
			return err
		}
		return c.dismissTerminating(ctx, w, r.pods)
	}, Named(controller, w.Name), Labelled(c.CoreV1().Pods(w.Namespace), w.Selector))
	return c.Explain(ctx, w, err)
}

// dismissTerminating runs once the new pods serve. A Deployment's old ones hold no data, so their grace period, which
// bridged the gap until now, is cut short.
func (c *Client) dismissTerminating(ctx context.Context, w Workload, pods []corev1.Pod) error {
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil {
			continue
		}
		if w.Kind == StatefulSet {
			return fmt.Errorf("pod %s is still terminating", pod.Name)
		}
		if err := c.deletePod(ctx, pod, new(int64(0))); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) deletePod(ctx context.Context, pod corev1.Pod, graceSeconds *int64) error {
	err := c.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: graceSeconds,
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
	if apierrors.IsConflict(err) {
		return nil // already replaced
	}
	return IgnoreNotFound(err)
}

// rollout is one look at a workload.
type rollout struct {
	// observed means that the controller has seen the present spec, so the rest of its status can be trusted.
	observed        bool
	wanted, updated int32
	revision        string // of a StatefulSet
	pods            []corev1.Pod
}

func (c *Client) rollout(ctx context.Context, w Workload) (r rollout, err error) {
	// Pods first: judged by a status older than itself, a new pod would look outdated.
	if r.pods, err = c.Pods(ctx, w); err != nil {
		return r, err
	}
	if w.Kind == StatefulSet {
		var s *appsv1.StatefulSet
		if s, err = c.AppsV1().StatefulSets(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{}); err == nil {
			r.observed, r.wanted, r.updated = s.Status.ObservedGeneration >= s.Generation, *s.Spec.Replicas, s.Status.UpdatedReplicas
			r.revision = s.Status.UpdateRevision
		}
	} else {
		var d *appsv1.Deployment
		if d, err = c.AppsV1().Deployments(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{}); err == nil {
			r.observed, r.wanted, r.updated = d.Status.ObservedGeneration >= d.Generation, *d.Spec.Replicas, d.Status.UpdatedReplicas
		}
	}
	switch {
	case apierrors.IsNotFound(err):
		return r, await.Final(fmt.Errorf("%s is missing", w))
	case err == nil && r.wanted == 0:
		return r, await.Final(fmt.Errorf("%s is scaled to zero", w))
	}
	return r, err
}

func (r rollout) outdated(pod corev1.Pod) bool {
	revision, owned := pod.Labels[appsv1.StatefulSetRevisionLabel]
	return r.observed && r.revision != "" && owned && revision != r.revision
}

func (r rollout) unfinished() error {
	var ready int32
	for _, pod := range r.pods {
		// An evicted pod stays in the list, and is not coming back.
		if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
			continue
		}
		if !PodReady(pod) {
			return fmt.Errorf("pod %s is %s", pod.Name, podState(pod))
		}
		ready++
	}
	if ready != r.wanted {
		return fmt.Errorf("it has %d ready pods and should have %d", ready, r.wanted)
	}
	if !r.observed || r.updated < r.wanted {
		return errors.New("its pods are being updated")
	}
	return nil
}

// PodReady reports whether a pod is Ready and not on its way out.
func PodReady(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
