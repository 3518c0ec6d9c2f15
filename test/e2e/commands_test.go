//go:build e2e

package e2e

import (
	"encoding/base64"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
)

func (s *stack) testRecord(t *testing.T) {
	if mounts := docker(t, "inspect", "--format", "{{json .Mounts}}", s.controlPlane()); !strings.Contains(mounts, "/devstack/stack-") {
		t.Errorf("the node has no mark: %s", mounts)
	}
	published := strings.Split(docker(t, "port", s.controlPlane()), "\n")
	if len(published) != 21 {
		t.Errorf("want ports for the API server, etcd, DNS twice, kcp and 16 spares: %q", published)
	}
	for _, line := range published {
		if !strings.Contains(line, "-> 127.0.0.1:") {
			t.Errorf("not on loopback: %s", line)
		}
	}

	type object struct{ Kind, Namespace, Name string }
	dir := filepath.Dir(s.env(t)["KUBECONFIG"])
	fresh := decode[struct{ Data []object }](t, readFile(t, filepath.Join(dir, "baseline.json"))).Data
	applied := decode[struct{ Data struct{ Inventory []object } }](t, readFile(t, filepath.Join(dir, "stack.json"))).Data.Inventory
	for _, o := range []object{
		{"Deployment", "kube-system", "coredns"}, {"ServiceAccount", "default", "default"},
		{"StorageClass", "", "standard"}, {"ClusterRole", "", "cluster-admin"},
	} {
		if !slices.Contains(fresh, o) || slices.Contains(applied, o) {
			t.Errorf("%v should be in the baseline alone", o)
		}
	}
	for _, o := range []object{{"Namespace", "", "devstack"}, {"Service", "devstack", "etcd"}, {"StatefulSet", "devstack", "etcd"}} {
		if slices.Contains(fresh, o) || !slices.Contains(applied, o) {
			t.Errorf("%v should be in the inventory alone", o)
		}
	}
}

func (s *stack) testDNS(t *testing.T) {
	server := s.env(t)["DNS_SERVER"]
	// Often enough to reach every CoreDNS pod, so that any cache would hold the denial.
	for range 8 {
		wantAddresses(t, server, "app.devstack.test")
	}
	s.ok(t, "dns", "add", "App", "a", "192.0.2.1", "192.0.2.2")
	for range 8 {
		wantAddresses(t, server, "app.devstack.test", "192.0.2.1", "192.0.2.2")
	}

	s.ok(t, "dns", "add", "app.devstack.test.", "A", "192.0.2.2")
	s.ok(t, "dns", "add", "x.app.devstack.test", "A", "192.0.2.3")
	s.ok(t, "dns", "add", "devstack.test", "A", "192.0.2.4")
	wantAddresses(t, server, "app.devstack.test", "192.0.2.1", "192.0.2.2")
	wantAddresses(t, server, "x.app.devstack.test", "192.0.2.3")
	wantAddresses(t, server, "devstack.test", "192.0.2.4")
	if got := slices.Sorted(strings.Lines(s.ok(t, "dns", "lookup", "app"))); !slices.Equal(got, []string{"192.0.2.1\n", "192.0.2.2\n"}) {
		t.Errorf("lookup printed %q", got)
	}
	s.exits(t, 1, words("dns lookup absent"), "absent.devstack.test has no A record")

	// Only the engine's resolver knows a container's name, so that one is forwarded.
	nodeAddress := docker(t, "inspect", "--format", "{{.NetworkSettings.Networks.kind.IPAddress}}", s.controlPlane())
	s.wantAddressesInPod(t, s.controlPlane(), map[string]string{
		"x.app.devstack.test": "192.0.2.3", "kubernetes.default": "10.96.0.1", s.controlPlane() + ".": nodeAddress,
	})
}

func (s *stack) testEtcd(t *testing.T) {
	for _, value := range []string{"two\nlines, 'quoted' ü", "", "\xff\xfe"} {
		s.ok(t, "etcd", "put", "/value", value)
		if got := s.ok(t, "etcd", "get", "/value"); got != value+"\n" {
			t.Errorf("wrote %q and read %q", value, got)
		}
	}
	wantPhrases(t, s.ok(t, "etcd", "get", "/value", "-o", "json"), base64.StdEncoding.EncodeToString([]byte("\xff\xfe")))
	if missing := s.exits(t, 1, words("etcd get /val"), "/val"); missing.stdout != "" {
		t.Errorf("a missing key printed %q", missing.stdout)
	}
	if s.gatewayWrites(t) {
		t.Error("the JSON gateway is on by default")
	}
}

// gatewayWrites posts as a web page could, and says whether that wrote a key.
func (s *stack) gatewayWrites(t *testing.T) bool {
	t.Helper()
	endpoint := s.env(t)["ETCD_ENDPOINT"]
	body := strings.NewReader(`{"key": "` + base64.StdEncoding.EncodeToString([]byte("/posted")) + `", "value": "eA=="}`)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, endpoint+"/v3/kv/put", body)
	check(t, err)
	request.Close = true
	response, err := (&http.Client{Timeout: requestTimeout}).Do(request)
	check(t, err)
	check(t, response.Body.Close())
	return etcdKeys(t, endpoint)["/posted"] == "x"
}

