package profile

import (
	"github.com/goccy/go-yaml/token"

	"devstack/internal/problem"
)

// The limits are far above real use. docs/profiles.md states them.
const (
	maxFileMiB = 1
	maxLayers  = 200
	maxDepth   = 64
	// Of one file with its aliases expanded.
	maxValues = 200_000
	// Of all text, with aliases and variables expanded.
	maxTextMiB = 16

	maxWorkers   = 20
	maxWorkloads = 200
	maxReplicas  = 100
	// Of kcp's workspaces and users together.
	maxSeeds          = 200
	maxWorkspaceDepth = 16
	// MaxExposures is how many host ports workloads may have, all told.
	MaxExposures = 64

	tooDeep = "this is nested over the limit of %d levels"
)

// nestedTooDeep looks at the nesting that costs one character a level, on which the parser would take very long.
func nestedTooDeep(tokens token.Tokens) *token.Token {
	var open, onLine, line int
	for _, t := range tokens {
		if t.Position.Line != line {
			line, onLine = t.Position.Line, 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			open++
		case token.SequenceEndType, token.MappingEndType:
			open--
		case token.SequenceEntryType, token.MappingKeyType:
			onLine++
		}
		if open > maxDepth || onLine > maxDepth {
			return t
		}
	}
	return nil
}

// withinLimits walks a tree as its readers will, through each alias again, and stops at the first limit.
func withinLimits(root *node, problems *problem.List) bool {
	values := 0
	var walk func(n *node, depth int) bool
	walk = func(n *node, depth int) bool {
		if values++; values > maxValues {
			problems.Add(n.at.Position, "with its aliases expanded, the file is over the limit of %d values", maxValues)
			return false
		}
		if depth > maxDepth {
			problems.Add(n.at.Position, tooDeep, maxDepth)
			return false
		}
		for _, item := range n.items {
			if !walk(item, depth+1) {
				return false
			}
		}
		for _, e := range n.entries {
			if !walk(e.value, depth+1) {
				return false
			}
		}
		return true
	}
	return walk(root, 0)
}
