// Package podnetwork sets kind's pod network up without kindnetd's delay, and checks that it crosses nodes.
//
// kindnetd writes a node's CNI configuration and its routes to the other nodes 10 s after it starts, in a new cluster
// and again after each stop. It keeps what it finds equal to its own, and remains in charge of both.
package podnetwork

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"devstack/internal/await"
	"devstack/internal/kind/nodes"
	"devstack/internal/kube"
)

// The shell fills in the MTU. containerd reloads after a rename within the folder, and not when a file is moved into it.
// A Node that was deleted comes back with another range, which its file then lacks.
const configureScript = `file=/etc/cni/net.d/10-kindnet.conflist
if ! grep -qsF %s $file; then
  mkdir -p /etc/cni/net.d
  cat >$file.devstack <<EOF
{"cniVersion": "0.3.1", "name": "kindnet", "plugins": [
  {"type": "ptp", "ipMasq": false, "mtu": $(</sys/class/net/eth0/mtu),
   "ipam": {"type": "host-local", "dataDir": "/run/cni-ipam-state", "ranges": [%s], "routes": [%s]}},
  {"type": "portmap", "capabilities": {"portMappings": true}}]}
EOF
  mv $file.devstack $file
fi
`

// Network is that of one cluster.
type Network struct {
	Driver nodes.Driver
	Kube   *kube.Client
	// Nodes have booted.
	Nodes []nodes.Node
}

// SetUp gives each node its CNI configuration as soon as it has a pod range, and then all of them their routes. It does
// nothing in a cluster with another network than kind's.
func (n Network) SetUp(ctx context.Context) error {
	if daemons, err := n.kindnet(ctx); daemons == nil {
		return err
	}
	err := await.Each(ctx, n.Nodes, func(ctx context.Context, node nodes.Node) error {
		var ranges []netip.Prefix
		err := kube.Until(ctx, func() (err error) {
			ranges, err = n.podRanges(ctx, node)
			return err
		}, kube.Named(n.Kube.CoreV1().Nodes(), node.Name))
		if err == nil {
			_, err = n.Driver.Run(ctx, node, configure(ranges))
		}
		return err
	})
	if err != nil || len(n.Nodes) == 1 {
		return err
	}
	routes, err := n.routes(ctx)
	if err != nil {
		return err
	}
	return await.Each(ctx, n.Nodes, func(ctx context.Context, node nodes.Node) error {
		var script []string
		for _, r := range routes.from(node) {
			script = append(script, fmt.Sprintf("ip route replace %s via %s", r.pods, r.via))
		}
		_, err := n.Driver.Run(ctx, node, strings.Join(script, "\n"))
		return err
	})
}

func configure(podRanges []netip.Prefix) string {
	var ranges, routes []string
	for _, pods := range podRanges {
		everything := "0.0.0.0/0"
		if pods.Addr().Is6() {
			everything = "::/0"
		}
		ranges, routes = append(ranges, fmt.Sprintf(`[{"subnet": "%s"}]`, pods)), append(routes, fmt.Sprintf(`{"dst": "%s"}`, everything))
	}
	return fmt.Sprintf(configureScript, podRanges[0], strings.Join(ranges, ", "), strings.Join(routes, ", "))
}

// kindnet returns nil if the cluster has another network, or has kind's switched off.
func (n Network) kindnet(ctx context.Context) (*appsv1.DaemonSet, error) {
	daemons, err := n.Kube.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, "kindnet", metav1.GetOptions{})
	if err != nil {
		return nil, kube.IgnoreNotFound(err)
	}
	for label := range daemons.Spec.Template.Spec.NodeSelector {
		if label != corev1.LabelOSStable {
			return nil, nil
		}
	}
	return daemons, nil
}

func (n Network) podRanges(ctx context.Context, node nodes.Node) (ranges []netip.Prefix, err error) {
	live, err := n.Kube.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	for _, text := range live.Spec.PodCIDRs {
		pods, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, err
		}
		ranges = append(ranges, pods)
	}
	if len(ranges) == 0 {
		return nil, fmt.Errorf("node %s has no range for its pods", node.Name)
	}
	return ranges, nil
}

// route leads to the pods of one node.
type route struct {
	node string
	pods netip.Prefix
	via  netip.Addr
}

type routes []route

func (all routes) from(node nodes.Node) routes {
	return slices.DeleteFunc(slices.Clone(all), func(r route) bool { return r.node == node.Name })
}

// routes takes the nodes' addresses from the engine, because after a stop Kubernetes still has the old ones.
func (n Network) routes(ctx context.Context) (all routes, err error) {
	for _, node := range n.Nodes {
		ranges, err := n.podRanges(ctx, node)
		if err != nil {
			return nil, err
		}
		for _, pods := range ranges {
			for _, address := range node.Addresses {
				if address.Is6() == pods.Addr().Is6() {
					all = append(all, route{node.Name, pods, address})
				}
			}
		}
	}
	return all, nil
}
