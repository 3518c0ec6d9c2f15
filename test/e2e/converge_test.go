//go:build e2e

package e2e

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (s *stack) testRefusals(t *testing.T) {
	_, err := s.kube(t).CoreV1().Services("default").Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "squatter"},
		Spec:       corev1.ServiceSpec{ClusterIP: "10.96.0.12", Ports: []corev1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{})
	check(t, err)
	record := filepath.Join(filepath.Dir(s.env(t)["KUBECONFIG"]), "stack.json")
	before, etcd := readFile(t, record), s.processes(t, etcdPods)

	s.exits(t, 2, words("up --set etcd.clusterIP=10.96.0.12"), "taken by Service default/squatter")
	s.exits(t, 2, words("up --set etcd.clusterIP=10.96.0.10"), "kube-dns", "10.96.0.2 to 10.96.255.254")
	s.exits(t, 2, words("up --set etcd.clusterIP=10.100.200.84"), "outside the cluster's Service range 10.96.0.0/16", "--recreate")
	s.exits(t, 2, words("up --set cluster.workers=1"), "cluster.workers is 0", "--recreate")
	s.exits(t, 2, words("up --set kcp.hostPort=6443"), "kcp.hostPort", "--recreate")
	s.exits(t, 2, words("up --set etcd.replicas=3"), "one replica on an emptyDir")
	s.exits(t, 2, words("reset kcp"), "no component")

	absent := startRegistry(t) + "/absent:v1"
	s.exits(t, 1, words("up --profile kcp --set kcp.image="+absent), "cannot get image "+absent)
	s.exits(t, 1, words("up --recreate --set cluster.image="+absent), "cannot get image "+absent)
	s.exits(t, 1, words("up --recreate --profile kcp --set kcp.image="+absent), "cannot get image "+absent)

	elsewhere := *s
	elsewhere.home = t.TempDir()
	elsewhere.exits(t, 2, words("up"), "DEVSTACK_HOME")
	elsewhere.ok(t, "down", "--all")

	if readFile(t, record) != before || !slices.Equal(etcd, s.processes(t, etcdPods)) {
		t.Error("a refused command changed the record or restarted etcd")
	}
	s.wantState(t, "ready")
}

func (s *stack) testProfileFile(t *testing.T) {
	s.ok(t, "etcd", "put", "/survives", "a new address")
	file := s.writeFile(t, "team.yaml", "apiVersion: devstack/v1\nextends: [default]\n"+
		"etcd: {clusterIP: 10.96.0.53}\ndns: {zones: [one.test, Two.Example.]}\n")
	s.ok(t, "up", "--profile", "team.yaml")
	env := s.env(t)
	if got := s.etcdctlInPod(t, s.controlPlane(), "get", "--print-value-only", "/survives"); env["ETCD_CLUSTER_IP"] != "10.96.0.53" || got != "a new address" {
		t.Errorf("at %s the key is %q", env["ETCD_CLUSTER_IP"], got)
	}
	s.ok(t, "dns", "add", "short", "A", "192.0.2.1")
	s.ok(t, "dns", "add", "web.two.example", "A", "192.0.2.2")
	wantAddresses(t, env["DNS_SERVER"], "short.one.test", "192.0.2.1")
	wantAddresses(t, env["DNS_SERVER"], "web.two.example", "192.0.2.2")

	// Only up reads the file, and it finds it from any folder.
	s.writeFile(t, "team.yaml", "not: [valid")
	s.ok(t, "check")
	s.writeFile(t, "team.yaml", "apiVersion: devstack/v1\netcd: {gateway: true}\n")
	elsewhere := *s
	elsewhere.dir = t.TempDir()
	elsewhere.exits(t, 0, words("up"), "etcd's pod is replaced")
	if !s.gatewayWrites(t) {
		t.Error("the JSON gateway was asked for and is off")
	}

	check(t, os.Remove(file))
	s.exits(t, 0, words("up"), "is gone")
	s.exits(t, 2, words("up --profile default"), "team.yaml", "--name", "--yes")
	s.ok(t, "up", "--profile", "default", "--yes")
}

func (s *stack) testWithoutEtcd(t *testing.T) {
	before := s.env(t)
	s.ok(t, "up", "--set", "etcd.enabled=false")
	if pods, endpoint := s.pods(t, etcdPods), s.env(t)["ETCD_ENDPOINT"]; len(pods) > 0 || endpoint != "" {
		t.Errorf("etcd is off, with %d pods at %q", len(pods), endpoint)
	}
	wantAddresses(t, before["DNS_SERVER"], "kubernetes.default.svc.cluster.local", "10.96.0.1")
	s.exits(t, 2, words("etcd get /key"), "no component")
	s.exits(t, 2, words("dns add web A 192.0.2.1"), "serves no zone")

	s.ok(t, "up", "--profile", "default")
	if after := s.env(t); !maps.Equal(before, after) {
		t.Errorf("the variables were %v, and are %v", before, after)
	}
}

// The image is one that the engine must pull, named by its digest.
func (s *stack) testKCPInPlace(t *testing.T) {
	image := publish(t, s.images(t).KCPImage, startRegistry(t))
	untouched := func() []string {
		return slices.Concat(s.containers(t), s.processes(t, etcdPods), s.processes(t, coreDNSPods))
	}
	before := untouched()

	// For pods alone, CoreDNS needs no new name and so no new pods.
	s.exits(t, 0, words("up --profile kcp --set kcp.reachFrom=cluster --set kcp.image="+image), "Pull "+image, "Load "+image)
	kubeconfig := s.env(t)["KCP_KUBECONFIG"]
	const inCluster = "https://kcp.devstack.svc.cluster.local:6443"
	wantPhrases(t, s.ok(t, "status"), "publishes "+inCluster+", for pods")
	added := s.kcpAs(t, "", "root").makeWorkspace(t, "added", "universal")
	wantPhrases(t, added.text(t, "spec", "URL"), inCluster+"/clusters/root:added")

	// A plain up keeps what the stack was last given, and needs nothing of the engine's that the node has.
	docker(t, "rmi", image)
	s.ok(t, "up")
	wantWorkspaces(t, readFile(t, kubeconfig), "added")
	if docker(t, "images", "--quiet", image) != "" {
		t.Error("up pulled an image that the node has")
	}

	s.ok(t, "up", "--profile", "default")
	if _, err := os.Stat(kubeconfig); !errors.Is(err, fs.ErrNotExist) || s.env(t)["KCP_KUBECONFIG"] != "" {
		t.Errorf("kcp's kubeconfig is still there: %v", err)
	}
	core, ofKCP := s.kube(t).CoreV1(), metav1.ListOptions{LabelSelector: kcpPods}
	services, err := core.Services("").List(t.Context(), ofKCP)
	check(t, err)
	secrets, err := core.Secrets("").List(t.Context(), ofKCP)
	check(t, err)
	if left := len(services.Items) + len(secrets.Items) + len(s.pods(t, kcpPods)); left > 0 {
		t.Errorf("%d of kcp's objects are left", left)
	}
	if after := untouched(); !slices.Equal(before, after) {
		t.Errorf("adding and removing kcp restarted something:\n%q\n%q", before, after)
	}
}
