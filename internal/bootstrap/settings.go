package bootstrap

// Where kubeadm finds the patches for the control plane's pods.
const podPatches = "/devstack/patches"

// Patches are for kubeadm's configuration. kind converts a patch without an apiVersion for any Kubernetes, and ignores
// one that names another version than the node's. docs/performance.md says what each setting is for.
func Patches() []string {
	return []string{`kind: ClusterConfiguration
etcd:
  local:
    extraArgs: {unsafe-no-fsync: "true", heartbeat-interval: "10", election-timeout: "100"}
controllerManager:
  extraArgs: {leader-elect: "false", kube-api-qps: "500", kube-api-burst: "1000"}
scheduler:
  extraArgs: {leader-elect: "false"}
`, `apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
featureGates: {PublicKeysECDSA: true}
`, `apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
encryptionAlgorithm: ECDSA-P256
`, `kind: InitConfiguration
patches: {directory: ` + podPatches + `}
`, `kind: KubeletConfiguration
rotateCertificates: false
`, `kind: KubeProxyConfiguration
iptables: {minSyncPeriod: 10ms}
nftables: {minSyncPeriod: 10ms}
`}
}

// InMemory is a patch that puts the control plane's store into the node's /tmp, which kind makes a tmpfs.
const InMemory = "kind: ClusterConfiguration\netcd:\n  local:\n    dataDir: /tmp/etcd\n"

// The API server is half of a node's memory, and half of that is garbage that Go has yet to collect.
const apiServerPatch = `spec:
  containers:
    - name: kube-apiserver
      env: [{name: GOGC, value: "50"}]
`
