package placeholder

import (
	"slices"
	"strings"
	"testing"
)

var values = Values{Self: "me", Replicas: map[string][]string{"db": {"db-0", "db-1"}}, Env: map[string]string{"ADDR": "{{self}}"}}

func TestFill(t *testing.T) {
	for text, want := range map[Text][]string{
		"":                                {""},
		"{{ self }}:{{env ADDR}}":         {"me:{{self}}"},
		"{{each db}}={{each db}}{{self}}": {"db-0=db-0me", "db-1=db-1me"},
		`{{.Go}} {"a":{"b":1}} {{ $x }}`:  {`{{.Go}} {"a":{"b":1}} {{ $x }}`},
		`{{"{{"}}self}} {{{self}}}`:       {"{{self}} {me}"},
	} {
		if got := values.Fill(text); !slices.Equal(got, want) {
			t.Errorf("%s gave %q, want %q", text, got, want)
		}
	}
}

// kubernetesExpands does as the kubelet does to a container's command, with one variable.
func kubernetesExpands(text string) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		rest := text[i:]
		switch end := strings.IndexByte(rest, ')'); {
		case strings.HasPrefix(rest, "$$"):
			out.WriteByte('$')
			i++
		case strings.HasPrefix(rest, "$(") && end >= 0:
			if reference := rest[:end+1]; reference == "$(POD)" {
				out.WriteString("pod-0")
			} else {
				out.WriteString(reference)
			}
			i += end
		default:
			out.WriteByte(text[i])
		}
	}
	return out.String()
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"a {{self}} {{each db}}", `{{"\"}}"}}`, "$(echo {{self}} $$) $(POD) ${{self}}$", "{{env}} {{", "{\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		forPod, plain := values, values
		forPod.ForPod, forPod.Self, plain.Self = true, "$(POD)", "pod-0"
		quoted := Text(Quote(text) + "{{self}}")
		if got := forPod.Fill(quoted); len(got) != 1 || kubernetesExpands(got[0]) != text+"pod-0" {
			t.Errorf("%q, quoted as %s, gave %q", text, quoted, got)
		}

		_, err := Text(text).Parts()
		want, got := plain.Fill(Text(text)), forPod.Fill(Text(text))
		if err != nil && len(got) > 0 || err == nil && !Text(text).Has(Each) && len(got) != 1 {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
		// A container gets what was written, unless that refers to one of its variables.
		for i := range want {
			if !strings.Contains(want[i], "$(POD)") && kubernetesExpands(got[i]) != want[i] {
				t.Errorf("%q gave %q, and should come to %q", text, got[i], want[i])
			}
		}
	})
}
