package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"devstack/internal/await"
	"devstack/internal/builtin"
	"devstack/internal/kube"
	"devstack/internal/kube/forward"
	"devstack/internal/kube/wait"
	"devstack/internal/profile"
)

// The images that Kubernetes built of etcd, until 3.6.4, have no etcdutl. In 3.5, etcdctl can restore as well.
const (
	etcdutl = "/usr/local/bin/etcdutl"
	etcdctl = "/usr/local/bin/etcdctl"
	// On the pod's template: the image in which no restore works.
	noToolAnnotation = "devstack/no-restore-in"
)

var etcd35 = regexp.MustCompile(`:v?3\.5\.\d+`)

// restoreTool returns the program in etcd's image that can start a store at a chosen revision, if there is one. It goes
// by the last wipe, or else asks in the running pod.
func (e *Etcd) restoreTool(ctx context.Context, set *appsv1.StatefulSet) string {
	template := set.Spec.Template
	image := template.Spec.Containers[0].Image
	if template.Annotations[noToolAnnotation] == image {
		return ""
	}
	for _, c := range template.Spec.InitContainers {
		if c.Name == builtin.EtcdStart && c.Image == image {
			return c.Command[0]
		}
	}
	likeliestFirst := []string{etcdutl, etcdctl}
	if etcd35.MatchString(image) {
		slices.Reverse(likeliestFirst)
	}
	ctx, cancel := await.Within(ctx, builtin.RequestTimeout)
	defer cancel()
	pod, answered := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: builtin.Namespace, Name: podName}}, false
	for _, tool := range likeliestFirst {
		help, err := forward.Exec(ctx, e.kube, pod, profile.EtcdName, tool, "snapshot", "restore", "--help")
		if strings.Contains(help, "--bump-revision") {
			return tool
		}
		answered = answered || err == nil
	}
	if answered && ctx.Err() == nil {
		return ""
	}
	return likeliestFirst[0] // the pod is down, or exec is forbidden
}

// waitForPod also ends a wipe that was killed.
func (e *Etcd) waitForPod(ctx context.Context) error {
	if err := e.BeforeStop(ctx); err != nil {
		return err
	}
	if err := e.awaitKeptStore(ctx); err != nil {
		return err
	}
	return e.awaitPod(ctx)
}

// awaitPod goes on without a wipe's init container if that fails in a new pod.
func (e *Etcd) awaitPod(ctx context.Context) error {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	failed := make(chan *corev1.ContainerStateTerminated, 1)
	go func() {
		defer stop()
		failed <- e.awaitFailedRestore(waiting)
	}()
	err := wait.For(waiting, e.kube, statefulSet)
	stop()
	failure := <-failed
	if failure == nil || err == nil {
		return err
	}
	e.env.Report.Notef("The restore failed in etcd's image, so the new store starts at revision 1, and watches from before get no error")
	set, err := e.kube.AppsV1().StatefulSets(builtin.Namespace).Get(ctx, profile.EtcdName, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reading %s: %w", statefulSet.Objects[0], err)
	}
	template := plainStart(firstRevision(set))
	// Any other fault may pass, so the next wipe tries again.
	if strings.Contains(failure.Message, "no such file") {
		template = startingAt(firstRevision(set), set.Spec.Template.Spec.Containers[0].Image, "")
	}
	if err := e.amendTemplate(ctx, template); err != nil {
		return err
	}
	return wait.For(ctx, e.kube, statefulSet)
}

// awaitFailedRestore is for a pod that has no store to lose. It returns nil when ctx ends.
func (e *Etcd) awaitFailedRestore(ctx context.Context) (failure *corev1.ContainerStateTerminated) {
	_ = kube.Until(ctx, func() error {
		pod, err := e.pod(ctx)
		if err == nil && !hasRun(*pod) {
			if failure = restoreFailure(*pod); failure != nil {
				return nil
			}
		}
		return cmp.Or(err, errors.New("the init container has not failed"))
	})
	return failure
}

// awaitKeptStore is for a node that restarted after a wipe was killed. The restore has then refused to write over the
// store, and passes at the kubelet's next try. Replacing the pod, as with any other that crashes, would lose the keys.
func (e *Etcd) awaitKeptStore(ctx context.Context) error {
	noted := false
	return kube.Until(ctx, func() error {
		pod, err := e.pod(ctx)
		if err != nil || restoreFailure(*pod) == nil || !hasRun(*pod) {
			return kube.IgnoreNotFound(err)
		}
		if !noted {
			noted = true
			e.env.Report.Notef("An unfinished reset has kept etcd from starting. Its keys are there, and the kubelet tries again within five minutes")
		}
		return errors.New("the kubelet has yet to start etcd's pod again")
	}, kube.Named(e.kube.CoreV1().Pods(builtin.Namespace), podName))
}

func (e *Etcd) pod(ctx context.Context) (*corev1.Pod, error) {
	return e.kube.CoreV1().Pods(builtin.Namespace).Get(ctx, podName, metav1.GetOptions{})
}

func restoreFailure(pod corev1.Pod) *corev1.ContainerStateTerminated {
	for _, c := range pod.Status.InitContainerStatuses {
		ended := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		if pod.DeletionTimestamp == nil && c.Name == builtin.EtcdStart && !c.Ready && c.State.Running == nil && ended != nil && slices.Contains([]string{"Error", "StartError"}, ended.Reason) {
			return ended
		}
	}
	return nil
}

// hasRun reports whether etcd itself has ever started in the pod.
func hasRun(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.ContainerID != "" || c.LastTerminationState.Terminated != nil
	})
}
