package component

import (
	"context"
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"devstack/internal/kube"
	"devstack/internal/kubeconfig"
	"devstack/internal/profile"
)

// DefaultKCPImage is the published kcp that a stack gets unless told otherwise.
const DefaultKCPImage = "ghcr.io/kcp-dev/kcp:v0.32.3"

const (
	kcpPort       = 6443
	kcpHost       = KCPName + "." + Namespace + ".svc.cluster.local"
	kcpSecret     = "kcp-pki"
	pkiPath       = "/pki"
	rootWorkspace = "root"
)

// KCP is the stack's throwaway kcp, with its embedded etcd.
type KCP struct {
	Kube   *kube.Client
	Config profile.KCP
	Port   Port
	Keys   KCPKeys
	// Context names the entries of its kubeconfig.
	Context string
	// ImageFingerprint makes a rebuilt image replace the pod. Only Objects needs it.
	ImageFingerprint string
}

// Name returns the component's name.
func (KCP) Name() string { return KCPName }

// Workload returns what runs kcp.
func (KCP) Workload() kube.Workload { return throwawayWorkload(KCPName) }

// URL is kcp's address for the host.
func (k KCP) URL() string { return "https://" + k.Port.Address() }

// ClusterURL is kcp's address for pods.
func (KCP) ClusterURL() string { return fmt.Sprintf("https://%s:%d", kcpHost, kcpPort) }

// Kubeconfig returns an admin's kubeconfig for workspace root, for the host.
func (k KCP) Kubeconfig() ([]byte, error) { return k.kubeconfig("/clusters/" + rootWorkspace) }

func (k KCP) kubeconfig(path string) ([]byte, error) {
	return kubeconfig.New(k.Context, k.URL()+path, k.Keys.Authority.Cert, k.Keys.Admin)
}

// Objects returns kcp's Secret, Service and StatefulSet.
func (k KCP) Objects(context.Context) ([]kube.Object, error) {
	secret := coreac.Secret(kcpSecret, Namespace).WithLabels(Selector(KCPName)).WithData(map[string][]byte{
		"ca.crt":     []byte(k.Keys.Authority.Cert),
		"server.crt": []byte(k.Keys.Server.Cert),
		"server.key": []byte(k.Keys.Server.Key),
		"sa.key":     []byte(k.Keys.ServiceAccountKey),
	})
	service := nodePortService(KCPName, Namespace, Selector(KCPName), servicePort("https", corev1.ProtocolTCP, kcpPort, k.Port))
	container := coreac.Container().
		WithImage(k.Config.Image).
		WithArgs("start",
			"--root-directory="+dataPath,
			fmt.Sprintf("--secure-port=%d", kcpPort),
			"--tls-cert-file="+pkiPath+"/server.crt",
			"--tls-private-key-file="+pkiPath+"/server.key",
			"--client-ca-file="+pkiPath+"/ca.crt",
			"--root-ca-file="+pkiPath+"/ca.crt",
			"--service-account-private-key-file="+pkiPath+"/sa.key",
			// Without the admin battery, whose kubeconfig would die with the pod.
			"--batteries-included=workspace-types",
			"--shard-base-url="+k.ClusterURL(),
			"--shard-external-url="+k.URL()).
		// The embedded etcd has no flag for this.
		WithEnv(coreac.EnvVar().WithName("UNSAFE_E2E_HACK_DISABLE_ETCD_FSYNC").WithValue("true")).
		WithPorts(coreac.ContainerPort().WithName("https").WithContainerPort(kcpPort)).
		WithVolumeMounts(coreac.VolumeMount().WithName("pki").WithMountPath(pkiPath).WithReadOnly(true)).
		WithReadinessProbe(readyz(kcpPort, corev1.URISchemeHTTPS))

	set := throwaway(KCPName, container)
	set.Spec.Template.WithAnnotations(map[string]string{
		"devstack/image":       k.ImageFingerprint,
		"devstack/certificate": fmt.Sprintf("%.8x", sha256.Sum256([]byte(k.Keys.Server.Cert))),
	})
	set.Spec.Template.Spec.WithVolumes(coreac.Volume().WithName("pki").WithSecret(coreac.SecretVolumeSource().WithSecretName(kcpSecret)))
	return kube.Build(secret, service, set)
}

// Start waits for kcp's pod.
func (k KCP) Start(ctx context.Context) error { return k.Kube.Await(ctx, k.Workload()) }

// Wipe replaces kcp's pod, and with it all workspaces.
func (k KCP) Wipe(ctx context.Context) error { return k.Kube.Replace(ctx, k.Workload()) }
