//go:build e2e

package e2e

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	example   = "../../examples/kcp-agent"
	agentPods = "app=agent"
)

// agentStack runs the example. Its clients are made once, so each later use is one of an old kubeconfig.
type agentStack struct {
	*project
	platform, shop, visitor, visitorAbove, agent kcpClient
}

func (a *agentStack) connect(t *testing.T) {
	t.Helper()
	a.platform, a.shop = a.kcpAs(t, "", "root:platform"), a.kcpAs(t, "", "root:platform:shop")
	a.visitor, a.visitorAbove, a.agent = a.kcpAs(t, "visitor", ""), a.kcpAs(t, "visitor", "root:platform"), a.kcpAs(t, "agent", "")
}

// TestKCPAgent shares one cluster.
func TestKCPAgent(t *testing.T) {
	t.Parallel()
	a, step := &agentStack{project: newProject(t, example+"/agent")}, steps{t}
	a.copyFolder(t, example)
	wantPhrases(t, strings.Join(a.plan(t), "\n"), "create Workspace shop in root:platform", "create Secret agents/kcp-kubeconfig")
	wantPhrases(t, a.ok(t, "up"), "for the host and pods (reachFrom: both)")
	a.connect(t)

	step.do("all that is declared works", a.wantDeclared)
	step.do("the agent works in a pod and on the host", a.wantAgentsToWork)
	step.do("the plan for a changed user restarts the agent", a.testPlanOfChangedUser)
	step.do("a restore restarts the agent, and not kcp", a.testRestoreInitial)
	step.doIfSlow("a second up writes nothing", a.testSecondKCPUp)
	step.doIfSlow("reset changes to the spare", a.testSpareReset)
	step.doIfSlow("up repairs, prunes and explains", a.testSeedChanges)
	step.doIfSlow("a workspace deleted by hand is made again", a.testWorkspaceDeletedByHand)
	step.doIfSlow("a pod deleted by hand comes back serving, and up seeds it", a.testKCPDeletedByHand)
	step.doIfSlow("new settings replace both pods", a.testKCPSettings)
	step.doIfSlow("a workload runs kcp", a.testRunBy)
}

func (a *agentStack) wantDeclared(t *testing.T) {
	wantWorkspaces(t, a.platform.kubeconfig, "config", "shop")
	if colour := a.shop.must(t, "GET", widgetsPath+"/first", "").text(t, "spec", "colour"); colour != "blue" {
		t.Errorf("the widget is %q", colour)
	}
	wantGreeting(t, a.visitor, "pod")
	a.visitor.wantForbidden(t, "POST", configMapsPath, configMap("mine"))
	a.visitor.wantForbidden(t, "GET", "/api/v1/namespaces/default/secrets", "")
	a.visitorAbove.wantForbidden(t, "GET", "/api", "")
	a.agent.must(t, "GET", "/apis/agent.example.com/v1/greetings/standard", "")
	a.agent.wantForbidden(t, "DELETE", "/apis/agent.example.com/v1/greetings/standard", "")
	a.agent.wantForbidden(t, "GET", configMapsPath, "")
}

func wantGreeting(t *testing.T, inside kcpClient, from string) {
	t.Helper()
	if greeting := inside.must(t, "GET", configMapsPath+"/greeting", ""); greeting.text(t, "data", "text") != "Welcome" || greeting.text(t, "data", "from") != from {
		t.Errorf("the greeting is %v, and should be from the %s", greeting["data"], from)
	}
}

func (a *agentStack) wantAgentsToWork(t *testing.T) {
	a.platform.makeWorkspace(t, "by-pod", "root:platform:managed")
	wantGreeting(t, a.kcpAs(t, "", "root:platform:by-pod"), "pod")
	a.wantHostAgentToWork(t)
}

func (a *agentStack) wantHostAgentToWork(t *testing.T) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	agent := exec.CommandContext(ctx, goBuild(t, example+"/agent"), "-kubeconfig", writeTemp(t, []byte(a.agent.kubeconfig)))
	agent.Stderr = t.Output()
	check(t, agent.Start())
	defer func() {
		stop()
		_ = agent.Wait() // it was killed
	}()
	a.platform.makeWorkspace(t, "by-host", "root:platform:trial")
	wantGreeting(t, a.kcpAs(t, "", "root:platform:by-host"), "host")
}

type kcpStatus struct{ Name, Message, ReachFrom, PublishedURL, Spare string }

