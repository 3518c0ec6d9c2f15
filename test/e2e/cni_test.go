//go:build e2e && slow

package e2e

import (
	"fmt"
	"os"
	"slices"
	"testing"
)

// It stands for a CNI that replaces kube-proxy.
const ownProxy = `apiVersion: v1
kind: ServiceAccount
metadata: {name: proxy}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: proxy}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-proxier"}
subjects: [{kind: ServiceAccount, name: proxy, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: proxy}
spec:
  selector: {matchLabels: {app: proxy}}
  template:
    metadata: {labels: {app: proxy}}
    spec:
      hostNetwork: true
      serviceAccountName: proxy
      tolerations: [{operator: Exists}]
      containers:
        - name: proxy
          image: %s
          command: [/usr/local/bin/kube-proxy, --cluster-cidr=10.244.0.0/16, --conntrack-max-per-core=0, --oom-score-adj=0,
            --conntrack-tcp-timeout-established=0, --conntrack-tcp-timeout-close-wait=0]
          env: [{name: KUBERNETES_SERVICE_HOST, value: %s}, {name: KUBERNETES_SERVICE_PORT, value: "6443"}]
          securityContext: {privileged: true}
`

func TestFlannel(t *testing.T) {
	t.Parallel()
	s := newStack(t, "flannel")
	check(t, os.CopyFS(s.dir, os.DirFS("testdata/flannel")))
	worker := s.name + "-worker"
	resolvesEverywhere := func() {
		t.Helper()
		s.ok(t, "dns", "add", "shop", "A", "192.0.2.7")
		for _, node := range []string{s.controlPlane(), worker} {
			s.wantAddressesInPod(t, node, map[string]string{"shop.devstack.test": "192.0.2.7"})
		}
	}

	s.exits(t, 1, words("up --set", "workloads.network={manifests: null, inline: '{apiVersion: v1, kind: ConfigMap, metadata: {name: none}}'}"),
		"workload network is ready and has brought no pod network")
	s.ok(t, "up", "--profile", "devstack.yaml")
	s.wantObjects(t, false, "daemonsets kube-system/kindnet")
	resolvesEverywhere()

	flannel := s.processes(t, "app=flannel")
	s.create(t, "widgets default/stray", "{apiVersion: example.com/v1, kind: Widget}")
	for _, command := range []string{"reset", "reset --cluster", "up"} {
		if s.ok(t, words(command)...); !slices.Equal(s.processes(t, "app=flannel"), flannel) {
			t.Errorf("%s has restarted flannel", command)
		}
	}
	s.wantObjects(t, false, "widgets default/stray")

	s.ok(t, "stop")
	s.ok(t, "up")
	resolvesEverywhere()

	s.wantCheckToFindACutOffNode(t, worker)
	s.exits(t, 2, words("up --set cluster.cni=null --set cluster.kind.networking=null"), "cluster.cni is network", "--recreate")

	t.Run("without kube-proxy, with kcp in another domain and the API server on every address", func(t *testing.T) {
		s.writeFile(t, "proxy.yaml", fmt.Sprintf(ownProxy, s.pods(t, "k8s-app=kube-proxy")[0].Spec.Containers[0].Image, s.controlPlane()))
		s.writeFile(t, "more.yaml", `apiVersion: devstack/v1
cluster:
  kind:
    networking: {kubeProxyMode: none, apiServerAddress: 0.0.0.0}
    kubeadmConfigPatches: ["{kind: ClusterConfiguration, networking: {dnsDomain: corp.example}}"]
kcp: {enabled: true, reachFrom: cluster}
workloads:
  proxy: {namespace: kube-system, manifests: [./proxy.yaml]}
  network: {needs: [proxy]}
`)
		r := s.exits(t, 0, words("up --recreate --profile devstack.yaml --profile more.yaml"), "the API server listens on 0.0.0.0")
		wantPhrases(t, r.stdout, "https://kcp.devstack.svc.corp.example:6443")
		wantPhrases(t, docker(t, "port", s.controlPlane(), "6443"), "0.0.0.0:")
		s.wantObjects(t, false, "daemonsets kube-system/kube-proxy")
		resolvesEverywhere()
	})
}
