//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/kind/pkg/cluster"
)

func TestAnotherToolsClusterIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := newStack(t, "foreign")
	provider := cluster.NewProvider(cluster.ProviderWithDocker())
	t.Cleanup(func() { check(t, provider.Delete(s.name, s.userKubeconfig)) })
	check(t, provider.Create(s.name, cluster.CreateWithNodeImage(s.images(t).NodeImage),
		cluster.CreateWithKubeconfigPath(s.userKubeconfig), cluster.CreateWithStopBeforeSettingUpKubernetes(true)))

	for _, verb := range []string{"start", "kill"} {
		docker(t, verb, s.controlPlane())
		describe := words("inspect --format", "{{.Id}} {{.State.Status}} {{.State.StartedAt}}", s.controlPlane())
		before := docker(t, describe...)
		s.exits(t, 2, words("up"), "devstack did not make it", "--name")
		s.exits(t, 2, words("up --recreate --yes"), "devstack did not make it")
		s.exits(t, 1, words("reset"), "there is no stack")
		s.exits(t, 1, words("stop"), "there is no stack")
		s.exits(t, 1, words("reset --cluster"), "there is no stack")
		if files := s.dump(t); len(files) != 3 {
			t.Errorf("the dump has %v", slices.Collect(maps.Keys(files)))
		}
		s.exits(t, 0, words("down"), "left alone")
		s.exits(t, 0, words("down --force --name "+s.name), "left alone")
		s.wantState(t, "absent")
		if slices.ContainsFunc(decode[[]status](t, s.ok(t, "list", "-o", "json")), func(other status) bool { return other.Name == s.name }) {
			t.Error("list shows it as a stack")
		}
		if after := docker(t, describe...); after != before {
			t.Errorf("the node was %q, and is %q", before, after)
		}
	}
}

func TestUnfinishedCreation(t *testing.T) {
	t.Parallel()
	s, step := newStack(t, "unfinished"), steps{t}

	step.do("Ctrl-C leaves nothing", func(t *testing.T) {
		up := s.command(t.Context(), "devstack", "up")
		check(t, up.Start())
		eventually(t, "a node", func() error {
			if len(s.containers(t)) == 0 {
				return errors.New("none yet")
			}
			return nil
		})
		check(t, up.Process.Signal(os.Interrupt))
		if err := up.Wait(); up.ProcessState.ExitCode() != 130 {
			t.Errorf("up ended with %v", err)
		}
		s.wantNothingLeft(t)
	})

	step.do("a node that dies shows its last words", func(t *testing.T) {
		image := unique("e2e-not-a-node")
		scriptImage(t, image, "echo no systemd here; exit 1")
		s.exits(t, 1, words("up --set cluster.image="+image), "did not finish creating", "no systemd here", "create.log")
		s.wantState(t, "partial")
		files := s.dump(t)
		wantPhrases(t, files["create.log"], "no systemd here")
		wantPhrases(t, files["summary.txt"], "Likely cause: devstack up failed at", "no systemd here")
		s.downLeavesNothing(t)
	})

	step.do("a range that the nodes are in is refused", func(t *testing.T) {
		subnet := strings.Fields(docker(t, "network", "inspect", "kind", "--format", "{{range .IPAM.Config}}{{.Subnet}} {{end}}"))
		overlap := "cluster.serviceSubnet=" + subnet[slices.IndexFunc(subnet, func(text string) bool { return !strings.Contains(text, ":") })]
		s.exits(t, 2, words("up --set", overlap), "the network of kind's nodes", "Fix: set cluster.serviceSubnet")
		wantPhrases(t, s.exits(t, 1, words("doctor --set", overlap)).stdout, "failure", "Fix: set cluster.serviceSubnet")
		wantPhrases(t, s.ok(t, "doctor"), words("engine permissions cgroups inotify memory disk ports subnets proxy")...)
		s.wantNothingLeft(t)
	})

	step.do("an image that cannot be had leaves nothing", func(t *testing.T) {
		s.exits(t, 1, words("up --profile kcp --set kcp.image="+startRegistry(t)+"/absent:v1"), "cannot get image")
		s.wantNothingLeft(t)
	})
}