func (s *stack) kcpStatus(t *testing.T) kcpStatus {
	t.Helper()
	components := decode[struct{ Components []kcpStatus }](t, s.run(t, "status", "-o", "json").stdout).Components
	return components[slices.IndexFunc(components, func(c kcpStatus) bool { return c.Name == "kcp" })]
}

func (s *stack) awaitSpare(t *testing.T) {
	t.Helper()
	eventually(t, "the spare", func() error {
		if spare := s.kcpStatus(t).Spare; spare != "ready" {
			return errors.New(spare)
		}
		// Its StatefulSet says so a moment later.
		sets, err := s.kube(t).AppsV1().StatefulSets("devstack").List(t.Context(), metav1.ListOptions{LabelSelector: kcpPods})
		if err == nil && slices.ContainsFunc(sets.Items, func(set appsv1.StatefulSet) bool { return set.Status.AvailableReplicas == 0 }) {
			return errors.New("a StatefulSet has no available pod")
		}
		return err
	})
}

// servingPod wants exactly one behind kcp's Service.
func (s *stack) servingPod(t *testing.T) string {
	t.Helper()
	list, err := s.kube(t).DiscoveryV1().EndpointSlices("devstack").List(t.Context(), metav1.ListOptions{LabelSelector: "kubernetes.io/service-name=kcp"})
	check(t, err)
	var pods []string
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			pods = append(pods, endpoint.TargetRef.Name+" "+string(endpoint.TargetRef.UID))
		}
	}
	if len(pods) != 1 {
		t.Fatalf("kcp's Service leads to %v", pods)
	}
	return pods[0]
}

func (a *agentStack) testSecondKCPUp(t *testing.T) {
	a.awaitSpare(t)
	snapshot := func() []string {
		all := append(a.fingerprint(t), a.processes(t, agentPods)...)
		for _, path := range []string{"/apis/apis.kcp.io/v1alpha1/apiexports/widgets", workspacesPath + "/shop", "/api/v1/namespaces/default/secrets/sh.helm.release.v1.agent-types.v1"} {
			all = append(all, a.platform.must(t, "GET", path, "").text(t, "metadata", "resourceVersion"))
		}
		return all
	}
	before := snapshot()
	a.wantPlan(t, nil)
	a.ok(t, "up")
	if after := snapshot(); !slices.Equal(before, after) {
		t.Errorf("before:\n%q\nafter:\n%q", before, after)
	}
	a.exits(t, 2, words("kubeconfig --user agnet"), `did you mean "agent"?`)
	a.exits(t, 2, words("kubeconfig --workspace platform"), "root:NAME")
}

func (a *agentStack) testRestoreInitial(t *testing.T) {
	serving, agent := a.servingPod(t), a.processes(t, agentPods)
	a.ok(t, words("reset --in-place etcd kcp")...)
	if wantWorkspaces(t, a.platform.kubeconfig, "config", "shop"); !slices.Equal(agent, a.processes(t, agentPods)) {
		t.Error("--in-place restarted the agent")
	}
	a.platform.makeWorkspace(t, "by-pod", "root:platform:managed")
	wantPhrases(t, a.ok(t, words("reset --to initial")...), "Restored: kcp workspaces", "agent-types in root:platform", "the pods of agent")
	if serving != a.servingPod(t) || slices.Equal(agent, a.processes(t, agentPods)) {
		t.Error("kcp was replaced, or the agent was not")
	}
	a.wantDeclared(t)
	a.wantAgentsToWork(t)
}

func (a *agentStack) testSpareReset(t *testing.T) {
	a.shop.must(t, "POST", configMapsPath, configMap("by-hand"))
	old, agent, env, pods := a.servingPod(t), a.processes(t, agentPods), a.env(t), a.processes(t, kcpPods)

	// A reset reads no file.
	check(t, os.RemoveAll(filepath.Join(a.dir, "chart")))
	a.write(t, "shop.yaml", "not: [valid")
	wantPhrases(t, a.ok(t, "reset"), "kcp workspaces", "agent-types in root:platform", "the pods of agent")
	a.copyFolder(t, example)

	serving := a.servingPod(t)
	if serving == old || !strings.Contains(strings.Join(pods, "\n"), serving) {
		t.Errorf("%s serves after %s; the pods were %v", serving, old, pods)
	}
	for _, pod := range a.pods(t, kcpPods) {
		if strings.HasSuffix(old, string(pod.UID)) {
			t.Errorf("the old pod %s is still there", old)
		}
	}
	if slices.Equal(agent, a.processes(t, agentPods)) || !maps.Equal(env, a.env(t)) {
		t.Error("the agent was not restarted, or a variable has changed")
	}
	a.shop.wantGone(t, configMapsPath+"/by-hand")
	a.wantDeclared(t)
	a.wantAgentsToWork(t)
}

