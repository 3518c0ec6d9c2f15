package skydns

import (
	"slices"
	"strings"
	"testing"
)

var zones = []string{"devstack.test", "corp"}

func TestQualify(t *testing.T) {
	for typed, want := range map[string]string{
		"Web":                "web.devstack.test",
		"WEB.devstack.test.": "web.devstack.test",
		"corp":               "corp",
		"node.":              "node",
		"example.com":        "example.com",
	} {
		if got := Qualify(typed, zones); got != want {
			t.Errorf("%q is %q, want %q", typed, got, want)
		}
	}
}

// Stored records outlive the devstack that wrote them, and a later one must find the same key for the same address.
func TestLayout(t *testing.T) {
	got, err := A("web.devstack.test", zones, []string{"192.0.2.1", "192.0.2.1"})
	want := []Entry{{"/skydns/test/devstack/web/df6a599275d93e05", `{"host":"192.0.2.1","ttl":5,"targetstrip":1,"group":"web.devstack.test"}`}}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ name, address, phrase string }{
		{"web.corp", "10.0.0.256", "not an IPv4 address"},
		{"web.corp", "::1", "not an IPv4 address"},
		{"web.corp", "010.0.0.1", "not an IPv4 address"},
		{"*.corp", "192.0.2.1", "wildcards"},
		{"any.corp", "192.0.2.1", "as a wildcard"},
		{"a/b.corp", "192.0.2.1", "not a DNS name"},
		{"a..corp", "192.0.2.1", "not a DNS name"},
		{strings.Repeat("a", 64) + ".corp", "192.0.2.1", "not a DNS name"},
		{strings.Repeat("a.", 125) + "corp", "192.0.2.1", "253"},
		{"web.notcorp", "192.0.2.1", "none of the stack's zones"},
	} {
		if _, err := A(c.name, zones, []string{c.address}); err == nil || !strings.Contains(err.Error(), c.phrase) {
			t.Errorf("%s %s: %v, want %q", c.name, c.address, err, c.phrase)
		}
	}
}
