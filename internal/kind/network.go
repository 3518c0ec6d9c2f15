package kind

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"devstack/internal/await"
	"devstack/internal/builtin"
	"devstack/internal/cluster"
	"devstack/internal/kind/nodes"
	"devstack/internal/kind/podnetwork"
	"devstack/internal/kube"
	"devstack/internal/profile"
	"devstack/internal/record"
)

// startPodNetwork works in the background until Close. It only saves time: kindnetd does the same later, and the
// cluster's check says whether either has.
func (c *kindCluster) startPodNetwork(ctx context.Context) {
	if len(c.found.Nodes) == 1 && !c.rec.BaselinePending {
		return // its CNI file lasts, and it needs no routes
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx)) // the caller's may end as soon as the cluster is made
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := (podnetwork.Network{Driver: c.p.driver, Kube: c.client, Nodes: c.found.Nodes}).SetUp(ctx); err != nil {
			c.p.report.Debugf("leaving the pod network to kindnetd: %v", err)
		} else {
			c.p.report.Debugf("the pod network need not wait for kindnetd")
		}
	}()
	c.stopBackground = func() { cancel(); <-done }
}

// rejectEarlyConnections is for nodes that have just booted, whose pods may start before their kube-proxy. It only saves time.
func (p Provider) rejectEarlyConnections(ctx context.Context, have record.Cluster, requests []cluster.PortRequest) {
	targets := []nodes.Target{{Range: have.ServiceSubnet.APIServerAddress().String(), Port: 443}}
	for _, request := range requests {
		if request.ClusterIP.IsValid() {
			targets = append(targets, nodes.Target{Range: request.ClusterIP.Addr().String(), Port: int(request.ClusterIP.Port())})
		}
	}
	err := await.Each(ctx, nodes.NodeNames(p.files.Name, have.Workers), func(ctx context.Context, node string) error {
		return p.driver.RejectUnroutable(ctx, node, targets)
	})
	if err != nil {
		p.report.Debugf("%v", err)
	}
}

// RejectUnroutable lets CoreDNS, and any other client, find a new etcd pod at once. A connection that is opened just as
// the old one goes would hang for the 20 s that gRPC waits.
func (c *kindCluster) RejectUnroutable(ctx context.Context) error {
	fixed := slices.DeleteFunc(slices.Clone(c.requests), func(r cluster.PortRequest) bool { return !r.ClusterIP.IsValid() })
	// Another CNI may give a node's range to the pods of other nodes.
	if len(fixed) == 0 || c.rec.Cluster.CNI != "" {
		return nil
	}
	node, err := c.client.CoreV1().Nodes().Get(ctx, c.NodeNames()[0], metav1.GetOptions{})
	if err != nil {
		return err
	}
	var targets []nodes.Target
	for _, request := range fixed {
		for _, pods := range node.Spec.PodCIDRs {
			targets = append(targets, nodes.Target{Range: pods, Port: int(request.ClusterIP.Port())})
		}
	}
	return c.p.driver.RejectUnroutable(ctx, node.Name, targets)
}

// CheckPodNetwork uses CoreDNS's pods and Service, which every other pod must reach. If they are missing, DNS's check says so.
func (c *kindCluster) CheckPodNetwork(ctx context.Context) error {
	network := podnetwork.Network{Driver: c.p.driver, Kube: c.client, Nodes: c.found.Running()}
	if c.rec.Cluster.Workers == 0 {
		return network.Check(ctx, nil, netip.AddrPort{})
	}
	pods, err := c.client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(builtin.CoreDNSPods())})
	if err != nil {
		return err
	}
	var servers []podnetwork.Server
	for _, pod := range pods.Items {
		if kube.PodReady(pod) {
			servers = append(servers, podnetwork.Server{Pod: pod, Port: 53})
		}
	}
	var address netip.Addr
	if len(servers) > 0 {
		service, err := c.client.CoreV1().Services(metav1.NamespaceSystem).Get(ctx, builtin.CoreDNSService, metav1.GetOptions{})
		if err == nil {
			address, _ = netip.ParseAddr(service.Spec.ClusterIP) // a headless one has no address to try
		} else if kube.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return network.Check(ctx, servers, netip.AddrPortFrom(address, 53))
}

func (c *kindCluster) Ports() map[string][]cluster.Port {
	all, have := map[string][]cluster.Port{}, c.rec.Cluster.Ports
	maps.Copy(all, c.rec.Exposed)
	for _, slot := range fixedSlots(&have, profile.Profile{}) {
		all[cluster.PortName(slot.component)] = []cluster.Port{*slot.port}
	}
	return all
}

func (c *kindCluster) Unanswered(ctx context.Context, ports []cluster.Port) ([]cluster.Port, error) {
	var numbers []int
	for _, port := range ports {
		numbers = append(numbers, port.Node)
	}
	silent, err := c.p.driver.Unreachable(ctx, c.p.files.Name, numbers)
	return slices.DeleteFunc(slices.Clone(ports), func(port cluster.Port) bool { return !slices.Contains(silent, port.Node) }), err
}

func (c *kindCluster) AnswersUDP(ctx context.Context, port cluster.Port, datagram []byte) (bool, error) {
	return c.p.driver.AnswersUDP(ctx, c.p.files.Name, port.Node, port.IPv6, datagram)
}