func (s *stack) testEnvAndExec(t *testing.T) {
	env := s.env(t)
	names := slices.Sorted(maps.Keys(env))
	if want := words("DEVSTACK_NAME DNS_HOST DNS_PORT DNS_SERVER ETCDCTL_ENDPOINTS ETCD_CLUSTER_IP ETCD_ENDPOINT KUBECONFIG"); !slices.Equal(names, want) {
		t.Errorf("the variables are %v, want %v", names, want)
	}
	evaluated, err := s.command(t.Context(), "sh", "-c", `eval "$(devstack env)" && env`).Output()
	check(t, err)
	executed := s.ok(t, "exec", "--", "env")
	for name, value := range env {
		wantPhrases(t, string(evaluated), name+"="+value+"\n")
		wantPhrases(t, executed, name+"="+value+"\n")
	}
	s.exits(t, 7, words("exec sh -c", "exit 7"))
	s.exits(t, 127, words("exec -- no-such-program"), "no-such-program")

	script := `DEVSTACK_NAME=other KCP_KUBECONFIG=/others devstack exec --name "$DEVSTACK_NAME" -- sh -c 'echo "[$KCP_KUBECONFIG]"'`
	if got, err := s.command(t.Context(), "sh", "-c", script).Output(); err != nil || string(got) != "[]\n" {
		t.Errorf("another stack's kcp reached the command: %q, %v", got, err)
	}
}

func (s *stack) testLogsAndList(t *testing.T) {
	wantPhrases(t, s.ok(t, "logs", "etcd"), "advertise-client-urls")
	wantPhrases(t, s.ok(t, "logs", "dns"), "devstack.test.:53")
	s.exits(t, 2, words("logs kcp"), "it has etcd, dns")

	listed := decode[[]status](t, s.ok(t, "list", "-o", "json"))
	if !slices.ContainsFunc(listed, func(other status) bool { return other.Name == s.name && other.State == "ready" }) {
		t.Errorf("list printed %+v", listed)
	}
}

func (s *stack) testKubeconfig(t *testing.T) {
	own := s.env(t)["KUBECONFIG"]
	if s.ok(t, "kubeconfig") != readFile(t, own) {
		t.Error("kubeconfig printed something other than the stack's file")
	}
	s.exits(t, 2, words("kubeconfig --kcp"), "has no kcp")

	s.mergeIntoUserKubeconfig(t)
	s.ok(t, "kubeconfig", "--merge")
	s.wantUserContexts(t, "kind-"+s.name, "work")

	// With KUBECONFIG exported, other tools add their clusters to the stack's file and switch to them.
	check(t, os.WriteFile(own, []byte(readFile(t, s.userKubeconfig)), 0o600))
	s.ok(t, "check")

	check(t, os.Remove(own))
	s.wantState(t, "degraded")
	s.ok(t, "up")
	s.wantState(t, "ready")
}

func (s *stack) mergeIntoUserKubeconfig(t *testing.T) {
	t.Helper()
	s.writeFile(t, filepath.Base(s.userKubeconfig), "apiVersion: v1\nkind: Config\ncurrent-context: work\n"+
		"contexts: [{name: work, context: {cluster: work}}]\nclusters: [{name: work, cluster: {server: 'https://127.0.0.1:1'}}]\n")
	s.ok(t, "kubeconfig", "--merge")
}

func (s *stack) wantUserContexts(t *testing.T, want ...string) {
	t.Helper()
	config, err := clientcmd.LoadFromFile(s.userKubeconfig)
	check(t, err)
	if got := slices.Sorted(maps.Keys(config.Contexts)); !slices.Equal(got, want) || config.CurrentContext != "work" {
		t.Errorf("the user's contexts are %v, with %q current; want %v, with work", got, config.CurrentContext, want)
	}
}

func (s *stack) testReset(t *testing.T) {
	env := s.env(t)
	etcd := s.processes(t, etcdPods)
	wantPhrases(t, s.ok(t, "reset", "dns"), "Wiped: DNS records\nKept:  etcd keys")
	wantAddresses(t, env["DNS_SERVER"], "app.devstack.test")
	if keys := etcdKeys(t, env["ETCD_ENDPOINT"]); len(keys) != 1 || !slices.Equal(etcd, s.processes(t, etcdPods)) {
		t.Errorf("reset dns should leave etcd's pod and its one other key: %v", keys)
	}

	// Whether a CoreDNS pod finds the new etcd by itself is a race, which either side may win.
	for _, address := range []string{"192.0.2.1", "192.0.2.2", "192.0.2.3"} {
		if got := decode[status](t, s.ok(t, "reset", "-o", "json")); got.State != "ready" || !maps.Equal(got.Env, env) {
			t.Errorf("reset printed %+v", got)
		}
		s.ok(t, "dns", "add", "again", "A", address)
		for range 8 {
			wantAddresses(t, env["DNS_SERVER"], "again.devstack.test", address)
		}
	}

	if log := s.ok(t, "logs", "etcd"); strings.Contains(log, "[etcd-0") {
		t.Errorf("after a reset, etcd's log has prefixes:\n%.500s", log)
	}

	s.deletePodByHand(t, etcdPods)
	s.ok(t, "up")
	wantAddresses(t, env["DNS_SERVER"], "again.devstack.test")
}

func (s *stack) testTurns(t *testing.T) {
	var outputs [2][]byte
	var errs [2]error
	var both sync.WaitGroup
	for i := range outputs {
		both.Go(func() { outputs[i], errs[i] = s.command(t.Context(), "devstack", "reset").CombinedOutput() })
	}
	both.Wait()
	if errs != [2]error{} {
		t.Fatalf("%v\n%s", errs, outputs)
	}
	wantPhrases(t, string(outputs[0])+string(outputs[1]), "Waiting for another devstack command", "`devstack reset`, process ")
}
