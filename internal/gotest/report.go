package gotest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"devstack/internal/cluster"
	"devstack/internal/component"
	"devstack/internal/kube"
	"devstack/internal/kube/describe"
)

// Of each container.
const logLines = 20

// Failure is a test that has failed.
type Failure struct {
	// Since is how long it has run.
	Since      time.Duration
	Namespaces []string
}

// Report returns what may explain it: the recent events in its namespaces, warnings elsewhere, and the recent logs of
// its pods and of the workloads. With an error it returns the rest.
func (f Failure) Report(ctx context.Context, c cluster.Cluster, all component.List) (string, error) {
	began := time.Now().Add(-f.Since).Truncate(time.Second) // as the events' times are
	events, eventsErr := describe.EventsWhere(ctx, c.Kube(), func(e corev1.Event) bool {
		elsewhere := e.Type == corev1.EventTypeWarning && !c.External()
		return !kube.EventTime(e).Before(began) && (elsewhere || slices.Contains(f.Namespaces, e.Namespace))
	})
	var logs, report strings.Builder
	logsErr := f.recentLogs(ctx, c.Kube(), all, &logs)
	for _, part := range []struct{ title, text string }{{"Events", events}, {"Logs", logs.String()}} {
		if part.text != "" {
			fmt.Fprintf(&report, "%s during the test:\n%s", part.title, part.text)
		}
	}
	return report.String(), errors.Join(eventsErr, logsErr)
}

func (f Failure) recentLogs(ctx context.Context, client *kube.Client, all component.List, out io.Writer) error {
	sets, err := all.PodsOf(ctx, client, all.Services().Where(func(s component.Spec) bool { return !s.BuiltIn }))
	if err != nil {
		return err
	}
	for _, namespace := range f.Namespaces {
		pods, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		var own kube.ObjectSet
		for _, pod := range pods.Items {
			own.Objects = append(own.Objects, kube.Ref{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: pod.Name})
		}
		sets = append(sets, own)
	}
	err = describe.Logs(ctx, client, sets, describe.LogOptions{Since: f.Since, Tail: new(int64(logLines)), Prefix: true}, out)
	if errors.Is(err, describe.ErrNoLogs) {
		return nil
	}
	return err
}
