package profile

import (
	"slices"
	"strings"
)

// parseSet turns "path=value" into a layer. The value is text unless it is null or begins as a YAML list, map or
// quoted string does.
func parseSet(assignment string, problems *Problems) *node {
	path, text, hasValue := strings.Cut(assignment, "=")
	at := position{source: "--set " + path}
	keys := strings.Split(path, ".")
	if !hasValue || slices.Contains(keys, "") {
		problems.add(at, "write it as path=value, such as kcp.enabled=true")
		return nil
	}
	if keys[0] == extendsKey {
		problems.add(at, "extends works in files only; give --profile once for each profile")
		return nil
	}

	value := &node{kind: scalarNode, at: at, text: text}
	switch {
	case text == "null":
		value = &node{at: at}
	case strings.IndexAny(text, `[{"'`) == 0:
		if value = parse(at.source, []byte(text), problems); value == nil {
			return nil
		}
	}
	for _, key := range slices.Backward(keys) {
		value = &node{kind: mapNode, at: at, entries: []entry{{key, at, value}}}
	}
	return value
}
