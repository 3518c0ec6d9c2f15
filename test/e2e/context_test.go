//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
)

// everything has each object of the cluster, without what Kubernetes changes by itself or in any rollout.
func (s *stack) everything(t *testing.T) map[string]string {
	t.Helper()
	config := restConfig(t, readFile(t, s.kubeconfigPath()))
	groups, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerPreferredResources()
	check(t, err)
	all := map[string]string{}
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: words("list delete")}, groups) {
		version, err := schema.ParseGroupVersion(group.GroupVersion)
		check(t, err)
		for _, resource := range group.APIResources {
			list, err := dynamic.NewForConfigOrDie(config).Resource(version.WithResource(resource.Name)).List(t.Context(), metav1.ListOptions{})
			check(t, err)
			for _, o := range list.Items {
				ofRollout := o.GetLabels()["k8s-app"] == "kube-dns" && slices.Contains(words("pods endpoints endpointslices"), resource.Name)
				if ofRollout || resource.Name == "events" || resource.Name == "leases" {
					continue
				}
				for _, field := range words("status metadata|managedFields metadata|resourceVersion metadata|generation " +
					"metadata|annotations|deployment.kubernetes.io/revision metadata|annotations|deployment.kubernetes.io/revision-history") {
					unstructured.RemoveNestedField(o.Object, strings.Split(field, "|")...)
				}
				text, err := json.Marshal(o.Object)
				check(t, err)
				all[fmt.Sprint(resource.Name, " ", o.GetNamespace(), "/", o.GetName())] = string(text)
			}
		}
	}
	return all
}

func wantSameObjects(t *testing.T, before, after map[string]string) {
	t.Helper()
	names := maps.Clone(before)
	maps.Copy(names, after)
	for name := range names {
		if before[name] != after[name] {
			t.Errorf("%s was:\n%s\nand is:\n%s", name, before[name], after[name])
		}
	}
}

// plainKind makes a cluster with the images in its workers. The result reaches it as its owners would.
func plainKind(t *testing.T, p *stack, workers int, images ...string) *stack {
	t.Helper()
	owner := &stack{name: unique("e2e-team"), dir: p.dir, home: t.TempDir()}
	provider := cluster.NewProvider(cluster.ProviderWithDocker())
	t.Cleanup(func() { check(t, provider.Delete(owner.name, owner.kubeconfigPath())) })
	check(t, provider.Create(owner.name, cluster.CreateWithNodeImage(p.images(t).NodeImage), cluster.CreateWithKubeconfigPath(owner.kubeconfigPath()),
		cluster.CreateWithV1Alpha4Config(&v1alpha4.Cluster{
			Nodes:                append([]v1alpha4.Node{{Role: v1alpha4.ControlPlaneRole}}, slices.Repeat([]v1alpha4.Node{{Role: v1alpha4.WorkerRole}}, workers)...),
			Networking:           v1alpha4.Networking{ServiceSubnet: "10.200.0.0/20"},
			KubeadmConfigPatches: []string{"kind: KubeletConfiguration\nfailCgroupV1: false\n"},
		})))
	for _, node := range words("-worker -worker2")[:workers] {
		owner.sh(t, "docker save "+strings.Join(images, " ")+" | docker exec -i "+owner.name+node+" ctr -n k8s.io images import -")
	}
	p.writeFile(t, "user.kubeconfig", readFile(t, owner.kubeconfigPath()))
	eventually(t, "the cluster's own pods", func() error {
		pods := owner.pods(t, "")
		for _, pod := range pods {
			if len(pod.Status.ContainerStatuses) == 0 || !pod.Status.ContainerStatuses[0].Ready {
				return fmt.Errorf("pod %s is not ready", pod.Name)
			}
		}
		if len(pods) < 9+2*workers {
			return fmt.Errorf("there are only %d", len(pods))
		}
		// Ready pods do not show that their node is Ready and has lost its taint.
		nodes, err := owner.kube(t).CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		check(t, err)
		for _, node := range nodes.Items {
			ready := func(c corev1.NodeCondition) bool {
				return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
			}
			tainted := func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeNotReady }
			if !slices.ContainsFunc(node.Status.Conditions, ready) || slices.ContainsFunc(node.Spec.Taints, tainted) {
				return fmt.Errorf("node %s is not ready", node.Name)
			}
		}
		return nil
	})
	return owner
}

// The slow tests have all the rest of what an existing cluster needs.
func TestUpWithAContext(t *testing.T) {
	t.Parallel()
	s := newStack(t, "context")
	// Suspended, because the cluster has no image for it.
	s.writeFile(t, "devstack.yaml", `{apiVersion: devstack/v1, workloads: {job: {inline: "{apiVersion: batch/v1, kind: Job, metadata: {name: job},
  spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: job, image: job}]}}}}"}}}`)
	owner := plainKind(t, s, 0)
	t.Cleanup(func() { s.ok(t, "down") })
	up, before := "up --context kind-"+owner.name, owner.everything(t)

	s.exits(t, 2, words(up), "Add --yes")
	wantSameObjects(t, before, owner.everything(t))

	s.ok(t, words(up+" --yes")...)
	s.wantPlan(t, nil)
	if last, wanted := s.ok(t, "image", "ls"), s.ok(t, words("image ls --profile devstack.yaml")...); wanted != last {
		t.Errorf("the stack has the images\n%s\nand its profile is said to need\n%s", last, wanted)
	}
	s.ok(t, "dns", "add", "web", "A", "192.0.2.1")
	owner.wantAddressesInPod(t, owner.controlPlane(), map[string]string{"web.devstack.test": "192.0.2.1"})
	s.ok(t, "reset")
	s.exits(t, 1, words("dns lookup web.devstack.test"), "NXDOMAIN")

	s.ok(t, "down")
	s.wantNothingLeft(t)
	wantSameObjects(t, before, owner.everything(t))
}
