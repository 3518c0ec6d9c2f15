//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const requestTimeout = 10 * time.Second

func restConfig(t *testing.T, kubeconfig string) *rest.Config {
	t.Helper()
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig))
	check(t, err)
	config.QPS, config.Timeout, config.WarningHandler = -1, time.Minute, rest.NoWarnings{}
	return config
}

func (s *stack) kube(t *testing.T) kubernetes.Interface {
	t.Helper()
	return kubernetes.NewForConfigOrDie(restConfig(t, readFile(t, s.kubeconfigPath())))
}

func (s *stack) kubeconfigPath() string { return filepath.Join(s.home, "stacks", s.name, "kubeconfig") }

func etcdClient(t *testing.T, endpoint string) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop()})
	check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func etcdPut(t *testing.T, endpoint, key, value string) {
	t.Helper()
	client := etcdClient(t, endpoint)
	ctx, cancel := context.WithTimeout(t.Context(), requestTimeout)
	defer cancel()
	_, err := client.Put(ctx, key, value)
	check(t, err)
}

// etcdKeys returns all that etcd holds.
func etcdKeys(t *testing.T, endpoint string) map[string]string {
	t.Helper()
	client := etcdClient(t, endpoint)
	ctx, cancel := context.WithTimeout(t.Context(), requestTimeout)
	defer cancel()
	response, err := client.Get(ctx, "", clientv3.WithPrefix())
	check(t, err)
	leases, err := client.Leases(ctx)
	check(t, err)
	if len(leases.Leases) > 0 {
		t.Errorf("etcd holds %d leases, and should hold none", len(leases.Leases))
	}
	keys := map[string]string{}
	for _, kv := range response.Kvs {
		keys[string(kv.Key)] = string(kv.Value)
	}
	return keys
}

// wantAddresses asks with Go's own resolver, over UDP and TCP, once each. No address means no such name.
func wantAddresses(t *testing.T, server, name string, want ...string) {
	t.Helper()
	for _, network := range []string{"udp", "tcp"} {
		dials := 0
		resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
			if dials++; dials > 1 {
				return nil, errors.New("the first query failed")
			}
			return new(net.Dialer).DialContext(ctx, network, server)
		}}
		addresses, err := resolver.LookupIP(t.Context(), "ip4", name+".")
		if failure, ok := errors.AsType[*net.DNSError](err); err != nil && (!ok || !failure.IsNotFound) {
			t.Fatalf("%s over %s: %v", name, network, err)
		}
		var got []string
		for _, address := range addresses {
			got = append(got, address.String())
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s over %s is %v, want %v", name, network, got, want)
		}
	}
}

// inPod runs a command in a new pod and returns its output and whether it succeeded.
func (s *stack) inPod(t *testing.T, node, image string, command ...string) (string, bool) {
	t.Helper()
	pods := s.kube(t).CoreV1().Pods("default")
	pod, err := pods.Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: unique("client")},
		Spec: corev1.PodSpec{
			NodeName:      node,
			RestartPolicy: corev1.RestartPolicyNever,
			Containers:    []corev1.Container{{Name: "client", Image: image, ImagePullPolicy: corev1.PullNever, Command: command}},
		},
	}, metav1.CreateOptions{})
	check(t, err)
	name := pod.Name
	eventually(t, "the client pod to end", func() error {
		if pod, err = pods.Get(t.Context(), name, metav1.GetOptions{}); err != nil {
			return err
		}
		if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			return fmt.Errorf("%+v", pod.Status)
		}
		return nil
	})
	log, err := pods.GetLogs(name, &corev1.PodLogOptions{}).DoRaw(t.Context())
	check(t, err)
	check(t, pods.Delete(t.Context(), name, *metav1.NewDeleteOptions(0)))
	return string(log), pod.Status.Phase == corev1.PodSucceeded
}

