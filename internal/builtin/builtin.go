// Package builtin has what the built-in components share: their namespace, their reserved names, and the shape of their pods.
package builtin

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"

	"devstack/internal/cluster"
	"devstack/internal/kube"
	"devstack/internal/profile"
)

// Namespace holds the built-in components.
const Namespace = "devstack"

// CheckLabel marks what a check has created, so that the next check removes what a killed devstack left.
const CheckLabel = "devstack/check"

const (
	nameLabel         = "app.kubernetes.io/name"
	controlPlaneLabel = "node-role.kubernetes.io/control-plane"
	nonRootUser       = 65532
)

// The emptyDir in a StatefulSet's pod, and where its container has that.
const (
	DataVolume = "data"
	DataPath   = "/data"
)

// RequestTimeout is for one exchange with a server on this machine.
const RequestTimeout = 5 * time.Second

// CoreDNSService is kubeadm's Service in kube-system, at the address that every pod has for its resolver.
const CoreDNSService = "kube-dns"

// CoreDNSPods returns the labels of the cluster's DNS pods.
func CoreDNSPods() map[string]string { return map[string]string{"k8s-app": "kube-dns"} }

// NamespaceObjects has the namespace that the components' objects need first.
func NamespaceObjects() ([]kube.Object, error) { return kube.Build(coreac.Namespace(Namespace)) }

// UniqueName returns a name that no user's data has.
func UniqueName() string { return "devstack-check-" + strings.ToLower(rand.Text()[:10]) }

// Digest is short, and tells texts apart.
func Digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// Selector returns the labels of the pods that devstack runs under a name.
func Selector(name string) map[string]string {
	return map[string]string{nameLabel: name, kube.ManagedByLabel: kube.FieldManager}
}

// Pods names the StatefulSet that runs a component.
func Pods(name string) kube.ObjectSet {
	return kube.ObjectSet{Objects: []kube.Ref{{APIVersion: "apps/v1", Kind: "StatefulSet", Namespace: Namespace, Name: name}}, BuiltIn: true}
}

// PodUID is that of the one pod of a component's StatefulSet.
func PodUID(ctx context.Context, c *kube.Client, name string) (string, error) {
	pod, err := c.CoreV1().Pods(Namespace).Get(ctx, name+"-0", metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("reading %s's pod: %w", name, err)
	}
	return string(pod.UID), nil
}

// StatefulSet runs one container with an emptyDir at DataPath, so that deleting the pod wipes it. It is a StatefulSet
// because a Deployment starts the new pod beside the old one, and two stores would share a Service.
func StatefulSet(name string, c cluster.Cluster, container *coreac.ContainerApplyConfiguration) *appsac.StatefulSetApplyConfiguration {
	container.WithName(name).
		WithImagePullPolicy(corev1.PullIfNotPresent).
		WithVolumeMounts(coreac.VolumeMount().WithName(DataVolume).WithMountPath(DataPath)).
		WithSecurityContext(Unprivileged())
	pod := coreac.PodSpec().
		WithContainers(container).
		WithVolumes(coreac.Volume().WithName(DataVolume).WithEmptyDir(coreac.EmptyDirVolumeSource())).
		// There is nothing to save.
		WithTerminationGracePeriodSeconds(1).
		// The links of a Service named etcd would reach etcd as ETCD_* settings.
		WithEnableServiceLinks(false).
		WithAutomountServiceAccountToken(false)
	if !c.External() {
		// The host's ports lead to this node, and tests may drain or stop the others.
		pod.WithNodeSelector(map[string]string{controlPlaneLabel: ""}).
			WithTolerations(coreac.Toleration().WithKey(controlPlaneLabel).WithOperator(corev1.TolerationOpExists))
	}
	return appsac.StatefulSet(name, Namespace).WithLabels(Selector(name)).WithSpec(appsac.StatefulSetSpec().
		WithReplicas(1).
		WithServiceName(name).
		WithSelector(metaac.LabelSelector().WithMatchLabels(Selector(name))).
		WithTemplate(coreac.PodTemplateSpec().WithLabels(Selector(name)).WithSpec(pod)))
}

// Requirements turns a profile's resources into a container's. It leaves out what is empty, which the server would
// drop from the object and keep among devstack's fields.
func Requirements(r profile.Resources) *coreac.ResourceRequirementsApplyConfiguration {
	amounts := func(written map[string]string) *corev1.ResourceList {
		if len(written) == 0 {
			return nil
		}
		list := corev1.ResourceList{}
		for name, amount := range written {
			list[corev1.ResourceName(name)], _ = resource.ParseQuantity(amount) // the profile has reported a bad one
		}
		return &list
	}
	if len(r.Requests)+len(r.Limits) == 0 {
		return nil
	}
	return &coreac.ResourceRequirementsApplyConfiguration{Requests: amounts(r.Requests), Limits: amounts(r.Limits)}
}

// Unprivileged meets the restricted Pod Security Standard.
func Unprivileged() *coreac.SecurityContextApplyConfiguration {
	return coreac.SecurityContext().
		WithRunAsNonRoot(true).WithRunAsUser(nonRootUser).WithRunAsGroup(nonRootUser).
		WithAllowPrivilegeEscalation(false).
		WithCapabilities(coreac.Capabilities().WithDrop("ALL")).
		WithSeccompProfile(coreac.SeccompProfile().WithType(corev1.SeccompProfileTypeRuntimeDefault))
}

// Readyz probes every second, so that a start is noticed at once, and bears a busy machine for a while.
func Readyz(port int32, scheme corev1.URIScheme) *coreac.ProbeApplyConfiguration {
	return coreac.Probe().WithPeriodSeconds(1).WithTimeoutSeconds(3).WithFailureThreshold(10).
		WithHTTPGet(coreac.HTTPGetAction().WithPath("/readyz").WithPort(intstr.FromInt32(port)).WithScheme(scheme))
}

// ServiceSpec begins the spec of a Service that a host port leads to.
func ServiceSpec(p cluster.Port, pods map[string]string, ports ...*coreac.ServicePortApplyConfiguration) *coreac.ServiceSpecApplyConfiguration {
	spec := coreac.ServiceSpec().WithSelector(pods)
	if p.Forwarded {
		return spec.WithPorts(ports...)
	}
	for _, port := range ports {
		spec.WithPorts(port.WithNodePort(int32(p.Node)))
	}
	return spec.WithType(corev1.ServiceTypeNodePort)
}

// Service is one that a host port leads to.
func Service(p cluster.Port, name, namespace string, pods map[string]string, ports ...*coreac.ServicePortApplyConfiguration) *coreac.ServiceApplyConfiguration {
	return coreac.Service(name, namespace).WithLabels(Selector(name)).WithSpec(ServiceSpec(p, pods, ports...))
}

// ServicePort has the same number in the Service and in its pods.
func ServicePort(name string, protocol corev1.Protocol, number int32) *coreac.ServicePortApplyConfiguration {
	return coreac.ServicePort().WithName(name).WithProtocol(protocol).WithPort(number).WithTargetPort(intstr.FromInt32(number))
}