func (a *agentStack) testSeedChanges(t *testing.T) {
	agent := a.processes(t, agentPods)
	a.shop.must(t, "DELETE", widgetsPath+"/first", "")
	a.wantState(t, "degraded")
	wantPhrases(t, a.kcpStatus(t).Message, "workspace root:platform:shop: Widget default/first is missing")

	// A workspace of this type has no namespace at first.
	a.write(t, "bare.yaml", "{apiVersion: tenancy.kcp.io/v1alpha1, kind: WorkspaceType, metadata: {name: bare}}")
	a.write(t, "extra.yaml", configMap("extra"))
	more := words("--set kcp.workspaces.root:lab:empty.manifests=[extra.yaml] --set kcp.workspaces.root:used.type=universal " +
		"--set kcp.workspaces.root:lab.manifests=[bare.yaml] --set kcp.workspaces.root:lab.type=universal --set kcp.workspaces.root:lab:empty.type=root:lab:bare " +
		"--set kcp.users.visitor.clusterRoles.root:platform:shop=[edit]")
	wantPhrases(t, strings.Join(a.plan(t, more...), "\n"), "create Widget default/first in root:platform:shop", "create Workspace lab in root",
		"create ConfigMap default/extra in root:lab:empty", "delete ClusterRoleBinding devstack:visitor=view in root:platform:shop")
	a.ok(t, words("up", more...)...)
	a.shop.must(t, "GET", widgetsPath+"/first", "")
	a.kcpAs(t, "", "root:lab:empty").must(t, "GET", configMapsPath+"/extra", "")
	a.visitor.must(t, "POST", configMapsPath, configMap("mine"))

	used := a.kcpAs(t, "", "root:used")
	used.must(t, "POST", configMapsPath, configMap("by-hand"))
	a.exits(t, 0, words("up"), "Workspace used in root has left the profile, but stays: ConfigMap default/by-hand")
	wantWorkspaces(t, readFile(t, a.env(t)["KCP_KUBECONFIG"]), "platform", "used")
	wantWorkspaces(t, a.platform.kubeconfig, "by-host", "by-pod", "config", "shop")
	a.shop.must(t, "GET", configMapsPath+"/mine", "")
	a.visitor.wantForbidden(t, "DELETE", configMapsPath+"/mine", "")
	if !slices.Equal(agent, a.processes(t, agentPods)) {
		t.Error("the agent was restarted")
	}

	a.exits(t, 1, words("up --set kcp.workspaces.root:platform:config.type=root:platform:trial"), "its type is root:universal", "reset kcp")
	a.exits(t, 1, words("up --set kcp.users.visitor.clusterRoles.root:platform=[veiw]"), "user visitor in workspace root:platform", `"veiw" not found`)
	a.exits(t, 1, words("up --timeout 40s --set kcp.workspaces.root:platform:stuck.type=root:platform:trial"),
		"workspace root:platform:stuck is not ready", "stays Initializing", ":trial")
}

func (a *agentStack) testPlanOfChangedUser(t *testing.T) {
	wantPhrases(t, strings.Join(a.plan(t, "--set", "kcp.users.agent.groups=[agents,auditors]"), "\n"), "update Secret agents/kcp-kubeconfig", "restart workload agent")
	a.wantPlan(t, nil)
}

func (a *agentStack) testWorkspaceDeletedByHand(t *testing.T) {
	a.platform.must(t, "DELETE", workspacesPath+"/config", "")
	if plan := a.plan(t); !slices.Contains(plan, "restart workload agent") {
		t.Errorf("the plan is %q", plan)
	}
	a.exits(t, 0, words("up"), "Restart agent")
	a.agent.must(t, "GET", "/apis/agent.example.com/v1/greetings/standard", "")
}

func (s *stack) deleteServingPod(t *testing.T) (name string) {
	t.Helper()
	name, _, _ = strings.Cut(s.servingPod(t), " ")
	s.deletePodByHand(t, "statefulset.kubernetes.io/pod-name="+name)
	return name
}

