//go:build e2e && slow

package e2e

import (
	"strings"
	"testing"
)

func TestIPv6(t *testing.T) {
	t.Parallel()
	s, step := newStack(t, "ipv6"), steps{t}
	const peers = `workloads.peers.headless={image: "${DEVSTACK_TEST_TOOLS_IMAGE:-debian:12-slim}", command: [sleep, "3600"]}`
	works := func(t *testing.T, clusterIP, loopback string) {
		t.Helper()
		env := s.env(t)
		if env["ETCD_CLUSTER_IP"] != clusterIP || !strings.HasPrefix(env["DNS_SERVER"], loopback) {
			t.Errorf("the variables are %v", env)
		}
		s.etcdctlInPod(t, s.controlPlane(), "put", "/skydns/test/devstack/theirs", `{"host": "192.0.2.7"}`)
		wantAddresses(t, env["DNS_SERVER"], "theirs.devstack.test", "192.0.2.7")
	}

	step.do("dual stack", func(t *testing.T) {
		s.ok(t, "up", "--set", "cluster.kind.networking.ipFamily=dual", "--set", peers)
		works(t, "10.96.0.11", "127.0.0.1:")
	})
	step.do("etcd moves to the other family in place", func(t *testing.T) {
		s.ok(t, "up", "--set", "etcd.clusterIP=fd00:10:96::53")
		s.ok(t, "dns", "lookup", "theirs")
		works(t, "fd00:10:96::53", "127.0.0.1:")
	})
	step.do("IPv6 alone", func(t *testing.T) {
		s.ok(t, "up", "--recreate", "--profile", "default", "--set", "cluster.serviceSubnet=fd00:5::/112", "--set", peers)
		works(t, "fd00:5::b", "[::1]:")
	})
}
