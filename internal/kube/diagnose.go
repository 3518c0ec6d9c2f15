package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"devstack/internal/await"
)

const (
	shownEvents     = 5
	shownLogLines   = 10
	shownLineLength = 300
	// One crash may be a slow dependency.
	crashLimit = 2
)

// failureWatch spots pods that will not become Ready. It holds each pod's restart count from when it was first seen,
// because restarts of the node count too.
type failureWatch map[types.UID]int32

func (f failureWatch) hopeless(pod corev1.Pod) error {
	for _, container := range pod.Status.ContainerStatuses {
		if _, seen := f[pod.UID]; !seen {
			f[pod.UID] = container.RestartCount
		}
		var waiting string
		if container.State.Waiting != nil {
			waiting = container.State.Waiting.Reason
		}
		switch {
		case slices.Contains([]string{"ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}, waiting):
			return await.Final(fmt.Errorf("pod %s cannot get image %s", pod.Name, container.Image))
		case container.State.Running == nil && container.RestartCount-f[pod.UID] >= crashLimit,
			waiting == "CrashLoopBackOff" && container.RestartCount > crashLimit:
			return await.Final(fmt.Errorf("pod %s keeps crashing", pod.Name))
		}
	}
	return nil
}

// podState sums a pod up in a few words.
func podState(pod corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return "Terminating"
	}
	if PodReady(pod) {
		return "Ready"
	}
	state := string(pod.Status.Phase)
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return fmt.Sprintf("%s (%s)", state, c.Message)
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		switch s := container.State; {
		case s.Waiting != nil:
			state += fmt.Sprintf(" (%s)", s.Waiting.Reason)
		case s.Terminated != nil:
			state += fmt.Sprintf(" (%s, exit status %d)", s.Terminated.Reason, s.Terminated.ExitCode)
		default:
			state += " but not Ready"
		}
		if container.RestartCount > 0 {
			state += fmt.Sprintf(", restarts: %d", container.RestartCount)
		}
	}
	return state
}

type explainedError struct {
	cause  error
	detail string
}

func (e explainedError) Error() string { return e.cause.Error() + e.detail }
func (e explainedError) Unwrap() error { return e.cause }

// Explain adds the state, last events and last log lines of the workload's pods to a failure. It works after ctx has
// timed out, which is when it is most needed.
func (c *Client) Explain(ctx context.Context, w Workload, failure error) error {
	if _, done := errors.AsType[explainedError](failure); done || failure == nil || errors.Is(ctx.Err(), context.Canceled) {
		return failure
	}
	ctx, cancel := await.Aftermath(ctx)
	defer cancel()
	pods, err := c.Pods(ctx, w)
	if err != nil {
		return explainedError{failure, "\n  " + err.Error()}
	}
	var detail strings.Builder
	if len(pods) == 0 {
		fmt.Fprintf(&detail, "\n  %s has no pod", w)
		section(&detail, "last events", c.events(ctx, w.Namespace, "involvedObject.name="+w.Name))
	}
	for _, pod := range pods {
		fmt.Fprintf(&detail, "\n  pod %s/%s: %s", pod.Namespace, pod.Name, podState(pod))
		section(&detail, "last events", c.events(ctx, pod.Namespace, "involvedObject.uid="+string(pod.UID)))
		section(&detail, "last log lines", c.logTail(ctx, pod))
	}
	return explainedError{failure, detail.String()}
}

func section(out *strings.Builder, title string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(out, "\n    %s:", title)
	}
	for _, line := range lines {
		line, _, _ = strings.Cut(line, "\n")
		fmt.Fprintf(out, "\n      %.*s", shownLineLength, line)
	}
}

func (c *Client) events(ctx context.Context, namespace, selector string) []string {
	list, err := c.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil {
		return []string{"(cannot be read: " + err.Error() + ")"}
	}
	events := list.Items
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return eventTime(a).Compare(eventTime(b)) })
	var lines []string
	for _, event := range events[max(len(events)-shownEvents, 0):] {
		lines = append(lines, fmt.Sprintf("%s %s: %s", event.Type, event.Reason, event.Message))
	}
	return lines
}

func eventTime(e corev1.Event) time.Time {
	if e.LastTimestamp.IsZero() {
		return e.EventTime.Time
	}
	return e.LastTimestamp.Time
}

// logTail falls back to the container before this one, which is the one that crashed.
func (c *Client) logTail(ctx context.Context, pod corev1.Pod) []string {
	for _, previous := range []bool{false, true} {
		options := &corev1.PodLogOptions{Container: pod.Spec.Containers[0].Name, TailLines: new(int64(shownLogLines)), Previous: previous}
		log, err := c.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
		if text := strings.TrimSpace(string(log)); err == nil && text != "" {
			return strings.Split(text, "\n")
		}
	}
	return nil
}
