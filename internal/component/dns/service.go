package dns

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"devstack/internal/builtin"
	"devstack/internal/kube"
)

// checkPodsService is needed because the checks reach CoreDNS by other ways.
func (d *DNS) checkPodsService(ctx context.Context) error {
	if _, err := d.kube.CoreV1().Services(metav1.NamespaceSystem).Get(ctx, builtin.CoreDNSService, metav1.GetOptions{}); err != nil {
		return fmt.Errorf("pods cannot reach CoreDNS without the Service kube-system/%s: %w", builtin.CoreDNSService, err)
	}
	return nil
}

// repairPodsService makes it again if it has been deleted.
func (d *DNS) repairPodsService(ctx context.Context) error {
	if err := d.checkPodsService(ctx); !apierrors.IsNotFound(err) {
		return err
	}
	port := func(name string, protocol corev1.Protocol, number int32) *coreac.ServicePortApplyConfiguration {
		return coreac.ServicePort().WithName(name).WithProtocol(protocol).WithPort(number)
	}
	service := coreac.Service(builtin.CoreDNSService, metav1.NamespaceSystem).WithLabels(builtin.CoreDNSPods()).
		WithSpec(coreac.ServiceSpec().WithClusterIP(d.clusterIP.String()).WithSelector(builtin.CoreDNSPods()).
			WithPorts(port("dns", corev1.ProtocolUDP, podPort), port("dns-tcp", corev1.ProtocolTCP, podPort), port("metrics", corev1.ProtocolTCP, 9153)))
	if _, err := d.kube.CoreV1().Services(metav1.NamespaceSystem).Apply(ctx, service, metav1.ApplyOptions{FieldManager: kube.FieldManager}); err != nil {
		return fmt.Errorf("making the Service kube-system/%s again: %w", builtin.CoreDNSService, err)
	}
	return nil
}
