package profile

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"devstack/internal/problem"
)

func TestProblemsInDNS(t *testing.T) {
	for content, phrase := range map[string]string{
		"{zones: [10.96.0.0/24]}":             "shadow the cluster's own reverse names in 10.96.0.0/16",
		"{zones: [244.10.in-addr.arpa]}":      "shadow the cluster's own reverse names in 10.244.0.0/16",
		"{zones: [arpa]}":                     "would shadow",
		"{zones: [192.0.2.0/25]}":             "use 192.0.2.0/24",
		"{zones: [300.in-addr.arpa]}":         "stands for no addresses",
		"{records: [{type: A}]}":              "dns.records[0].name: is missing",
		"{records: [{name: a, type: A}]}":     "needs a value",
		"{corefile: 'cluster.local:53 { }'}":  "would shadow",
		"{corefile: 'a.test 10.0.0.0/8 { }'}": "would shadow",
		"{corefile: 'a.test {'}":              "whole server blocks",
		"{corefile: log}":                     "whole server blocks",
		"{corefile: '# devstack: end'}":       "one of the marks",

		"{records: [{name: a, type: A, values: [10.0.0.256]}]}":                                 "p.yaml:2:17: dns.records[0]: \"10.0.0.256\" is not",
		"{records: [{name: a, type: A, values: [10.0.0.1], ttl: 0}]}":                           "would serve 0 as 300",
		"{records: [{name: a, type: TXT, values: [a]}, {name: A, type: CNAME, values: [b]}]}":   "only record",
		"{records: [{name: a, type: CNAME, values: [b]}, {name: b, type: CNAME, values: [a]}]}": "leads back",
		"{zones: [192.0.2.0/24], records: [{name: 192.0.2.1, type: PTR, values: [a., b.]}]}":    "only one",
	} {
		inFolder(t, "p.yaml", header+"dns: "+content)
		wantProblem(t, Input{Profiles: []string{"p.yaml"}}, phrase)
	}
	wantProblem(t, defaultWith("etcd.enabled=false", "etcd.keys.a=b"), "etcd is off")
	wantProblem(t, defaultWith("etcd.keys.a={host: b}"), "takes a single value")
}

func TestZonesAndRecordsAreSpeltOut(t *testing.T) {
	got := mustLoad(t, defaultWith("dns.zones=[192.0.2.0/24, '2001:db8::/32', a.test]", "dns.corefile=b.test { forward . 192.0.2.53 } # {",
		"dns.records=[{name: '*.Apps', type: a, values: [192.0.2.1]}]")).Profile.DNS
	if want := []string{"2.0.192.in-addr.arpa", "8.b.d.0.1.0.0.2.ip6.arpa", "a.test"}; !reflect.DeepEqual(got.Zones, want) ||
		!reflect.DeepEqual(got.Wildcards(), []string{"*.apps.a.test"}) || got.Seeds()[0].String() != "*.apps.a.test A 192.0.2.1" {
		t.Errorf("got %+v", got)
	}
}

func TestKeysFromFiles(t *testing.T) {
	inFolder(t,
		"team/p.yaml", header+"etcd:\n  keys: {/inline: wins, /file: {from: blob}}\n  keyFiles: [a.yaml, b.json, empty.yaml]\n",
		"team/blob", "\xff\x00\r\n",
		"team/a.yaml", "---\n/inline: loses\n/version: &v 1.30\n/again: *v\n/empty:\n/bytes: !!binary /w==\n/later: a\n/text: ${AS_IT_IS}\n",
		"team/b.json", `{"/later": "b\/\ud83d\ude00"}`,
		"team/empty.yaml", "# nothing yet\n")
	loaded := mustLoad(t, Input{Profiles: []string{"team/p.yaml"}})
	var problems problem.List
	got := map[string]string{}
	for key, value := range loaded.KeysInFiles(&problems) {
		got[key] = string(value)
	}
	want := map[string]string{"/file": "\xff\x00\r\n", "/version": "1.30", "/again": "1.30", "/empty": "", "/bytes": "\xff", "/later": "b/😀", "/text": "${AS_IT_IS}"}
	if len(problems) > 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, %v", got, problems)
	}

	var stored Etcd
	text, _ := json.Marshal(loaded.Profile.Etcd)
	if err := json.Unmarshal(text, &stored); err != nil || !reflect.DeepEqual(stored, loaded.Profile.Etcd) || !strings.Contains(string(text), `"/inline":"wins"`) {
		t.Errorf("%s came back as %+v, %v", text, stored, err)
	}
}

func TestProblemsInKeyFiles(t *testing.T) {
	for content, phrase := range map[string]string{
		"/a: 1\n/a: 2\n":      "keys.yaml:2:1: /a is given twice",
		"/a: {host: b}\n":     "takes a single value",
		"- a\n":               "is one map",
		"/a: 1\n---\n/b: 2\n": "second YAML document",
		"/a: [\n":             "not valid YAML",
		"/a: !!binary '*'\n":  "not base64",
	} {
		inFolder(t, "keys.yaml", content)
		var problems problem.List
		mustLoad(t, defaultWith("etcd.keyFiles=[keys.yaml]")).KeysInFiles(&problems)
		if len(problems) != 1 || !strings.Contains(problems[0], phrase) {
			t.Errorf("%q: %v, want %q", content, problems, phrase)
		}
	}
}
