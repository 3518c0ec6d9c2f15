package etcd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"go.etcd.io/bbolt"
	clientv3 "go.etcd.io/etcd/client/v3"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"devstack/internal/await"
	"devstack/internal/builtin"
	"devstack/internal/kube"
	"devstack/internal/profile"
)

// A watch that is ahead of a new store waits for ever, and one that is behind its compaction gets an error. So a wipe
// starts the new store above the old one's revision, which only a restore can do, in an init container.
//
// That container runs again after a restart of the node, when the store is there and a restore would fail. The image
// has no shell to look first. So a ConfigMap makes it print its help instead, except during a wipe.
const (
	idleKey            = "idle"
	storeKey           = "empty.db"
	revisionAnnotation = "devstack/first-revision"
	// Far more than the old store can write while its pod goes.
	revisionStep = 1_000_000
)

// wipe replaces etcd's pod, and with it all keys.
func (e *Etcd) wipe(ctx context.Context) error {
	set, err := e.kube.AppsV1().StatefulSets(builtin.Namespace).Get(ctx, profile.EtcdName, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reading %s: %w", statefulSet.Objects[0], err)
	}
	first := (max(firstRevision(set), e.revision(ctx))+revisionStep/2)/revisionStep*revisionStep + revisionStep

	image := set.Spec.Template.Spec.Containers[0].Image
	tool := e.restoreTool(ctx, set)
	if tool == "" {
		e.env.Report.Notef("etcd's image has no tool to restore a store, so the new one starts at revision 1, and watches from before get no error")
	}

	if err := e.setIdle(ctx, tool == ""); err != nil {
		return err
	}
	old, _ := e.Generation(ctx) // there may be none
	// The changed template is what replaces the pod.
	if err = e.amendTemplate(ctx, startingAt(first, image, tool)); err == nil {
		if e.env.Record.Cluster.Tuned && old != "" {
			e.dropPod(ctx, types.UID(old))
		}
		err = e.awaitPod(ctx)
	}
	ctx, cancel := await.CleanupContext(ctx)
	defer cancel()
	return errors.Join(err, e.setIdle(ctx, true))
}

// firstRevision is the one that the last wipe chose, or zero.
func firstRevision(set *appsv1.StatefulSet) int64 {
	revision, _ := strconv.ParseInt(set.Spec.Template.Annotations[revisionAnnotation], 10, 64)
	return revision
}

// dropPod frees the pod's name at once. Its kubelet tells it to end, on which etcd takes no more requests, before it starts
// the next. If this fails, the StatefulSet does the same more slowly.
func (e *Etcd) dropPod(ctx context.Context, uid types.UID) {
	_ = e.kube.CoreV1().Pods(builtin.Namespace).Delete(ctx, podName, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &uid}})
}

// revision is zero for an etcd that does not answer, which is a common reason for a reset.
func (e *Etcd) revision(ctx context.Context) int64 {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	response, err := e.once(ctx, clientv3.OpGet("/", clientv3.WithCountOnly()))
	if err != nil {
		return 0
	}
	return response.Get().Header.Revision
}

// plainStart has no init container. Its annotation still replaces the pod.
func plainStart(revision int64) *coreac.PodTemplateSpecApplyConfiguration {
	return coreac.PodTemplateSpec().WithAnnotations(map[string]string{revisionAnnotation: fmt.Sprint(revision)})
}

// startingAt notes that an image has no tool, which spares the next wipe the search.
func startingAt(revision int64, image, tool string) *coreac.PodTemplateSpecApplyConfiguration {
	template := plainStart(revision)
	if tool == "" {
		return template.WithAnnotations(map[string]string{noToolAnnotation: image})
	}
	const folder = "/start"
	restore := coreac.Container().WithName(builtin.EtcdStart).WithImage(image).WithImagePullPolicy(corev1.PullIfNotPresent).
		WithCommand(tool, "snapshot", "restore", folder+"/"+storeKey, "--data-dir="+dataDir,
			"--skip-hash-check", fmt.Sprint("--bump-revision=", revision), "--mark-compacted", "--help=$(IDLE)").
		WithEnv(coreac.EnvVar().WithName("IDLE").WithValueFrom(coreac.EnvVarSource().
			WithConfigMapKeyRef(coreac.ConfigMapKeySelector().WithName(builtin.EtcdStart).WithKey(idleKey)))).
		WithVolumeMounts(
			coreac.VolumeMount().WithName(builtin.DataVolume).WithMountPath(builtin.DataPath),
			coreac.VolumeMount().WithName(builtin.EtcdStart).WithMountPath(folder)).
		WithSecurityContext(builtin.Unprivileged())
	return template.
		WithAnnotations(map[string]string{"kubectl.kubernetes.io/default-container": profile.EtcdName}).
		WithSpec(coreac.PodSpec().WithInitContainers(restore).
			WithVolumes(coreac.Volume().WithName(builtin.EtcdStart).WithConfigMap(coreac.ConfigMapVolumeSource().WithName(builtin.EtcdStart))))
}

// amendTemplate makes these the fields that wipes have added.
func (e *Etcd) amendTemplate(ctx context.Context, template *coreac.PodTemplateSpecApplyConfiguration) error {
	fields := appsac.StatefulSet(profile.EtcdName, builtin.Namespace).WithSpec(appsac.StatefulSetSpec().WithTemplate(template))
	if _, err := e.kube.AppsV1().StatefulSets(builtin.Namespace).Apply(ctx, fields, metav1.ApplyOptions{FieldManager: kube.WipeManager, Force: true}); err != nil {
		return fmt.Errorf("changing %s: %w", statefulSet.Objects[0], err)
	}
	return nil
}

// BeforeStop keeps a wipe that was killed from running again when the node next starts.
func (e *Etcd) BeforeStop(ctx context.Context) error {
	start, err := e.kube.CoreV1().ConfigMaps(builtin.Namespace).Get(ctx, builtin.EtcdStart, metav1.GetOptions{})
	if err != nil || start.Data[idleKey] == "true" {
		return kube.IgnoreNotFound(err)
	}
	return e.setIdle(ctx, true)
}

func (e *Etcd) setIdle(ctx context.Context, idle bool) error {
	objects, err := startObjects(idle)
	if err != nil {
		return err
	}
	return e.kube.Apply(ctx, kube.FieldManager, objects...)
}

func startObjects(idle bool) ([]kube.Object, error) {
	store, err := emptyStore()
	if err != nil {
		return nil, fmt.Errorf("making an empty store for etcd: %w", err)
	}
	return kube.Build(coreac.ConfigMap(builtin.EtcdStart, builtin.Namespace).WithLabels(builtin.Selector(profile.EtcdName)).
		WithData(map[string]string{idleKey: strconv.FormatBool(idle)}).WithBinaryData(map[string][]byte{storeKey: store}))
}

// emptyStore is the least that etcdutl restores from. Its bytes are always the same.
func emptyStore() ([]byte, error) {
	folder, err := os.MkdirTemp("", "devstack-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, storeKey)
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{PageSize: 4096, NoSync: true, NoGrowSync: true})
	if err != nil {
		return nil, err
	}
	var size int64
	err = db.Update(func(tx *bbolt.Tx) error {
		_, keysErr := tx.CreateBucket([]byte("key"))
		_, metaErr := tx.CreateBucket([]byte("meta"))
		return errors.Join(keysErr, metaErr)
	})
	err = errors.Join(err, db.View(func(tx *bbolt.Tx) error { size = tx.Size(); return nil }), db.Close())
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(path)
	return content[:min(size, int64(len(content)))], err
}