// wantAddressesInPod resolves names with the C library of a pod on the node. An empty address means none.
func (s *stack) wantAddressesInPod(t *testing.T, node string, want map[string]string) {
	t.Helper()
	command := []string{"sh", "-c", `for name; do set -- $(getent ahostsv4 "$name"); echo "$name=$1;"; done`, "sh"}
	for name := range want {
		command = append(command, name)
	}
	output, _ := s.inPod(t, node, loadTools(t, node), command...)
	for name, address := range want {
		wantPhrases(t, output, name+"="+address+";")
	}
}

// etcdctlInPod goes to etcd's ClusterIP.
func (s *stack) etcdctlInPod(t *testing.T, node string, args ...string) string {
	t.Helper()
	image := s.pods(t, etcdPods)[0].Spec.Containers[0].Image
	endpoint := "--endpoints=http://" + net.JoinHostPort(s.env(t)["ETCD_CLUSTER_IP"], "2379")
	output, succeeded := s.inPod(t, node, image, append([]string{"etcdctl", endpoint}, args...)...)
	if !succeeded {
		t.Fatalf("etcdctl %v: %s", args, output)
	}
	return strings.TrimSpace(output)
}

func (s *stack) pods(t *testing.T, selector string) []corev1.Pod {
	t.Helper()
	list, err := s.kube(t).CoreV1().Pods("").List(t.Context(), metav1.ListOptions{LabelSelector: selector})
	check(t, err)
	return list.Items
}

// processes identifies the pods and their containers, so that any restart shows.
func (s *stack) processes(t *testing.T, selector string) []string {
	t.Helper()
	var all []string
	for _, pod := range s.pods(t, selector) {
		all = append(all, fmt.Sprint(pod.Name, " ", pod.UID, " ", pod.Status.ContainerStatuses[0].ContainerID))
	}
	if len(all) == 0 {
		t.Fatalf("no pod has %s", selector)
	}
	return all
}

const (
	etcdPods    = "app.kubernetes.io/name=etcd"
	kcpPods     = "app.kubernetes.io/name=kcp"
	coreDNSPods = "k8s-app=kube-dns"
)

func workspaces(t *testing.T, kubeconfig string) dynamic.ResourceInterface {
	t.Helper()
	return dynamic.NewForConfigOrDie(restConfig(t, kubeconfig)).
		Resource(schema.GroupVersionResource{Group: "tenancy.kcp.io", Version: "v1alpha1", Resource: "workspaces"})
}

// makeWorkspace creates a workspace, and stores an object in it through the URL that kcp publishes for it.
func makeWorkspace(t *testing.T, kubeconfig, name string) {
	t.Helper()
	client := workspaces(t, kubeconfig)
	workspace := &unstructured.Unstructured{}
	workspace.SetAPIVersion("tenancy.kcp.io/v1alpha1")
	workspace.SetKind("Workspace")
	workspace.SetName(name)
	_, err := client.Create(t.Context(), workspace, metav1.CreateOptions{})
	check(t, err)
	eventually(t, "using workspace "+name, func() error {
		live, err := client.Get(t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if phase, _, _ := unstructured.NestedString(live.Object, "status", "phase"); phase != "Ready" {
			return fmt.Errorf("phase %q", phase)
		}
		inside := restConfig(t, kubeconfig)
		inside.Host, _, _ = unstructured.NestedString(live.Object, "spec", "URL")
		_, err = kubernetes.NewForConfigOrDie(inside).CoreV1().ConfigMaps("default").
			Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "mine"}}, metav1.CreateOptions{})
		return err
	})
}

func wantWorkspaces(t *testing.T, kubeconfig string, want ...string) {
	t.Helper()
	list, err := workspaces(t, kubeconfig).List(t.Context(), metav1.ListOptions{})
	check(t, err)
	var got []string
	for _, workspace := range list.Items {
		got = append(got, workspace.GetName())
	}
	if !slices.Equal(got, want) {
		t.Errorf("the workspaces are %v, want %v", got, want)
	}
}
