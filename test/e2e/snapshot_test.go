//go:build e2e && unix

package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	suiteExample = "../../examples/kcp-tests"
	ordersPath   = "/apis/example.com/v1/orders"
	bindingsPath = "/apis/apis.kcp.io/v1alpha1/apibindings"
	crdsPath     = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	webhooksPath = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"

	gadgets = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.example.org}, spec: {group: example.org,
  scope: Cluster, names: {kind: Gadget, plural: gadgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
	// Nothing listens on that port of kcp's own pod.
	deadWebhook = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: dead}, webhooks: [{name: dead.example.com,
  admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "https://127.0.0.1:1"},
  rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"]}]}]}`

	snapshotProfile = `
apiVersion: devstack/v1
extends: [./devstack.yaml]
etcd: {keys: {/seed: one}}
kcp:
  spare: false
  args: [--audit-policy-file=/etc/kcp/audit.yaml, --audit-log-path=-]
  files:
    /etc/kcp/audit.yaml:
      text: '{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Metadata", "users": ["auditor"]}]}'
  users: {auditor: {token: 'a"b,c', groups: [one, two], clusterRoles: {"root:shop": [view]}}}
workloads:
  counter:
    needs: [etcd]
    inline: |
      apiVersion: batch/v1
      kind: Job
      metadata: {name: counter}
      spec:
        template:
          spec:
            restartPolicy: Never
            containers:
              - name: put
                image: IMAGE
                command: [etcdctl, --endpoints=http://10.96.0.11:2379, put, /job, $(POD)]
                env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
`
)

// fixtureStack runs the example suite's profile, with a Job that writes to etcd.
type fixtureStack struct {
	*project
	root, shop kcpClient
	etcd, dns  string
	// saved is the state when the snapshot fixture was taken.
	saved []string
}

// TestSnapshots shares one cluster.
func TestSnapshots(t *testing.T) {
	t.Parallel()
	f, step := &fixtureStack{project: &project{stack: newStack(t, "snapshots")}}, steps{t}
	f.copyFolder(t, suiteExample)
	f.ok(t, "up", "--profile", "default")
	f.write(t, "test.yaml", strings.ReplaceAll(snapshotProfile, "IMAGE", f.pods(t, etcdPods)[0].Spec.Containers[0].Image))
	f.ok(t, "up", "--profile", "test.yaml")
	env := f.env(t)
	f.root, f.shop, f.etcd, f.dns = f.kcpAs(t, "", "root"), f.kcpAs(t, "", "root:shop"), env["ETCD_ENDPOINT"], env["DNS_SERVER"]

	step.do("kcp's own contexts, tokens and files work", f.testKCPTools)
	step.do("the example suite passes", f.testExampleSuite)
	step.do("a restore undoes what would stop a cleanup", f.testRestore)
	step.do("initial is the state after seeding", f.testInitial)
	step.do("bad snapshots are refused before anything changes", f.testRefusedSnapshots)
	step.do("the next command finishes a killed restore", f.testKilledRestore)
	step.doIfSlow("a save warns of a deletion that does not end", func(t *testing.T) {
		f.shop.must(t, "POST", "/api/v1/namespaces", "{metadata: {name: held, finalizers: [example.com/never]}}")
		f.shop.must(t, "DELETE", "/api/v1/namespaces/held", "")
		f.exits(t, 0, words("snapshot save held"), "has not finished deleting the namespace", "/held")
		f.ok(t, words("snapshot rm held")...)
		f.restoreFixture(t)
	})
	step.doIfSlow("an inactive workspace restarts kcp", f.testInactiveWorkspace)
	step.doIfSlow("200 random rounds end equal to the snapshot", f.testRandomRounds)
	step.doIfSlow("a snapshot outlives a reset", f.testRestoreAfterReset)
	step.doIfSlow("a snapshot outlives a stop", func(t *testing.T) {
		f.ok(t, "stop")
		f.ok(t, "up", "--profile", "test.yaml")
		f.shop.must(t, "POST", configMapsPath, configMap("later"))
		f.restoreFixture(t)
	})
	step.doIfSlow("new seeds outdate every snapshot", f.testOutdatedSnapshots)
}

func (f *fixtureStack) inContext(t *testing.T, name string) kcpClient {
	t.Helper()
	file, err := clientcmd.LoadFromFile(f.env(t)["KCP_KUBECONFIG"])
	check(t, err)
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	check(t, err)
	config.QPS = -1
	return kcpClient{rest: kubernetes.NewForConfigOrDie(config).Discovery().RESTClient()}
}

// state has etcd's keys, and the objects of some kinds in all workspaces as kcp's API gives them.
func (f *fixtureStack) state(t *testing.T) (all []string) {
	t.Helper()
	for key, value := range etcdKeys(t, f.etcd) {
		all = append(all, key+"="+value)
	}
	add := func(list kcpObject) {
		items, _ := list["items"].([]any)
		for _, item := range items {
			unstructured.RemoveNestedField(item.(map[string]any), "metadata", "resourceVersion")
			// kcp's cache adds it to some objects as it serves them.
			unstructured.RemoveNestedField(item.(map[string]any), "metadata", "annotations", "kcp.io/original-api-version")
			all = append(all, fmt.Sprint(item))
		}
	}
	shard := f.inContext(t, "shard-base")
	for _, path := range []string{"/api/v1/namespaces", "/api/v1/configmaps", "/api/v1/secrets", "/apis/core.kcp.io/v1alpha1/logicalclusters",
		"/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", bindingsPath, crdsPath, webhooksPath} {
		add(shard.must(t, "GET", "/clusters/*"+path, ""))
	}
	add(f.root.must(t, "GET", workspacesPath, ""))
	add(f.shop.must(t, "GET", ordersPath, ""))
	return slices.Sorted(slices.Values(all))
}

func noneTerminating(state []string) error {
	if i := slices.IndexFunc(state, func(object string) bool { return strings.Contains(object, " deletionTimestamp:") }); i >= 0 {
		return fmt.Errorf("this is still being deleted: %.2000s", state[i])
	}
	return nil
}

func (f *fixtureStack) wantSame(t *testing.T, want []string) {
	t.Helper()
	got := f.state(t)
	for _, line := range slices.Concat(got, want) {
		if live, saved := slices.Contains(got, line), slices.Contains(want, line); live != saved {
			t.Fatalf("live: %t, saved: %t: %.2000s", live, saved, line)
		}
	}
}

func (f *fixtureStack) restoreFixture(t *testing.T, phrases ...string) result {
	t.Helper()
	r := f.exits(t, 0, words("reset --to fixture"), phrases...)
	f.wantSame(t, f.saved)
	return r
}

func (f *fixtureStack) snapshotFile(name string) string {
	return filepath.Join(f.home, "stacks", f.name, "snapshots", name+".snapshot")
}

func order(name string) string {
	return "{apiVersion: example.com/v1, kind: Order, metadata: {name: " + name + "}}"
}

func (f *fixtureStack) testKCPTools(t *testing.T) {
	f.inContext(t, "root").must(t, "GET", workspacesPath+"/shop", "")
	f.inContext(t, "base").must(t, "GET", "/clusters/root:shop"+ordersPath, "")
	f.inContext(t, "shard-base").must(t, "GET", "/clusters/*"+bindingsPath, "")
	f.inContext(t, "system:admin").must(t, "GET", "/apis/rbac.authorization.k8s.io/v1/clusterroles/cluster-admin", "")

	withToken := func(token string) kcpClient {
		config := &rest.Config{Host: f.env(t)["KCP_URL"] + "/clusters/root:shop", BearerToken: token}
		config.CAData = restConfig(t, f.root.kubeconfig).CAData
		return kcpClient{rest: kubernetes.NewForConfigOrDie(config).Discovery().RESTClient()}
	}
	withToken(strings.TrimSpace(f.ok(t, words("kubeconfig --kcp --user clerk --token")...))).must(t, "GET", ordersPath, "")
	auditor := withToken(`a"b,c`)
	auditor.must(t, "GET", configMapsPath, "")
	auditor.wantForbidden(t, "POST", configMapsPath, configMap("mine"))
	eventually(t, "the audit log", func() error {
		if !strings.Contains(f.ok(t, "logs", "kcp"), `"username":"auditor","uid":"auditor","groups":["one","two"`) {
			return errors.New("it has no request with the token")
		}
		return nil
	})

	wantPhrases(t, f.ok(t, words("exec --kcp -- kubectl get workspaces")...), "provider")
	wantPhrases(t, f.ok(t, words("exec --kcp --workspace root:provider -- kubectl get apiexports")...), "orders")
	f.exits(t, 1, words("exec --kcp --user auditor -- kubectl get secrets"), `User "auditor" cannot list`)
	f.exits(t, 2, words("exec --reset --user clerc -- true"), `did you mean "clerk"?`)
}

func (f *fixtureStack) testExampleSuite(t *testing.T) {
	suite, err := filepath.Abs(suiteExample)
	check(t, err)
	wantPhrases(t, f.ok(t, "exec", "--", "go", "-C", suite, "test", "-count", "1", "-tags", "e2e", "."), "ok  \t")
}

func (f *fixtureStack) testRestore(t *testing.T) {
	f.root.makeWorkspace(t, "team", "universal")
	f.kcpAs(t, "", "root:team").makeWorkspace(t, "inner", "universal")
	inner := f.kcpAs(t, "", "root:team:inner")
	eventually(t, "a ConfigMap in the new workspace", func() error {
		_, err := inner.try(t, "POST", configMapsPath, configMap("deep"))
		return err
	})
	f.ok(t, words("dns add web.devstack.test A 192.0.2.1")...)
	etcdPut(t, f.etcd, "/binary", "\x00\xff")
	f.root.makeWorkspace(t, "leaving", "universal")
	f.root.must(t, "DELETE", workspacesPath+"/leaving", "")
	wantPhrases(t, f.ok(t, words("snapshot save fixture")...), "Saved fixture (keys: etcd ")
	f.saved = f.state(t)
	check(t, noneTerminating(f.saved))
	if info, err := os.Stat(f.snapshotFile("fixture")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the snapshot's file: %v, %v", info, err)
	}
	processes := func() []string {
		return slices.Concat(f.processes(t, etcdPods), f.processes(t, kcpPods), f.processes(t, coreDNSPods))
	}
	before := processes()

	f.shop.must(t, "POST", configMapsPath, "{apiVersion: v1, kind: ConfigMap, metadata: {name: stuck, finalizers: [example.com/never]}}")
	revision := f.shop.must(t, "DELETE", configMapsPath+"/stuck", "").text(t, "metadata", "resourceVersion")
	f.shop.must(t, "DELETE", ordersPath+"/order-1", "")
	f.shop.must(t, "POST", ordersPath, order("order-1"))
	f.shop.must(t, "POST", crdsPath, gadgets)
	f.shop.must(t, "DELETE", bindingsPath+"/orders", "")
	f.root.makeWorkspace(t, "stray", "universal")
	f.root.must(t, "DELETE", workspacesPath+"/team", "")
	eventually(t, "the workspace to go", func() error {
		if _, err := f.root.try(t, "GET", workspacesPath+"/team", ""); !apierrors.IsNotFound(err) {
			return errors.New("it is there")
		}
		return nil
	})
	f.root.must(t, "POST", webhooksPath, deadWebhook)
	f.ok(t, words("dns add other.devstack.test A 192.0.2.2")...)
	f.ok(t, words("etcd rm /seed")...)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	inKCP, err := kubernetes.NewForConfigOrDie(restConfig(t, f.shop.kubeconfig)).CoreV1().ConfigMaps("default").
		Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=stuck"})
	check(t, err)
	inEtcd := watch(t, etcdClient(t, f.etcd), "/seed")

	wantPhrases(t, f.restoreFixture(t).stdout, "Restored: etcd keys, DNS records, kcp workspaces\nKept:  the pods of counter")
	if after := processes(); !slices.Equal(before, after) {
		t.Errorf("the processes were %v, and are %v", before, after)
	}
	if <-inKCP.ResultChan(); (<-inKCP.ResultChan()).Type != "DELETED" {
		t.Error("a watch of kcp did not see the deletion")
	}
	if events := (<-inEtcd).Events; len(events) != 1 || string(events[0].Kv.Value) != "one" {
		t.Errorf("a watch of etcd saw %v", events)
	}
	wantAddresses(t, f.dns, "web.devstack.test", "192.0.2.1")
	wantAddresses(t, f.dns, "other.devstack.test")
	inner.must(t, "GET", configMapsPath+"/deep", "")
	f.root.makeWorkspace(t, "stray", "universal")
	later := f.shop.must(t, "POST", ordersPath, order("later")).text(t, "metadata", "resourceVersion")
	if cmp.Or(cmp.Compare(len(later), len(revision)), cmp.Compare(later, revision)) <= 0 {
		t.Errorf("the revision went from %s to %s", revision, later)
	}
}

func (f *fixtureStack) testInitial(t *testing.T) {
	job := etcdKeys(t, f.etcd)["/job"]
	wantPhrases(t, f.ok(t, words("reset --in-place kcp")...), "Restored: kcp workspaces\nKept:  etcd keys, DNS records")
	wantWorkspaces(t, f.root.kubeconfig, "provider", "shop")
	f.shop.must(t, "GET", ordersPath+"/seeded", "")
	f.shop.wantGone(t, ordersPath+"/order-1")
	wantAddresses(t, f.dns, "web.devstack.test", "192.0.2.1")

	f.shop.must(t, "POST", ordersPath, order("later"))
	f.ok(t, words("reset --in-place")...)
	f.shop.must(t, "GET", ordersPath+"/later", "")

	if got := f.ok(t, words("exec --reset-to initial --kcp --workspace root:shop -- kubectl get orders -o name")...); got != "order.example.com/seeded\n" {
		t.Errorf("the orders are %q", got)
	}
	if keys := etcdKeys(t, f.etcd); len(keys) != 2 || keys["/seed"] != "one" || keys["/job"] == "" || keys["/job"] == job {
		t.Errorf("the Job should have run again, and etcd holds %v", keys)
	}
	wantPhrases(t, f.ok(t, "check"), "5 of 5")
}

func (f *fixtureStack) testRefusedSnapshots(t *testing.T) {
	// kcp removes a workspace's logical cluster a moment after the workspace, here the last check's.
	var before []string
	eventually(t, "kcp's deletions to end", func() error {
		before = f.state(t)
		return noneTerminating(before)
	})
	whole := []byte(readFile(t, f.snapshotFile("fixture")))
	changed := slices.Clone(whole)
	changed[len(changed)/2]++
	for name, content := range map[string][]byte{"short": whole[:len(whole)-100], "changed": changed} {
		check(t, os.WriteFile(f.snapshotFile(name), content, 0o600))
		f.exits(t, 2, words("reset --to", name), "damaged", "nothing has changed")
	}
	f.exits(t, 2, words("reset --to fixtrue"), "it has initial, changed, fixture, short")
	f.exits(t, 2, words("reset --to fixture counter"), "leave out counter")
	f.exits(t, 2, words("snapshot save initial"), "choose another name")
	f.exits(t, 2, words("snapshot save ../x"), "cannot be a snapshot's name")
	f.exits(t, 2, words("snapshot rm short absent"), `no snapshot "absent"`)
	wantPhrases(t, f.ok(t, words("reset --to fixture --dry-run")...), "Would restore: etcd keys, DNS records, kcp workspaces")
	f.wantSame(t, before)

	wantPhrases(t, f.ok(t, "snapshot", "ls"), "the state after seeding", "cannot be restored")
	f.ok(t, words("snapshot rm short changed")...)
	if left := decode[[]struct{ Name string }](t, f.ok(t, words("snapshot ls -o json")...)); fmt.Sprint(left) != "[{initial} {fixture}]" {
		t.Errorf("the snapshots are %v", left)
	}
}

// testKilledRestore kills it at its first write, a quarter of a second or more before it could end.
func (f *fixtureStack) testKilledRestore(t *testing.T) {
	written := watch(t, etcdClient(t, f.etcd), "/binary")
	restore := f.command(t.Context(), "devstack", "reset", "--to", "fixture")
	check(t, restore.Start())
	<-written
	check(t, restore.Process.Kill())
	if restore.Wait() == nil {
		t.Fatal("the restore ended before it was killed")
	}
	if plan := f.plan(t, "--profile", "test.yaml"); len(plan) == 0 || !strings.HasPrefix(plan[0], "restore the snapshot fixture") {
		t.Errorf("the plan is %q", plan)
	}
	f.wantState(t, "partial")
	f.exits(t, 0, words("etcd get /seed"), "Finishing an interrupted restore of the snapshot fixture")
	f.wantSame(t, f.saved)
	f.wantState(t, "ready")
}

func (f *fixtureStack) testInactiveWorkspace(t *testing.T) {
	const path = "/apis/core.kcp.io/v1alpha1/logicalclusters/cluster"
	id := f.root.must(t, "GET", workspacesPath+"/shop", "").text(t, "spec", "cluster")
	check(t, f.inContext(t, "shard-base").rest.Patch(types.MergePatchType).AbsPath("/clusters/"+id+path).
		Body([]byte(`{"metadata": {"annotations": {"internal.kcp.io/inactive": "true"}}}`)).Do(t.Context()).Error())
	f.restoreFixture(t, "Restarting kcp", "inactive")
}

func (f *fixtureStack) testRestoreAfterReset(t *testing.T) {
	f.ok(t, "reset")
	wantWorkspaces(t, f.root.kubeconfig, "provider", "shop")
	f.restoreFixture(t, "Restarting kcp", "whose pod has since been replaced")
	f.kcpAs(t, "", "root:team").makeWorkspace(t, "new", "universal")
	if r := f.restoreFixture(t); strings.Contains(r.stderr, "Restarting") {
		t.Errorf("kcp was restarted twice:\n%s", r.stderr)
	}
}

func (f *fixtureStack) testOutdatedSnapshots(t *testing.T) {
	f.write(t, "shop.yaml", readFile(t, suiteExample+"/shop.yaml")+"---\n"+order("second"))
	f.ok(t, "up", "--profile", "test.yaml")
	f.exits(t, 2, words("reset --to fixture"), "a change to the seeds of workspace root:shop")
	f.ok(t, words("reset --to fixture etcd")...)
	f.exits(t, 0, words("reset --to initial"), "Wiping kcp by deleting pods")
	f.shop.must(t, "DELETE", ordersPath+"/second", "")
	f.exits(t, 1, words("snapshot save broken"), "nothing has been saved", "second is missing")
	wantPhrases(t, f.ok(t, words("reset --to initial")...), "Restored: kcp workspaces")
	f.shop.must(t, "GET", ordersPath+"/second", "")
}
