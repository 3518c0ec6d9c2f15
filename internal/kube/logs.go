package kube

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const listTimeout = 30 * time.Second

// Logs copies the logs of the workload's pods to out, each line behind its pod's name if there are several.
// With follow it returns when those pods have ended.
func (c *Client) Logs(ctx context.Context, w Workload, follow bool, out io.Writer) error {
	// The streams have no deadline: they last as long as their reader wants.
	listing, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	pods, err := c.Pods(listing, w)
	if err != nil {
		return err
	}
	if len(pods) == 0 {
		return fmt.Errorf("%s has no pod", w)
	}
	errs := make([]error, len(pods))
	var writing sync.Mutex
	var streams sync.WaitGroup
	for i, pod := range pods {
		prefix := ""
		if len(pods) > 1 {
			prefix = "[" + pod.Name + "] "
		}
		streams.Go(func() {
			errs[i] = c.eachLogLine(ctx, pod, follow, func(line string) error {
				writing.Lock()
				defer writing.Unlock()
				_, err := io.WriteString(out, prefix+line)
				return err
			})
		})
		if !follow {
			streams.Wait() // one pod after the other reads better
		}
	}
	streams.Wait()
	return errors.Join(errs...)
}

func (c *Client) eachLogLine(ctx context.Context, pod corev1.Pod, follow bool, emit func(string) error) error {
	options := &corev1.PodLogOptions{Container: pod.Spec.Containers[0].Name, Follow: follow}
	stream, err := c.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
	if err != nil {
		return fmt.Errorf("reading the log of pod %s: %w", pod.Name, err)
	}
	defer stream.Close()
	for lines := bufio.NewReader(stream); ; {
		line, err := lines.ReadString('\n')
		if line != "" {
			if err := emit(line); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
