package profile

import (
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"

	"devstack/internal/textfile"
)

// YAML writes the profile as a file that loads to the same.
func (p Profile) YAML() (string, error) { return p.YAMLWith(doubleDollars) }

// YAMLWith puts each value that is text through edit.
func (p Profile) YAMLWith(edit func(string) string) (string, error) {
	// By way of JSON, for its field names, and of a tree, for their order.
	data, err := json.Marshal(p)
	if err != nil {
		return "", err
	}
	var tree yaml.Node
	if err := yaml.Unmarshal(data, &tree); err != nil {
		return "", err
	}
	restyle(&tree, false, edit)
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(&tree); err != nil {
		return "", err
	}
	return out.String(), nil
}

func restyle(n *yaml.Node, isKey bool, edit func(string) string) {
	n.Style = 0
	if n.Tag == "!!str" {
		if _, staysText := textfile.Unquoted(n.Value).(string); !staysText {
			n.Style = yaml.DoubleQuotedStyle
		}
		if !isKey {
			n.Value = edit(n.Value)
		}
	}
	for i, child := range n.Content {
		restyle(child, n.Kind == yaml.MappingNode && i%2 == 0, edit)
	}
}

// doubleDollars leaves those that would not be read as anything else, such as the one in $(VAR).
func doubleDollars(text string) string {
	var out strings.Builder
	for i := range len(text) {
		if text[i] == '$' && i+1 < len(text) && (text[i+1] == '$' || text[i+1] == '{') {
			out.WriteByte('$')
		}
		out.WriteByte(text[i])
	}
	return out.String()
}
