//go:build e2e

package e2e

import (
	"strings"
	"testing"
)

// pauseKindnet freezes kindnetd in every node until resume is called, so that it repairs nothing.
func (s *stack) pauseKindnet(t *testing.T) (resume func()) {
	signal := func(name string) {
		for _, node := range s.containers(t) {
			docker(t, "exec", node, "bash", "-ec", `kill -$0 "$(crictl inspect -o go-template --template '{{.info.pid}}' "$(crictl ps -q --name kindnet-cni)")"`, name)
		}
	}
	signal("STOP")
	return func() { signal("CONT") }
}

func (s *stack) testRoutesBetweenNodes(t *testing.T) {
	defer s.pauseKindnet(t)()
	worker := s.name + "-worker"
	dropRoutes := func(node string) {
		docker(t, "exec", node, "ip", "route", "flush", "root", "10.244.0.0/16", "dev", "eth0")
	}
	dropRoutes(s.controlPlane())
	dropRoutes(worker)
	// DNS fails too if CoreDNS is on the worker.
	s.exits(t, 1, words("check"), "check cluster failed", "has no route to the pods of node")
	docker(t, "exec", worker, "rm", "/etc/cni/net.d/10-kindnet.conflist")
	s.ok(t, "up")
	s.wantAddressesInPod(t, worker, map[string]string{"theirs.devstack.test": "192.0.2.7"})

	// With its routes in place, a node may still be cut off.
	s.wantCheckToFindACutOffNode(t, worker)

	// Or it may reach pods and no Service, as before its kube-proxy has started.
	rule := words("OUTPUT -t raw -d 10.100.0.10 -j DROP")
	docker(t, append(words("exec", worker, "iptables", "-I"), rule...)...)
	s.exits(t, 1, words("check"), "check cluster failed: node "+worker+" cannot reach the Service at 10.100.0.10:53")
	docker(t, append(words("exec", worker, "iptables", "-D"), rule...)...)
}

// wantCheckToFindACutOffNode is for a stack of two nodes, and cuts the one without CoreDNS off from the other's pods.
func (s *stack) wantCheckToFindACutOffNode(t *testing.T, worker string) {
	t.Helper()
	farFromDNS := worker
	if s.pods(t, coreDNSPods)[0].Spec.NodeName == worker {
		farFromDNS = s.controlPlane()
	}
	rule := words("OUTPUT -d 10.244.0.0/16 -p tcp --dport 53 -j REJECT")
	docker(t, append(words("exec", farFromDNS, "iptables", "-I"), rule...)...)
	s.exits(t, 1, words("check"), "check cluster failed: node "+farFromDNS+" cannot reach pod coredns")
	docker(t, append(words("exec", farFromDNS, "iptables", "-D"), rule...)...)
}

func (s *stack) testHostWithoutUDP(t *testing.T) {
	const remedy = "--port-forwarder grpc"
	iptables := func(action, rule string) { docker(t, words("exec "+s.controlPlane()+" iptables "+action+" "+rule)...) }
	const fromHost = "PREROUTING -t raw -i eth0 -p udp --dport 30000:32767 -j DROP"
	iptables("-I", fromHost)
	if said := s.exits(t, 0, words("up --timeout 2m"), remedy).stderr; strings.Count(said, remedy) != 1 {
		t.Errorf("it warned more than once:\n%s", said)
	}
	if said := s.exits(t, 0, words("check")).stderr; strings.Contains(said, remedy) {
		t.Errorf("it warned again:\n%s", said)
	}
	wantPhrases(t, s.ok(t, "status"), "(TCP only)")
	s.ok(t, "dns", "add", "over-tcp", "A", "192.0.2.8")
	wantPhrases(t, s.ok(t, "dns", "lookup", "over-tcp.devstack.test"), "192.0.2.8")

	// UDP that fails within the cluster is no matter for a warning.
	const fromNode = "OUTPUT -t raw -p udp --dport 30000:32767 -j DROP"
	iptables("-I", fromNode)
	s.wantFailedChecks(t, "nor is there one within the node", "dns")
	iptables("-D", fromNode)
	iptables("-D", fromHost)
	s.ok(t, "check")
	wantPhrases(t, s.ok(t, "status"), "(UDP and TCP)")
}
