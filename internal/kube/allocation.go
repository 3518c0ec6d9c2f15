package kube

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// allocatedToNoService reports whether a Service was refused an address or a node port that no other Service has.
// The API server holds them for a creation that was interrupted, until that ends or its repair loop frees them.
func (c *Client) allocatedToNoService(ctx context.Context, o Object, failure error) bool {
	var wanted corev1.Service
	if o.GetKind() != "Service" || !strings.Contains(failure.Error(), "is already allocated") ||
		runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &wanted) != nil {
		return false
	}
	services, err := c.CoreV1().Services("").List(ctx, metav1.ListOptions{})
	return err == nil && !slices.ContainsFunc(services.Items, func(s corev1.Service) bool {
		if s.Namespace == wanted.Namespace && s.Name == wanted.Name {
			// A change to a Service's ports can collide with its own. Its address never changes.
			return !strings.Contains(failure.Error(), "IP is already allocated")
		}
		return shareAllocation(wanted.Spec, s.Spec)
	})
}

func shareAllocation(a, b corev1.ServiceSpec) bool {
	hasAddress := func(ip string) bool { return ip != corev1.ClusterIPNone && slices.Contains(b.ClusterIPs, ip) }
	hasPort := func(port int32) bool { return port != 0 && slices.Contains(nodePortsOf(b), port) }
	return hasAddress(a.ClusterIP) || slices.ContainsFunc(a.ClusterIPs, hasAddress) || slices.ContainsFunc(nodePortsOf(a), hasPort)
}

func nodePortsOf(spec corev1.ServiceSpec) []int32 {
	ports := []int32{spec.HealthCheckNodePort}
	for _, port := range spec.Ports {
		ports = append(ports, port.NodePort)
	}
	return ports
}
