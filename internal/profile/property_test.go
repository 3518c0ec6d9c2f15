package profile

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"devstack/internal/placeholder"
	"devstack/internal/problem"
)

// Few keys, so that layers meet often.
func randomMap(r *rand.Rand, depth int) map[string]any {
	entries := map[string]any{}
	for range r.IntN(4) {
		var value any
		switch r.IntN(6) {
		case 0:
			value = int64(r.IntN(3))
		case 1:
			value = fmt.Sprint("text ", r.IntN(3))
		case 2:
			value = []any{int64(r.IntN(3)), map[string]any{"in": "a list"}}[:r.IntN(3)]
		case 3:
		default:
			if depth > 0 {
				value = randomMap(r, depth-1)
			}
		}
		entries[[]string{"a", "A", "b.c", "d"}[r.IntN(4)]] = value
	}
	return entries
}

// model is the rule as the manual states it.
func model(base, over map[string]any) map[string]any {
	merged := maps.Clone(base)
	for key, value := range over {
		under, wasMap := merged[key].(map[string]any)
		if above, isMap := value.(map[string]any); wasMap && isMap {
			value = model(under, above)
		}
		merged[key] = value
	}
	return merged
}

func toJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestMergingProperties(t *testing.T) {
	inFolder(t)
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		layers := []map[string]any{randomMap(r, 3), randomMap(r, 3), randomMap(r, 3)}
		file := func(i int, extends string) string {
			return fmt.Sprintf("%sextends: [%s]\nworkloads: {w: {helm: {chart: /c, values: %s}}}", header, extends, toJSON(t, layers[i]))
		}
		inFolder(t, "0.yaml", file(0, ""), "1.yaml", file(1, ""), "2.yaml", file(2, ""), "extending.yaml", file(2, "0.yaml, 1.yaml"), "nothing.yaml", header)
		want := Freeform(model(model(layers[0], layers[1]), layers[2]))

		var assignments []string
		for key, value := range layers[2] {
			text, isText := value.(string)
			if !isText {
				text = toJSON(t, value)
			}
			assignments = append(assignments, "workloads.w.helm.values."+strings.ReplaceAll(key, ".", `\.`)+"="+text)
		}
		for property, input := range map[string]Input{
			"left to right":                {Profiles: []string{"0.yaml", "1.yaml", "2.yaml"}},
			"extends is the same":          {Profiles: []string{"extending.yaml"}},
			"--set is the same":            {Profiles: []string{"0.yaml", "1.yaml"}, Set: assignments},
			"twice is once":                {Profiles: []string{"0.yaml", "1.yaml", "1.yaml", "2.yaml", "2.yaml"}},
			"an empty one changes nothing": {Profiles: []string{"nothing.yaml", "0.yaml", "1.yaml", "nothing.yaml", "2.yaml", "nothing.yaml"}},
		} {
			if got := mustLoad(t, input).Profile.Workloads["w"].Helm.Values; !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, %s: %v gave %v, want %v", seed, property, layers, got, want)
			}
		}
	}
}

func TestNullUndoesAnyField(t *testing.T) {
	fields := []string{
		"cluster.workers=2", "cluster.kind.featureGates={A: true}", "etcd.enabled=false", "kcp.enabled=true", "kcp.hostPort=6443",
		"workloads.a={kustomize: /a}", "checks.b={tcp: 'a:1'}", "name=a", "cluster.serviceSubnet=10.1.0.0/24",
	}
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 1))
		var kept, all, undone []string
		for _, i := range r.Perm(len(fields)) {
			if path, _, _ := strings.Cut(fields[i], "="); r.IntN(2) == 0 {
				undone = append(undone, path+"=null")
			} else {
				kept = append(kept, fields[i])
			}
			all = append(all, fields[i])
		}
		got, want := mustLoad(t, defaultWith(append(all, undone...)...)).Profile, mustLoad(t, defaultWith(kept...)).Profile
		if toJSON(t, got) != toJSON(t, want) {
			t.Fatalf("seed %d: %v then %v gave %+v", seed, all, undone, got)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add(header + "etcd: &a {enabled: true}\nkcp: {<<: [*a]}\n")
	f.Add(header + "? name\n: !!str |\n  a\n---\n")
	f.Add(header + "workloads:\n  a:\n    headless: {image: a, ports: {b: 1}, ready: {}, args: ['{{each a}}']}\n    expose: {A: {}}\nchecks: {c: {workload: a}}")
	f.Fuzz(func(t *testing.T, content string) {
		var problems problem.List
		tree := parse(origin{}, []byte(content), &problems)
		if tree == nil {
			if len(problems) == 0 {
				t.Fatal("no profile and no problem")
			}
			return
		}
		var p Profile
		d := newDecoder(lookupEnv, &problems)
		d.decode("", tree, reflect.ValueOf(&p).Elem())
		if resolve(&p, d); len(problems) == 0 && (!p.Cluster.ServiceSubnet.Contains(p.Etcd.ClusterIP) || len(p.WorkloadNames()) != len(p.Workloads)) {
			t.Errorf("accepted %+v", p)
		}
	})
}

func FuzzSet(f *testing.F) {
	f.Add("dns.zones=['${ZONE:-a}']", "a: b # c=d")
	f.Add(`workloads.a\.b.helm={chart: a, values: {b: [1]}}`, `{"'`)
	f.Add("workloads.nsqd.expose.A={port: 4150, perReplica: yes}", "null")
	f.Fuzz(func(t *testing.T, assignment, text string) {
		loaded, problems := Load(Input{Profiles: []string{"nsq"}, Set: []string{assignment}}, lookupEnv)
		if _, err := loaded.Profile.YAML(); len(problems) == 0 && err != nil {
			t.Errorf("accepted %q, which cannot be shown: %v", assignment, err)
		}

		// Any text can be given: as it is or, where it begins like YAML, in quotes.
		written := strings.ReplaceAll(text, "$", "$$")
		if text == "null" || strings.IndexAny(text, `[{"'`) == 0 {
			if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
				return
			}
			written = strconv.Quote(written)
		}
		if got := mustLoad(t, defaultWith("etcd.keys.a="+written)).Profile.Etcd.Keys["a"]; string(got.Text) != text {
			t.Errorf("%q, written as %s, gave %q", text, written, got)
		}
	})
}

func FuzzExpand(f *testing.F) {
	f.Add("a ${V} $$ $(B) ${UNSET:-c} ${", "${V} {{self}} $$(A")
	f.Add("$$(", "{")
	f.Fuzz(func(t *testing.T, text, value string) {
		lookup := func(name string) (string, bool) { return value, name == "V" }
		if got, err := expand(text, lookup, asItIs); err == nil && !strings.Contains(text, "$") && got != text {
			t.Errorf("%q became %q", text, got)
		}
		// Doubling the dollar signs protects any text, and a value is never expanded again.
		if got, err := expand(strings.ReplaceAll(text, "$", "$$")+"${V}", lookup, asItIs); err != nil || got != text+value {
			t.Errorf("%q and %q became %q, %v", text, value, got, err)
		}
		got, err := expand("${V}{{self}}${V}", lookup, placeholder.Quote)
		if filled := (placeholder.Values{Self: "me"}).Fill(placeholder.Text(got)); err != nil || len(filled) != 1 || filled[0] != value+"me"+value {
			t.Errorf("%q became %q by way of %q, %v", value, filled, got, err)
		}
	})
}
