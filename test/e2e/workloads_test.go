//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TestWorkloads shares one cluster, and follows a project from its first profile to its removal.
func TestWorkloads(t *testing.T) {
	t.Parallel()
	p, step := newProject(t, "./app"), steps{t}
	step.do("init and a dry run", p.testStart)
	step.do("up installs it all in order", p.testInstall)
	step.do("a second up writes nothing", p.testSecondUp)
	step.do("up restores what was changed by hand", p.testDrift)
	step.do("a rebuilt image is rolled out", p.testRebuild)
	step.do("host ports outlive pods, and more can be added", p.testExpose)
	step.do("reset", p.testWorkloadReset)
	step.doIfSlow("a dry run shows what a lost etcd restarts", p.testRestartsArePlanned)
	step.doIfSlow("a reset that was killed", p.testKilledReset)
	step.do("reset --cluster", p.testClusterReset)
	step.do("lost files are rebuilt", p.testLostFiles)
	step.doIfSlow("checks and conditions can fail", p.testOwnChecks)
	step.doIfSlow("charts from an archive, a repository and a registry", p.testChartSources)
	step.do("pruning leaves what is not devstack's", p.testPrune)
	step.doIfSlow("volumes, OnDelete, stringData and what an operator made", p.testAwkwardObjects)
	step.doIfSlow("failures come early and say why", p.testEarlyFailures)
	step.doIfSlow("a release recovers from a failure and from a kill", p.testReleaseRecovers)
	step.do("down", func(t *testing.T) { p.downLeavesNothing(t) })
}

// plan returns the steps of a dry run as lines.
func (s *stack) plan(t *testing.T, args ...string) []string {
	t.Helper()
	var lines []string
	for _, step := range decode[struct {
		Steps []struct{ Action, What string }
	}](t, s.ok(t, words("up --dry-run -o json", args...)...)).Steps {
		lines = append(lines, step.Action+" "+step.What)
	}
	return lines
}

func (s *stack) wantPlan(t *testing.T, args []string, want ...string) {
	t.Helper()
	if got := s.plan(t, args...); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the plan is %q, want %q", got, want)
	}
}

func (p *project) store(t *testing.T, replica int) string {
	t.Helper()
	return strings.Split(p.env(t)["STORES"], ",")[replica]
}

func (p *project) testStart(t *testing.T) {
	p.ok(t, "init")
	wantPhrases(t, p.ok(t, "up", "--dry-run"), "cluster "+p.name, "component etcd")
	p.wantNothingLeft(t)
	p.ok(t, "up")
}

func (p *project) testInstall(t *testing.T) {
	p.copyFiles(t)
	wantPhrases(t, strings.Join(p.plan(t), "\n"), "load image "+p.image, "create Namespace data", "create Helm release shop/shop", "create Widget widgets/first")
	p.wantObjects(t, false, "namespaces data")

	r := p.exits(t, 0, words("up -v -o json"))
	if strings.Contains(r.stdout+r.stderr, "w0rd") {
		t.Errorf("the password is in the output:\n%s%s", r.stdout, r.stderr)
	}
	var names []string
	for _, c := range decode[status](t, r.stdout).Components {
		names = append(names, c.Name)
	}
	if want := words("etcd dns operator store seed shop web"); !slices.Equal(names, want) {
		t.Errorf("the components are %v, want %v", names, want)
	}

	const first, second = "store-0.store.data.svc.cluster.local", "store-1.store.data.svc.cluster.local"
	env, store := p.env(t), p.store(t, 1)
	wantAnswer(t, p.store(t, 0)+"/notes", "seed pre-install")
	wantAnswer(t, store+"/args", "self="+second+"\npeer="+first+"\npeer="+second+"\nstore-1 $(echo "+second+") $(POD_NAME)")
	wantAnswer(t, store+"/env?PASSWORD", password)
	wantAnswer(t, store+"/env?A_URL", "http://"+first+":8080,"+second+":8080")
	wantAnswer(t, store+"/file/etc/store.conf", "me "+second+"\npeer "+first+"\npeer "+second+"\n")
	wantAnswer(t, store+"/file/etc/as-it-is", "{{self}} ${NOT_EXPANDED}\n")
	wantPhrases(t, p.ok(t, "dns", "lookup", "_gossip._udp.store.data.svc.cluster.local", "SRV"), "7946 "+first, "7946 "+second)
	if limit := p.pods(t, "app.kubernetes.io/name=store")[0].Spec.Containers[0].Resources.Limits.Memory(); limit.String() != "64Mi" {
		t.Errorf("the memory limit is %s", limit)
	}

	wantAnswer(t, env["WEB_ADDR"]+"/file/version", "v1")
	wantAnswer(t, env["SHOP_ADDR"]+"/args", "from the file\n1.30\nnone")
	if labels := p.pods(t, "app=shop")[0].Labels; labels["app.example.com/teamName"] != "Blue" || labels["fromFile"] != "yes" {
		t.Errorf("the shop's labels are %v", labels)
	}
	p.wantField(t, "deployments default/dev-web", "the-team", "metadata", "labels", "app.kubernetes.io/managed-by")
	p.wantField(t, "secrets shop/sh.helm.release.v1.shop.v1", "deployed", "metadata", "labels", "status")
	p.wantObjects(t, true, "widgets widgets/first", "orders first")
	p.wantObjects(t, false, "jobs shop/pre-install", "pods shop/test")

	wantPhrases(t, p.ok(t, "logs", "store"), "[store-0] ", "[store-1] ", "serving with")
	wantPhrases(t, p.ok(t, "image", "ls"), p.image, "operator, seed, shop, store, web")
	wantPhrases(t, p.ok(t, "check"), "13 of 13 checks passed")
}

