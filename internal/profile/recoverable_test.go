package profile

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
)

func TestRecoverableHasNothingOfTheHost(t *testing.T) {
	inFolder(t, "p.yaml", header+`extends: [kcp]
cluster: {kind: {nodes: [{extraMounts: [{hostPath: host-a, containerPath: /a}]}]}}
etcd: {keys: {a: {from: host-b}, b: "${ZONE}"}, keyFiles: [host-c]}
kcp: {workspaces: {"root:a": {manifests: [host-d]}}}
workloads:
  a: {manifests: [host-e]}
  b: {kustomize: host-f}
  c: {helm: {chart: host-g, valuesFiles: [host-h]}}
  d: {helm: {chart: d, repo: "https://host-i.example", password: "${SECRET}"}}
  e: {headless: {image: e, files: {/e: {from: host-j}}}}
checks:
  runs: {exec: [host-k]}
  asks: {dns: web}
`)
	loaded := mustLoad(t, Input{Profiles: []string{"multinode", "p.yaml"}, Set: []string{"workloads.a.manifests=[host-l]"}})
	kept, err := loaded.Recoverable()
	text, _ := json.Marshal(kept)
	if err != nil || strings.Contains(string(text), "host-") || strings.Contains(string(text), filepath.Dir(loaded.Files[0])) || strings.Contains(string(text), "SECRET") {
		t.Errorf("%v: %s", err, text)
	}
	if len(kept.Profile.Checks) != 1 || !kept.Recovered || kept.Variables["ZONE"] == "" || kept.Projects[0] != PathDigest(loaded.Input.Profiles[1]) {
		t.Errorf("too little is left: %s", text)
	}
	if len(loaded.Profile.Checks) != 2 || loaded.Profile.Workloads["d"].Helm.Password == "" {
		t.Error("the original has changed")
	}

	if builtIn, err := mustLoad(t, Input{Profiles: []string{"nsq"}}).Recoverable(); err != nil || builtIn.Recovered {
		t.Errorf("a built-in profile is its own source: %v", err)
	}
	kept.Profile.Workloads["a"] = Workload{Expose: map[string]Expose{"A=$(id)": {}}}
	if _, err := kept.Recoverable(); err == nil {
		t.Error("a variable that a shell would run was accepted")
	}
	kept.Profile.Workloads = map[string]Workload{"a/../../b": {}}
	if _, err := kept.Recoverable(); err == nil {
		t.Error("a name that leads out of the stack's folder was accepted")
	}
}

func TestShareableHidesWhatLooksSecret(t *testing.T) {
	inFolder(t, "p.yaml", header+`workloads:
  a: {inline: "{kind: Secret, stringData: {a: hush}}"}
  b: {helm: {chart: b, repo: "https://me:hush@example.com", password: "hush-${ZONE}",
    values: {auth: {users: [hush], pin: 987654}, image: shown, env: [{name: DB_PASSWORD, value: hush}]}}}
  c: {headless: {image: c, env: {API_TOKEN: hush, OTHER: "${ZONE}"}}}
`)
	loaded := mustLoad(t, Input{Profiles: []string{"p.yaml"}})
	text, err := loaded.Shareable()
	if err != nil || strings.Contains(text, "hush") || strings.Contains(text, "987654") || !strings.Contains(text, "image: shown") || !strings.Contains(text, "OTHER: ${ZONE}") {
		t.Errorf("%v:\n%s", err, text)
	}
}
