package profile

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"devstack/internal/problem"
	"devstack/internal/textfile"
)

const (
	maxKeyFileMiB = 64
	// Above etcd's own limit, about which the caller has more to say.
	maxValueFileMiB = 16
)

// KeysInFiles reads the seeds whose values are not in the profile itself.
func (l Loaded) KeysInFiles(problems *problem.List) map[string][]byte {
	keys := map[string][]byte{}
	for i, path := range l.Profile.Etcd.KeyFiles {
		if path == "" {
			continue // it could not be decoded
		}
		if data, err := textfile.Read(string(path), maxKeyFileMiB); err != nil {
			problems.Add(l.Where(itemPath("etcd.keyFiles", i)), "%v", err)
		} else if text, ok := textfile.Decode(problem.In(string(path)), data, problems); ok {
			readKeyFile(problem.In(string(path)), text, keys, problems)
		}
	}
	for _, key := range sortedKeys(l.Profile.Etcd.Keys) {
		delete(keys, key)
		if path := l.Profile.Etcd.Keys[key].From; path != "" {
			var err error
			if keys[key], err = textfile.Read(string(path), maxValueFileMiB); err != nil {
				problems.Add(l.Where("etcd.keys."+key+".from"), "%v", err)
			}
		}
	}
	return keys
}

// readKeyFile takes each value as it is written, with no variables in it.
func readKeyFile(source problem.Position, text string, keys map[string][]byte, problems *problem.List) {
	// JSON has escapes that YAML lacks.
	var texts map[string]string
	if json.Unmarshal([]byte(text), &texts) == nil {
		for key, value := range texts {
			keys[key] = []byte(value)
		}
		return
	}
	root := onlyDocument(source, text, problems)
	if root == nil {
		return
	}
	if root.Kind != yaml.MappingNode {
		problems.Add(source.At(root.Line, root.Column), "a file of keys is one map, such as {/config/mode: dev}")
		return
	}
	seen := map[string]bool{}
	for i := 0; i < len(root.Content); i += 2 {
		key, value := root.Content[i], root.Content[i+1]
		if value.Kind == yaml.AliasNode {
			value = value.Alias
		}
		content := value.Value
		switch at := source.At(key.Line, key.Column); {
		case key.Kind != yaml.ScalarNode || value.Kind != yaml.ScalarNode:
			problems.Add(at, "%s takes a single value, not a list or a map; put quotes around one that has {, [ or \": \"", key.Value)
		case seen[key.Value]:
			problems.Add(at, "%s is given twice; remove one", key.Value)
		case value.Tag == "!!binary" && value.Decode(&content) != nil:
			problems.Add(at, "the value of %s is not base64", key.Value)
		default:
			keys[key.Value], seen[key.Value] = []byte(content), true
		}
	}
}

// onlyDocument returns nil for a file with nothing in it, and after a problem.
func onlyDocument(source problem.Position, text string, problems *problem.List) (root *yaml.Node) {
	if textfile.NoBreakSpace(source, text, problems) {
		return nil
	}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root
		case err != nil:
			problems.Add(source, "not valid YAML: %s", strings.TrimPrefix(err.Error(), "yaml: "))
			return nil
		case len(document.Content) == 0 || document.Content[0].Tag == "!!null":
		case root != nil:
			problems.Add(source.At(document.Line, document.Column), "a second YAML document begins here; a file of keys is one map")
			return nil
		default:
			root = document.Content[0]
		}
	}
}