func (a *agentStack) testKCPDeletedByHand(t *testing.T) {
	agent := a.processes(t, agentPods)
	name := a.deleteServingPod(t)
	eventually(t, "kcp to answer", func() error {
		_, err := workspaces(t, readFile(t, a.env(t)["KCP_KUBECONFIG"])).List(t.Context(), metav1.ListOptions{})
		return err
	})
	wantPhrases(t, a.servingPod(t), name+" ")
	wantPhrases(t, a.kcpStatus(t).Message, "Workspace platform is missing")
	a.exits(t, 0, words("up"), "Restart agent")
	a.wantDeclared(t)
	if slices.Equal(agent, a.processes(t, agentPods)) {
		t.Error("the agent was not restarted")
	}
}

func (a *agentStack) testKCPSettings(t *testing.T) {
	a.write(t, "host.yaml", `
apiVersion: devstack/v1
extends: [./devstack.yaml]
kcp:
  reachFrom: host
  args: [--v=1]
  featureGates: {WorkspaceMounts: false}
  batteries: [workspace-types, metrics-viewer]
  resources: {requests: {memory: 300Mi}}
  workspaces: {"root:platform:shop": null}
  users: {visitor: null}
workloads: {agent: null}
`)
	a.exits(t, 0, words("up --profile host.yaml"), "its data is wiped")
	if got := a.kcpStatus(t); got.ReachFrom != "host" || !strings.HasPrefix(got.PublishedURL, "https://127.0.0.1:") {
		t.Errorf("the status is %+v", got)
	}
	a.wantHostAgentToWork(t)

	// The spare is still booting, and is taken all the same.
	a.ok(t, "reset", "kcp")
	wantWorkspaces(t, a.platform.kubeconfig, "config")
	for _, pod := range a.pods(t, kcpPods) {
		container := pod.Spec.Containers[0]
		wantPhrases(t, strings.Join(container.Args, " ")+" "+container.Resources.Requests.Memory().String(),
			"--v=1", "WorkspaceMounts=false", "workspace-types,metrics-viewer", "300Mi")
	}

	serving := a.servingPod(t)
	a.ok(t, words("up --profile host.yaml --set kcp.spare=false")...)
	if pods := a.processes(t, kcpPods); len(pods) != 1 || !strings.HasPrefix(pods[0], serving) {
		t.Errorf("without a spare the pods are %v, and %s served", pods, serving)
	}
}

func (a *agentStack) testRunBy(t *testing.T) {
	a.write(t, "own.yaml", `
apiVersion: devstack/v1
kcp:
  enabled: true
  runBy: {workloads: [own-kcp], selector: {app: own-kcp}}
  workspaces: {"root:team": {}}
  users: {visitor: {clusterRoles: {"root:team": [view]}}}
workloads:
  own-kcp:
    namespace: devstack
    inline: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: own-kcp}
      spec:
        selector: {matchLabels: {app: own-kcp}}
        template:
          metadata: {labels: {app: own-kcp}}
          spec:
            volumes: [{name: data, emptyDir: {}}, {name: pki, secret: {secretName: kcp-pki}}]
            containers:
              - name: kcp
                image: `+a.images(t).KCPImage+`
                args: [start, --root-directory=/data, --client-ca-file=/pki/tls.crt, --tls-cert-file=/pki/server.crt,
                  --tls-private-key-file=/pki/server.key, "--shard-virtual-workspace-url=https://kcp.devstack.svc.cluster.local:6443",
                  "--shard-external-url=https://kcp.devstack.svc.cluster.local:6443"]
                volumeMounts: [{name: data, mountPath: /data}, {name: pki, mountPath: /pki}]
`)
	a.ok(t, words("up --yes --profile own.yaml")...)
	wantPhrases(t, a.servingPod(t), "own-kcp-")
	team, visitor := a.kcpAs(t, "", "root:team"), a.kcpAs(t, "visitor", "")
	team.must(t, "POST", configMapsPath, configMap("by-hand"))
	visitor.must(t, "GET", configMapsPath+"/by-hand", "")
	wantPhrases(t, a.ok(t, "logs", "kcp"), "kcp")

	wantPhrases(t, a.ok(t, "reset", "kcp"), "Wiped: kcp workspaces, the pods of own-kcp")
	visitor.wantGone(t, configMapsPath+"/by-hand")
	a.exits(t, 2, words("snapshot save mine"), "kcp.runBy")
}
