package component

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"

	"devstack/internal/await"
	"devstack/internal/kube"
)

// Two StatefulSets take turns. The one that has served is scaled to zero, and back only once its pod is gone, so a
// spare with a pod is always empty.
const secondKCPSet = KCPName + "-b"

// The states of a spare. A stack that should have none has the empty state.
const (
	SpareReady   = "ready"
	SpareBooting = "booting"
	SpareAbsent  = "absent"
)

func kcpSet(second bool) string {
	if second {
		return secondKCPSet
	}
	return KCPName
}

func (k *KCP) spare() kube.Workload { return throwawayWorkload(kcpSet(!k.Swapped)) }

// spareTemplate returns the digest of the spare's template, or nothing if it is absent or scaled to zero.
func (k *KCP) spareTemplate(ctx context.Context) (string, error) {
	live, err := k.Kube.AppsV1().StatefulSets(Namespace).Get(ctx, kcpSet(!k.Swapped), metav1.GetOptions{})
	if err != nil || *live.Spec.Replicas == 0 {
		return "", kube.IgnoreNotFound(err)
	}
	return live.Annotations[templateAnnotation], nil
}

// spareSet has no replica while the spare is new or outdated. BootSpare gives it one.
func (k *KCP) spareSet(ctx context.Context) (*appsac.StatefulSetApplyConfiguration, error) {
	set := k.statefulSet(!k.Swapped)
	template, err := k.spareTemplate(ctx)
	if template != set.Annotations[templateAnnotation] {
		set.Spec.WithReplicas(0)
	}
	return set, err
}

// SpareState says how far the spare is.
func (k *KCP) SpareState(ctx context.Context) (string, error) {
	if !k.Config.Spare {
		return "", nil
	}
	if template, err := k.spareTemplate(ctx); template == "" {
		return SpareAbsent, err
	}
	pods, err := k.Kube.Pods(ctx, k.spare())
	if slices.ContainsFunc(pods, kube.PodReady) {
		return SpareReady, err
	}
	return SpareBooting, err
}

// BootSpare does not wait. It belongs after all other work, from which a booting kcp would take the processors.
func (k *KCP) BootSpare(ctx context.Context) error {
	if state, err := k.SpareState(ctx); state != SpareAbsent || err != nil {
		return err
	}
	if err := k.scale(ctx, !k.Swapped, 1); err != nil {
		return fmt.Errorf("starting the spare kcp: %w", err)
	}
	return nil
}

// scale applies all of devstack's fields again. After a patch, the next up would have to write to get this one back.
func (k *KCP) scale(ctx context.Context, second bool, replicas int32) error {
	sets := k.Kube.AppsV1().StatefulSets(Namespace)
	live, err := sets.Get(ctx, kcpSet(second), metav1.GetOptions{})
	if err != nil {
		return err
	}
	own, err := appsac.ExtractStatefulSet(live, kube.FieldManager)
	if err != nil {
		return err
	}
	_, err = sets.Apply(ctx, own.WithSpec(cmp.Or(own.Spec, appsac.StatefulSetSpec()).WithReplicas(replicas)), metav1.ApplyOptions{FieldManager: kube.FieldManager, Force: true})
	return err
}

func (k *KCP) swap(ctx context.Context) error {
	if err := k.scale(ctx, k.Swapped, 0); kube.IgnoreNotFound(err) != nil {
		return err
	}
	if err := k.SaveSwapped(!k.Swapped); err != nil {
		return err
	}
	k.Swapped = !k.Swapped
	return k.settle(ctx)
}

// settle returns once the Service leads to a Ready pod, and a pod that served before it is gone with its connections.
func (k *KCP) settle(ctx context.Context) error {
	service, err := kube.Build(k.service())
	if err != nil {
		return err
	}
	if err := k.Kube.Apply(ctx, kube.FieldManager, service...); err != nil {
		return err
	}
	return await.All(ctx,
		k.await,
		func(ctx context.Context) error {
			if state, err := k.SpareState(ctx); state != SpareAbsent || err != nil {
				return err
			}
			return k.Kube.Pause(ctx, k.spare())
		})
}