func (p *project) testSecondUp(t *testing.T) {
	before := p.versions(t)
	p.wantPlan(t, nil)
	p.ok(t, "up")
	for object, version := range p.versions(t) {
		if before[object] != version {
			t.Errorf("%s was written", object)
		}
	}
}

func (p *project) testDrift(t *testing.T) {
	p.delete(t, "services shop/shop")
	p.delete(t, "widgets widgets/first")
	p.patch(t, "statefulsets data/store", `{"spec": {"replicas": 1}}`)
	p.wantUnready(t, "degraded", "operator", "store", "shop")
	wantPhrases(t, strings.Join(p.plan(t), "\n"), "update StatefulSet data/store", "create Widget widgets/first", "restore Helm release shop/shop")

	p.ok(t, "up")
	p.wantObjects(t, true, "services shop/shop", "widgets widgets/first", "pods data/store-1")
	p.wantObjects(t, false, "secrets shop/sh.helm.release.v1.shop.v2")
	wantAnswer(t, p.store(t, 0)+"/notes", "seed pre-install")
}

func (p *project) testRebuild(t *testing.T) {
	etcd, env := p.processes(t, etcdPods), p.env(t)
	p.buildImage(t, "v2")
	p.wantPlan(t, nil, "load image "+p.image, "update StatefulSet data/store", "replace Job default/seed", "update Deployment widgets/operator",
		"update Deployment default/dev-web", "update DaemonSet default/dev-agent", "update Helm release shop/shop")
	p.ok(t, "up")
	for _, address := range []string{env["WEB_ADDR"], env["SHOP_ADDR"], p.store(t, 0), p.store(t, 1)} {
		wantAnswer(t, address+"/file/version", "v2")
	}
	wantAnswer(t, p.store(t, 0)+"/notes", "seed post-upgrade")
	if !slices.Equal(etcd, p.processes(t, etcdPods)) {
		t.Error("etcd was restarted")
	}
}

func (p *project) testExpose(t *testing.T) {
	before := p.env(t)
	p.delete(t, "pods default/"+p.pods(t, "app=web")[0].Name)
	p.ok(t, "up", "--set", "workloads.web.expose.A_SECOND={service: dev-web}")
	after := p.env(t)
	wantAnswer(t, after["A_SECOND"]+"/file/version", "v2")
	wantAnswer(t, before["WEB_ADDR"]+"/file/version", "v2")
	if delete(after, "A_SECOND"); !maps.Equal(before, after) {
		t.Errorf("the variables were %v, and are %v", before, after)
	}
	p.exits(t, 2, words("up --set workloads.web.expose.WEB_ADDR.hostPort=18080"), "hostPort needs port 18080", "--recreate")
	p.exits(t, 2, words("up --set workloads.store.headless.replicas=20"), "16 ports for expose", "--recreate")
	p.exits(t, 2, words("up --set cluster.kind.featureGates.Any=true"), "cluster.kind has changed", "--recreate")
}