func TestChosenAddressesOnTwoNodes(t *testing.T) {
	t.Parallel()
	s, step := newStack(t, "two"), steps{t}
	worker := s.name + "-worker"
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	port := listener.Addr().(*net.TCPAddr).Port
	s.writeFile(t, "devstack.yaml", fmt.Sprintf("apiVersion: devstack/v1\ncluster: {kind: {nodes: [{role: control-plane}, "+
		"{labels: {example.com/Tier: 1.30}, extraMounts: [{hostPath: mounted, containerPath: /mounted}]}]}}\n"+
		"etcd: {clusterIP: 10.100.200.84, hostPort: %d}\n", port))

	s.writeFile(t, "mounted", "from the host")

	step.do("a taken port is refused", func(t *testing.T) {
		s.exits(t, 2, words("up"), fmt.Sprintf("etcd.hostPort: port %d is taken", port))
		s.wantNothingLeft(t)
		check(t, listener.Close())
	})

	step.do("up replaces a cluster that ran out of time", func(t *testing.T) {
		pulled(t, s.images(t).NodeImage)
		s.exits(t, 1, words("up --timeout 5s"), "timed out after 5s")
		s.wantState(t, "partial")
		got := decode[status](t, s.ok(t, words("up --timeout 20m -o json")...))
		// kubeadm gets twice its four minutes too, in tries that are 10 s apart.
		wantPhrases(t, docker(t, "exec", s.controlPlane(), "grep", "-A1", "startupProbe", "/etc/kubernetes/manifests/etcd.yaml"), "failureThreshold: 48")
		if !slices.Equal(got.Nodes, []readiness{{s.controlPlane(), true, ""}, {worker, true, ""}}) ||
			got.Env["ETCD_ENDPOINT"] != fmt.Sprint("http://127.0.0.1:", port) || got.Env["ETCD_CLUSTER_IP"] != "10.100.200.84" {
			t.Errorf("up printed %+v", got)
		}
	})

	step.do("a pod on the worker reaches etcd and its records", func(t *testing.T) {
		s.etcdctlInPod(t, worker, "put", "/skydns/test/devstack/theirs", `{"host": "192.0.2.7"}`)
		s.wantAddressesInPod(t, worker, map[string]string{"theirs.devstack.test": "192.0.2.7", "kubernetes.default": "10.100.0.1"})
	})

	step.do("up makes the routes between nodes, and check misses them", s.testRoutesBetweenNodes)
	step.do("a host without UDP gets a warning", s.testHostWithoutUDP)

	step.do("kind's own fields reach the nodes", func(t *testing.T) {
		node, err := s.kube(t).CoreV1().Nodes().Get(t.Context(), worker, metav1.GetOptions{})
		check(t, err)
		if mounted := docker(t, "exec", worker, "cat", "/mounted"); node.Labels["example.com/Tier"] != "1.30" || mounted != "from the host" {
			t.Errorf("the worker has the labels %v and the file %q", node.Labels, mounted)
		}
	})

	step.doIfSlow("up brings a deleted Node back", func(t *testing.T) {
		s.delete(t, "nodes "+worker)
		s.wantState(t, "degraded")
		s.ok(t, "up")
		node, err := s.kube(t).CoreV1().Nodes().Get(t.Context(), worker, metav1.GetOptions{})
		check(t, err)
		wantPhrases(t, docker(t, "exec", worker, "cat", "/etc/cni/net.d/10-kindnet.conflist"), node.Spec.PodCIDR) // it has a new one
		s.wantState(t, "ready")
	})

	step.do("status notices a stopped worker at once", func(t *testing.T) {
		docker(t, "kill", worker)
		if nodes := s.wantState(t, "degraded").Nodes; !nodes[0].Ready || nodes[1].Ready {
			t.Errorf("the nodes are %+v", nodes)
		}
	})

	step.doIfSlow("the nodes resume at other addresses", func(t *testing.T) {
		s.resumeAtOtherAddresses(t)
		s.wantAddressesInPod(t, worker, map[string]string{"theirs.devstack.test": "192.0.2.7"})
		s.etcdctlInPod(t, worker, "get", "/")
	})

	step.doIfSlow("recreate makes the new cluster on the same ports", func(t *testing.T) {
		before := s.env(t)
		s.ok(t, "up", "--recreate", "--set", "cluster.kind=null")
		if after := s.env(t); len(s.containers(t)) != 1 || after["DNS_SERVER"] != before["DNS_SERVER"] || after["ETCD_ENDPOINT"] != before["ETCD_ENDPOINT"] {
			t.Errorf("the variables were %v, and are %v on %v", before, after, s.containers(t))
		}
	})
	step.do("down", func(t *testing.T) { s.downLeavesNothing(t) })
}

func addressOf(t *testing.T, container string) netip.Addr {
	t.Helper()
	return netip.MustParseAddr(docker(t, "inspect", "--format", "{{.NetworkSettings.Networks.kind.IPAddress}}", container))
}

func (s *stack) resumeAtOtherAddresses(t *testing.T) {
	t.Helper()
	address := addressOf(t, s.controlPlane())
	s.ok(t, "stop")
	// The engine gives out the lowest that is free.
	for taken := (netip.Addr{}); taken.Less(address); {
		id := docker(t, "run", "--detach", "--network", "kind", pulled(t, toolsImage(t)), "sleep", "600")
		t.Cleanup(func() { docker(t, "rm", "--force", id) })
		taken = addressOf(t, id)
	}
	s.exits(t, 0, words("up"), "Resume")
	if addressOf(t, s.controlPlane()) == address {
		t.Fatal("the address is the same, so this test would prove nothing")
	}
}
