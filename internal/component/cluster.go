package component

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"devstack/internal/kube"
)

var policyDenial = regexp.MustCompile(`denied (the )?request`)

// ErrNotJoined is the problem of a node that the API server does not list.
var ErrNotJoined = errors.New("has not joined the cluster")

// Cluster is the Kubernetes under the components. It is checked like them, but not installed or wiped.
type Cluster struct {
	Kube  *kube.Client
	Nodes []string
	// HasWorkloads means that a policy which denies the check's pod may be one that the profile asks for.
	HasWorkloads bool
	// Shared is for somebody else's, in which nodes come and go and one that is Ready will do.
	Shared bool
}

// NodeProblems says, for each node that cannot take pods, why.
func (c Cluster) NodeProblems(ctx context.Context) (map[string]error, error) {
	list, err := c.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	problems := map[string]error{}
	for _, name := range c.Nodes {
		if i := slices.IndexFunc(list.Items, func(n corev1.Node) bool { return n.Name == name }); i < 0 {
			problems[name] = fmt.Errorf("node %s %w", name, ErrNotJoined)
		} else if err := nodeProblem(list.Items[i]); err != nil {
			problems[name] = err
		}
	}
	return problems, nil
}

func nodeProblem(node corev1.Node) error {
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	switch {
	case i < 0:
		return fmt.Errorf("node %s has not reported yet", node.Name)
	case node.Status.Conditions[i].Status != corev1.ConditionTrue:
		return fmt.Errorf("node %s is not Ready: %s", node.Name, node.Status.Conditions[i].Message)
	case slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady }):
		return fmt.Errorf("node %s is still tainted as not ready", node.Name)
	}
	return nil
}

// ControlPlanePods returns the ranges from which pods on the control-plane node get their addresses.
func (c Cluster) ControlPlanePods(ctx context.Context) ([]string, error) {
	node, err := c.Kube.CoreV1().Nodes().Get(ctx, c.Nodes[0], metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return node.Spec.PodCIDRs, nil
}

// Start waits until every node is Ready.
func (c Cluster) Start(ctx context.Context) error {
	return kube.Until(ctx, func() error { return c.nodesReady(ctx) }, kube.Labelled(c.Kube.CoreV1().Nodes(), ""))
}

// AwaitRestart waits out what Kubernetes still remembers from before the nodes last started: pods that it calls Ready
// although they ended with their node, and the API server's old address.
func (c Cluster) AwaitRestart(ctx context.Context, started map[string]time.Time) error {
	pods := c.Kube.CoreV1().Pods("")
	return kube.Until(ctx, func() error {
		list, err := pods.List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, pod := range list.Items {
			for _, container := range pod.Status.ContainerStatuses {
				if running := container.State.Running; running != nil && running.StartedAt.Time.Before(started[pod.Spec.NodeName].Truncate(time.Second)) {
					return fmt.Errorf("node %s has not reported on pod %s since it started", pod.Spec.NodeName, pod.Name)
				}
			}
		}
		server, err := c.Kube.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
		if err == nil && len(server.Endpoints) > 1 {
			return errors.New("the Service kubernetes still has the API server's old address")
		}
		return kube.IgnoreNotFound(err)
	}, kube.Labelled(pods, ""))
}

// ReadyNodes names those that can take pods. To find none is an error.
func (c Cluster) ReadyNodes(ctx context.Context) (names []string, err error) {
	list, err := c.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	for _, node := range list.Items {
		if nodeProblem(node) == nil {
			names = append(names, node.Name)
		}
	}
	if len(names) == 0 {
		return nil, errors.New("no node is Ready")
	}
	return names, nil
}

func (c Cluster) nodesReady(ctx context.Context) error {
	if c.Shared {
		_, err := c.ReadyNodes(ctx)
		return err
	}
	problems, err := c.NodeProblems(ctx)
	for _, name := range c.Nodes {
		err = errors.Join(err, problems[name])
	}
	return err
}

// Check wants every node Ready, and a pod admitted to the default namespace in a dry run. That fails in a young cluster
// until its service account exists, and in an old one with a dead webhook.
func (c Cluster) Check(ctx context.Context) error {
	if err := c.nodesReady(ctx); err != nil {
		return err
	}
	// Modest enough for any quota or security standard that a user may have set.
	small := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("64Mi")}
	namespace := metav1.NamespaceDefault
	if c.Shared {
		namespace = Namespace
	}
	pod := coreac.Pod(checkName(), namespace).WithSpec(coreac.PodSpec().WithContainers(
		coreac.Container().WithName("check").WithImage("registry.k8s.io/pause:3.10").
			WithSecurityContext(unprivileged()).
			WithResources(coreac.ResourceRequirements().WithRequests(small).WithLimits(small))))
	options := metav1.ApplyOptions{FieldManager: kube.FieldManager, DryRun: []string{metav1.DryRunAll}}
	_, err := c.Kube.CoreV1().Pods(namespace).Apply(ctx, pod, options)
	if err != nil && (!c.HasWorkloads || !policyDenial.MatchString(err.Error())) {
		return fmt.Errorf("a new pod would not be admitted: %w", err)
	}
	return nil
}
