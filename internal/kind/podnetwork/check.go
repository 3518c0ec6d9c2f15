package podnetwork

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"devstack/internal/await"
	"devstack/internal/kind/nodes"
)

// Server is a pod that listens on a TCP port.
type Server struct {
	Pod  corev1.Pod
	Port int
}

// Check wants kindnetd running, since a Ready node does not prove that once SetUp has been at work. With several nodes,
// each must have its routes to all others, and must reach the servers that run on another. Each must
// also reach the servers' Service, if that is valid, since every node has a kube-proxy of its own.
func (n Network) Check(ctx context.Context, servers []Server, service netip.AddrPort) error {
	daemons, err := n.kindnet(ctx)
	if err != nil {
		return err
	}
	if daemons != nil && int(daemons.Status.NumberReady) < min(len(n.Nodes), max(1, int(daemons.Status.DesiredNumberScheduled))) {
		return fmt.Errorf("DaemonSet kube-system/kindnet, the pod network, is ready on %d of %d nodes", daemons.Status.NumberReady, len(n.Nodes))
	}
	if len(n.Nodes) < 2 {
		return nil
	}
	var all routes
	if daemons != nil {
		if all, err = n.routes(ctx); err != nil {
			return err
		}
	}
	return await.Each(ctx, n.Nodes, func(ctx context.Context, node nodes.Node) error {
		script := []string{"true"}
		for _, r := range all.from(node) {
			script = append(script, fmt.Sprintf(`[[ $(ip route get %s 2>&1) == *" via %s "* ]] || echo "has no route to the pods of node %s"`, r.pods.Addr().Next(), r.via, r.node))
		}
		connect := func(to netip.Addr, port int, what string) {
			script = append(script, fmt.Sprintf(`timeout %s bash -c '</dev/tcp/%s/%d' 2>/dev/null || echo "cannot reach %s"`, nodes.ConnectSeconds(ctx), to, port, what))
		}
		for _, server := range servers {
			if address, err := netip.ParseAddr(server.Pod.Status.PodIP); err == nil && server.Pod.Spec.NodeName != node.Name {
				connect(address, server.Port, "pod "+server.Pod.Name+" on node "+server.Pod.Spec.NodeName)
			}
		}
		if service.IsValid() {
			connect(service.Addr(), int(service.Port()), "the Service at "+service.String())
		}
		faults, err := n.Driver.Run(ctx, node, strings.Join(script, "\n"))
		if faults != "" {
			return errors.New("node " + node.Name + " " + strings.ReplaceAll(faults, "\n", ", and "))
		}
		return err
	})
}