// restarted runs devstack, and returns the apps whose pods are other ones afterwards.
func (p *project) restarted(t *testing.T, args ...string) []string {
	t.Helper()
	selectors := map[string]string{
		"etcd": etcdPods, "store": "app.kubernetes.io/name=store", "seed": "job-name=seed",
		"operator": "app=operator", "web": "app=web", "agent": "app=agent", "shop": "app=shop,pod-template-hash",
	}
	before := map[string][]string{}
	for app, selector := range selectors {
		before[app] = p.processes(t, selector)
	}
	p.ok(t, args...)
	var apps []string
	for _, app := range slices.Sorted(maps.Keys(selectors)) {
		after := p.processes(t, selectors[app])
		if !slices.ContainsFunc(after, func(process string) bool { return slices.Contains(before[app], process) }) {
			apps = append(apps, app)
		} else if !slices.Equal(after, before[app]) {
			t.Errorf("%s has old and new pods: %v", app, after)
		}
	}
	return apps
}

func (p *project) testWorkloadReset(t *testing.T) {
	store := p.store(t, 0)
	// It shares the labels of devstack's pods, and is not one of them.
	p.create(t, "pods shop/by-hand", fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {labels: {app: shop}},
spec: {containers: [{name: app, image: %s, imagePullPolicy: Never, args: [serve]}]}}`, p.image))
	// reset works from what up stored.
	check(t, os.Rename(filepath.Join(p.dir, "seed"), filepath.Join(p.dir, "moved")))
	wantPhrases(t, p.ok(t, "reset", "store", "--dry-run"), "Would wipe: the pods of store, the pods of seed, the pods of shop\n")

	for _, c := range []struct{ reset, restarts string }{
		{"reset", "agent etcd seed shop store web"},
		{"reset store", "seed shop store"},
		{"reset etcd operator", "agent etcd operator web"},
	} {
		fetch(t, "GET", store+"/notes?add=by-hand", "")
		if got := p.restarted(t, words(c.reset)...); !slices.Equal(got, words(c.restarts)) {
			t.Errorf("%s restarted %v, want %s", c.reset, got, c.restarts)
		}
		if strings.Contains(c.restarts, "store") {
			wantAnswer(t, store+"/notes", "seed pre-install")
		}
	}
	p.wantObjects(t, true, "pods shop/by-hand")
	p.delete(t, "pods shop/by-hand")
	check(t, os.Rename(filepath.Join(p.dir, "moved"), filepath.Join(p.dir, "seed")))
}

func (p *project) testRestartsArePlanned(t *testing.T) {
	p.deletePodByHand(t, etcdPods)
	planned := slices.DeleteFunc(p.plan(t), func(step string) bool { return !strings.HasPrefix(step, "restart ") })
	if !slices.Equal(planned, []string{"restart workload web"}) {
		t.Errorf("the plan has %q", planned)
	}
	if got := p.restarted(t, "up"); !slices.Equal(got, words("agent web")) { // both are of that workload
		t.Errorf("up restarted %v", got)
	}
	p.wantPlan(t, nil)
}

func (p *project) testKilledReset(t *testing.T) {
	reset := p.command(t.Context(), "devstack", "reset", "store")
	check(t, reset.Start())
	eventually(t, "the shop to stop", func() error {
		if len(p.pods(t, "app=shop")) > 0 {
			return errors.New("it has a pod")
		}
		return nil
	})
	check(t, reset.Process.Kill())
	_ = reset.Wait()
	wantPhrases(t, fmt.Sprint(p.wantState(t, "degraded").Components), "a reset that has not finished")
	p.ok(t, "up")
	wantAnswer(t, p.env(t)["SHOP_ADDR"]+"/file/version", "v2")
}

func (p *project) testOwnChecks(t *testing.T) {
	p.write(t, "broken", "")
	p.write(t, "failing.yaml", `
apiVersion: devstack/v1
checks:
  from-the-host: {timeout: 2s}
  not-found: {http: "http://{{env WEB_ADDR}}/absent"}
  nobody-listens: {tcp: "127.0.0.1:1"}
  no-name: {dns: absent.devstack.test}
  one-replica-differs: {workload: store, path: /notes, contains: [seed]}
  expected-404: {http: "http://{{env WEB_ADDR}}/absent", status: 404}
`)
	r := p.exits(t, 1, words("up --profile devstack.yaml --profile failing.yaml"),
		"check from-the-host failed", "exit status 3", "broken, with ${E2E_PASSWORD}", "checks.from-the-host.timeout")
	p.wantFailedChecks(t, `pod store-1: "seed" is not in the answer`, "from-the-host", "no-name", "nobody-listens", "not-found", "one-replica-differs")
	if output := r.stderr + p.run(t, "check", "-v", "-o", "json").stdout; strings.Contains(output, "w0rd") {
		t.Errorf("the password is in:\n%s", output)
	}
	check(t, os.Remove(filepath.Join(p.dir, "broken")))

	wait := words("up --yes --set", "workloads.operator.wait=[{for: condition=Built, object: widget/first}, {for: 'jsonpath={.status.phase}=Done', object: widgets.example.com/first}]")
	p.exits(t, 1, append(wait, "--timeout=8s"), "operator is not ready", "has no condition Built")
	p.patch(t, "widgets widgets/first", `{"status": {"phase": "Done", "conditions": [{"type": "Built", "status": "True"}]}}`)
	p.ok(t, wait...)
	p.patch(t, "widgets widgets/first", `{"status": {"phase": "Undone"}}`)
	wantPhrases(t, fmt.Sprint(p.wantState(t, "degraded").Components), `the value is "Undone"`)
}

func (p *project) testChartSources(t *testing.T) {
	p.packageChart(t, "1.0.0", p.dir)
	p.write(t, "charts.yaml", fmt.Sprintf(`
apiVersion: devstack/v1
extends: [devstack.yaml]
workloads:
  archive: {helm: {chart: note-1.0.0.tgz, values: {widget: of-a-chart}}}
  repository: {helm: {chart: note, repo: %q, version: 2.0.0, username: me, password: "${E2E_PASSWORD}"}}
  registry: {helm: {chart: %q}}
`, p.serveRepository(t, "2.0.0", "2.1.0"), p.serveOCI(t, "3.0.0")))
	up := words("up --profile charts.yaml")
	p.exits(t, 2, append(up, "--set", "workloads.repository.helm.version=9"), "charts.yaml:6:", `chart "note" version "9" not found`)
	p.exits(t, 2, append(up, "--set", "workloads.repository.helm.password=wrong"), "401")
	p.exits(t, 1, append(up, "--set", "workloads.repository.helm.repo=http://127.0.0.1:1"), "cannot get the chart of repository")

	// The chart's Widget meets a webhook that is starting.
	p.delete(t, "pods widgets/"+p.pods(t, "app=operator")[0].Name)
	p.ok(t, up...)
	for release, version := range map[string]string{"archive": "1.0.0", "repository": "2.0.0", "registry": "3.0.0"} {
		p.wantField(t, "configmaps default/"+release, version, "data", "version")
	}
	p.wantField(t, "secrets default/sh.helm.release.v1.archive.v1", "deployed", "metadata", "labels", "status")
	p.wantPlan(t, words("--profile charts.yaml --set workloads.repository.helm.version=^2"), "update Helm release default/repository")
	p.exits(t, 1, append(up, "--set", "workloads.archive.helm.values.widget=forbidden"), "archive is not ready", "denied the request")

	p.exits(t, 2, words("up"), "charts.yaml", "--name", "--yes")
	p.ok(t, "up", "--yes")
	p.wantObjects(t, false, "configmaps default/archive", "configmaps default/registry", "widgets default/of-a-chart")
}

func (p *project) testPrune(t *testing.T) {
	const configMap = "{apiVersion: v1, kind: ConfigMap, data: {mine: kept}}"
	p.create(t, "configmaps data/by-hand", configMap)
	p.create(t, "configmaps of-the-chart/by-hand", configMap)
	p.create(t, "configmaps default/borrowed", configMap)
	p.create(t, "orders by-hand", "{apiVersion: example.com/v1, kind: Order}")
	p.write(t, "seed/more.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: borrowed}, data: {theirs: added}}\n---\n"+
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: moves}}")
	p.ok(t, "up")
	p.wantField(t, "configmaps default/borrowed", "added", "data", "theirs")
	moves := p.object(t, "configmaps default/moves").GetUID()

	p.write(t, "other/moves.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: moves}}")
	p.write(t, "devstack.yaml", "apiVersion: devstack/v1\nworkloads: {other: {manifests: [other]}}")
	plan := strings.Join(p.plan(t), "\n")
	wantPhrases(t, plan, "delete Helm release shop/shop", "delete Namespace shop", "delete CustomResourceDefinition widgets.example.com",
		"keep Namespace data", "keep CustomResourceDefinition orders.example.com")
	if strings.Contains(plan, "borrowed") || strings.Contains(plan, "moves") {
		t.Errorf("the plan is:\n%s", plan)
	}

	// The shop's pre-delete hook fails unless the store, which it needs, goes after it.
	p.exits(t, 0, words("up"), "Namespace data has left the profile, but stays: ConfigMap data/by-hand", "Order by-hand would go with it")
	p.wantObjects(t, false, "namespaces shop", "namespaces widgets", "customresourcedefinitions widgets.example.com", "orders first",
		"statefulsets data/store", "pods data/store-0", "secrets data/store-files", "deployments default/dev-web", "jobs default/seed")
	p.wantObjects(t, true, "configmaps data/by-hand", "configmaps of-the-chart/by-hand", "orders by-hand")
	p.wantField(t, "configmaps default/borrowed", "kept", "data", "mine")
	services, err := p.kube(t).CoreV1().Services("").List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/managed-by=devstack"})
	check(t, err)
	if len(services.Items) != 2 || p.env(t)["WEB_ADDR"] != "" || p.object(t, "configmaps default/moves").GetUID() != moves {
		t.Errorf("devstack has %d Services and the variables %v, or made the ConfigMap that moved again", len(services.Items), p.env(t))
	}
}

func (p *project) testAwkwardObjects(t *testing.T) {
	declare := func(version string) {
		p.write(t, "other/awkward.yaml", strings.ReplaceAll(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: VERSION}
spec: &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData: {VERSION: text}
---
apiVersion: example.com/v1
kind: Order
metadata: {name: operated}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  updateStrategy: {type: OnDelete}
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete, whenDeleted: Delete}
  selector: {matchLabels: {app: db}}
  volumeClaimTemplates: [{metadata: {name: own}, spec: *claim}]
  template:
    metadata: {labels: {app: db}}
    spec:
      volumes: [{name: shared, persistentVolumeClaim: {claimName: VERSION}}]
      containers: [{name: db, image: e2e-app, args: [serve, VERSION], readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}}]
`, "VERSION", version))
	}
	declare("first")
	p.ok(t, "up")
	declare("second")
	p.ok(t, "up")
	p.wantObjects(t, false, "persistentvolumeclaims default/first")
	p.wantField(t, "secrets default/keys", "", "data", "first")
	p.wantField(t, "secrets default/keys", "dGV4dA==", "data", "second")

	p.create(t, "deployments default/operated", fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment,
metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Order, name: operated, uid: %s}]},
spec: {selector: {matchLabels: {app: db2}}, template: {metadata: {labels: {app: db2}},
spec: {containers: [{name: app, image: %s, imagePullPolicy: Never, args: [serve]}]}}}}`, p.object(t, "orders operated").GetUID(), p.image))
	eventually(t, "the operator's pod", func() error {
		if pods := p.pods(t, "app=db2"); len(pods) == 0 || len(pods[0].Status.ContainerStatuses) == 0 {
			return errors.New("there is none")
		}
		return nil
	})
	const both = "app in (db, db2)"
	before, claim := p.pods(t, both), p.object(t, "persistentvolumeclaims default/own-db-0").GetUID()
	p.ok(t, "reset", "other")
	after := p.pods(t, both)
	if len(after) != 2 || after[0].UID == before[0].UID || after[1].UID == before[1].UID || before[0].Spec.Containers[0].Args[1] != "second" {
		t.Errorf("the pods were %v, and are %v", before, after)
	}
	if live := p.object(t, "persistentvolumeclaims default/own-db-0"); live == nil || live.GetUID() != claim || live.GetDeletionTimestamp() != nil {
		t.Errorf("the StatefulSet's claim is %v", live)
	}
	check(t, os.Remove(filepath.Join(p.dir, "other/awkward.yaml")))
}

func (p *project) testEarlyFailures(t *testing.T) {
	// With the default of 10 minutes, a failure that waited for the deadline would look the same.
	fails := func(manifest string, phrases ...string) {
		t.Helper()
		p.write(t, "other/bad.yaml", manifest)
		if r := p.exits(t, 1, words("up --timeout 3m"), phrases...); strings.Contains(r.stderr, "timed out") {
			t.Errorf("it waited for the deadline:\n%s", r.stderr)
		}
	}
	deployment := func(pod string) string {
		return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: bad}, spec: {selector: {matchLabels: {app: bad}}, " +
			"template: {metadata: {labels: {app: bad}}, spec: {terminationGracePeriodSeconds: 1, " + pod + "}}}}\n---\n"
	}
	absent := startRegistry(t) + "/absent:v1"
	fails(deployment("containers: [{name: app, image: '"+absent+"'}]"), "cannot get image "+absent)
	p.wantObjects(t, false, "deployments default/bad")
	fails(deployment("imagePullSecrets: [{name: login}], containers: [{name: app, image: '"+absent+"'}]"), "the nodes must", "pod bad-", "cannot get image "+absent)
	fails(deployment("initContainers: [{name: first, image: e2e-app, args: [fail, no database]}], containers: [{name: app, image: e2e-app, args: [serve]}]"),
		"keeps crashing", "no database")

	repaired := deployment("containers: [{name: app, image: e2e-app, args: [serve]}]")
	job := "{apiVersion: batch/v1, kind: Job, metadata: {name: bad}, spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: app, image: e2e-app, args: [%s]}]}}}}"
	fails(repaired+fmt.Sprintf(job, "fail, no such table"), "Job default/bad has failed", "no such table")
	fails("{apiVersion: v1, kind: Pod, metadata: {name: bad}, spec: {restartPolicy: Never, containers: [{name: app, image: e2e-app, args: [fail, gave up]}]}}",
		"Pod default/bad has failed", "gave up")
	fails("{apiVersion: v1, kind: ConfigMap, metadata: {name: bad}, somethingElse: 1}", "applying ConfigMap default/bad", "somethingElse")
	fails("{apiVersion: v1, kind: Service, metadata: {name: bad}, spec: {ports: [{port: 70000}]}}", "applying Service default/bad", "70000")

	p.write(t, "other/bad.yaml", repaired+"{apiVersion: v1, kind: Service, metadata: {name: bad}, spec: {selector: {app: bad}, ports: [{port: 81}]}}")
	p.ok(t, "up") // so that the pod's start is no part of the short wait
	p.exits(t, 1, words("up --timeout 10s --set workloads.other.expose.BAD.service=bad"), "nothing answers behind BAD")

	p.write(t, "other/bad.yaml", strings.Replace(deployment("containers: [{name: app, image: '"+absent+"'}]"), "spec: {", "spec: {replicas: 0, ", 1)+fmt.Sprintf(job, "get"))
	p.ok(t, "up", "--set", "workloads.other.skipImages=['"+absent+"']")
	check(t, os.Remove(filepath.Join(p.dir, "other/bad.yaml")))
}

func (p *project) testReleaseRecovers(t *testing.T) {
	withHook := func(args string) []string {
		return words("up --set workloads.note.helm.chart=charts/note --set", "workloads.note.helm.values.hook="+args)
	}
	killDuringHook := func() {
		t.Helper()
		up := p.command(t.Context(), "devstack", withHook("[serve]")...)
		check(t, up.Start())
		eventually(t, "the hook to run", func() error {
			if pods := p.pods(t, "app=hook"); len(pods) != 1 || pods[0].Spec.Containers[0].Args[0] != "serve" {
				return errors.New("not yet")
			}
			return nil
		})
		check(t, up.Process.Kill())
		_ = up.Wait()
	}

	// With this policy, Helm would meet the failed Job again.
	p.exits(t, 1, append(withHook("[fail, bad migration]"), "--set", "workloads.note.helm.values.policy=hook-succeeded"), "note is not ready", "bad migration")
	killDuringHook()
	p.wantField(t, "secrets default/sh.helm.release.v1.note.v2", "pending-install", "metadata", "labels", "status")
	p.ok(t, withHook("[get]")...)
	p.wantField(t, "secrets default/sh.helm.release.v1.note.v3", "deployed", "metadata", "labels", "status")

	killDuringHook()
	p.ok(t, withHook("[get]")...)
	p.wantField(t, "secrets default/sh.helm.release.v1.note.v5", "deployed", "metadata", "labels", "status")

	// The path in the --set is still relative to the folder in which it was given.
	elsewhere := *p.stack
	elsewhere.dir = t.TempDir()
	if plan := strings.Join(elsewhere.plan(t), "\n"); strings.Contains(plan, "note") {
		t.Errorf("the plan is:\n%s", plan)
	}
}
