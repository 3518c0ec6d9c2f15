package dns

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"devstack/internal/await"
	"devstack/internal/builtin"
	"devstack/internal/kube"
	"devstack/internal/kube/wait"
)

const (
	// The name of kubeadm's Deployment, its container and its ConfigMap.
	coreDNS     = "coredns"
	corefileKey = "Corefile"
	// gRPC tries 1, 2.6 and 5.2 s after it has lost a connection.
	reconnectTimeout = 3 * time.Second
	// For pods that are starting together with etcd's.
	podStartTimeout = 15 * time.Second
	// On the Deployment: the Corefile and the etcd process for which its pods were last started.
	startedForAnnotation = "devstack/started-for"
)

var coreDNSDeployment = kube.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: metav1.NamespaceSystem, Name: coreDNS}

// start replaces pods that are older than the Corefile, which they would take up to two minutes to reload, or that do not
// soon find a new etcd process, for which they would wait as long after an outage.
func (d *DNS) start(ctx context.Context, alwaysReplace bool) error {
	if d.env.Cluster.External() {
		return d.startInExternalCluster(ctx)
	}
	if err := errors.Join(d.repairPodsService(ctx), d.startEarly(ctx)); err != nil {
		return err
	}
	corefileVersion, err := d.writeCorefile(ctx, "")
	if err != nil {
		return fmt.Errorf("editing ConfigMap kube-system/%s: %w", coreDNS, err)
	}
	var etcdProcess string
	if len(d.zones()) > 0 {
		if etcdProcess, err = d.store.ProcessID(ctx); err != nil {
			return err
		}
	}
	wanted := builtin.Digest(corefileVersion) + "-" + builtin.Digest(etcdProcess)

	live, err := d.deployment(ctx)
	if err != nil {
		return err
	}
	startedFor := live.Annotations[startedForAnnotation]
	if err := d.adjust(ctx, startedFor); err != nil {
		return err
	}
	if startedFor == wanted && !alwaysReplace {
		return wait.For(ctx, d.kube, d.pods())
	}
	if startedFor != wanted && strings.HasPrefix(startedFor, builtin.Digest(corefileVersion)+"-") && d.reconnects(ctx, reconnectTimeout) {
		return d.adjust(ctx, wanted)
	}
	// All at once, not by a rollout: while old and new pods share the Service, a check can pass and the next query fail.
	if err := wait.Replace(ctx, d.kube, d.pods()); err != nil {
		return err
	}
	return d.adjust(ctx, wanted)
}

func (d *DNS) deployment(ctx context.Context) (*appsv1.Deployment, error) {
	live, err := d.kube.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, coreDNS, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("%s, which came with the cluster, has been deleted; up --recreate makes a new cluster", coreDNSDeployment)
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", coreDNSDeployment, err)
	}
	return live, nil
}

// startEarly starts a CoreDNS that has no pods, with the stack's zones. It waits neither for etcd nor for the pods.
func (d *DNS) startEarly(ctx context.Context) error {
	if d.env.Cluster.External() {
		return nil
	}
	if live, err := d.deployment(ctx); err != nil || *live.Spec.Replicas > 0 {
		return err
	}
	corefileVersion, err := d.writeCorefile(ctx, "")
	if err == nil {
		err = d.adjust(ctx, builtin.Digest(corefileVersion)+"-")
	}
	if err == nil {
		_, err = d.kube.AppsV1().Deployments(metav1.NamespaceSystem).
			Patch(ctx, coreDNS, types.MergePatchType, fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, d.replicas()), metav1.PatchOptions{FieldManager: kube.FieldManager})
	}
	if err != nil {
		return fmt.Errorf("starting %s: %w", coreDNSDeployment, err)
	}
	return nil
}

// reconnects reports whether every pod finds a new etcd by itself in less time than new pods would take.
func (d *DNS) reconnects(ctx context.Context, timeout time.Duration) bool {
	starting, cancel := context.WithTimeout(ctx, max(timeout, podStartTimeout))
	defer cancel()
	if wait.For(starting, d.kube, d.pods()) != nil {
		return false
	}
	ctx, cancel = context.WithTimeout(ctx, timeout)
	defer cancel()
	pods, err := d.kube.Pods(ctx, d.pods())
	routes, ready := d.everyRoute(ctx, pods)
	if len(ready) == 1 {
		routes = routes[:1] // the host's, which can lead nowhere else
	}
	// A question waits for the connection.
	return err == nil && await.Poll(ctx, func() error { return d.expectAbsent(ctx, routes, d.freshRecords()) }) == nil
}

// adjust sets the two fields of kubeadm's Deployment that devstack owns. kubeadm probes only every 10 s.
func (d *DNS) adjust(ctx context.Context, startedFor string) error {
	fields := appsac.Deployment(coreDNS, metav1.NamespaceSystem).
		WithAnnotations(map[string]string{startedForAnnotation: startedFor}).
		WithSpec(appsac.DeploymentSpec().WithTemplate(coreac.PodTemplateSpec().WithSpec(coreac.PodSpec().WithContainers(
			coreac.Container().WithName(coreDNS).WithReadinessProbe(coreac.Probe().WithPeriodSeconds(1).WithFailureThreshold(10))))))
	_, err := d.kube.AppsV1().Deployments(metav1.NamespaceSystem).
		Apply(ctx, fields, metav1.ApplyOptions{FieldManager: kube.FieldManager, Force: true})
	if err != nil {
		return fmt.Errorf("adjusting %s: %w", coreDNSDeployment, err)
	}
	return nil
}
