package profile

import (
	"slices"
	"strings"
)

type nodeKind int

const (
	nullNode nodeKind = iota
	scalarNode
	listNode
	mapNode
)

// node is a value that remembers where it was written. Scalars stay text until their field's type is known, so that
// 1.30 and "3" mean what the writer meant. Nodes are never changed once built.
type node struct {
	kind    nodeKind
	at      position
	text    string
	items   []*node
	entries []entry
}

type entry struct {
	key   string
	at    position
	value *node
}

func (n *node) index(key string) int {
	return slices.IndexFunc(n.entries, func(e entry) bool { return e.key == key })
}

// find returns the value at a dotted path, or nil if it is absent or null.
func (n *node) find(path string) *node {
	for key := range strings.SplitSeq(path, ".") {
		i := n.index(key)
		if i < 0 || n.entries[i].value.kind == nullNode {
			return nil
		}
		n = n.entries[i].value
	}
	return n
}

func (n *node) without(key string) *node {
	rest := *n
	rest.entries = slices.DeleteFunc(slices.Clone(n.entries), func(e entry) bool { return e.key == key })
	return &rest
}

// merge lays over on top of base: maps merge by key, and anything else replaces. A null stays in the result, where it
// counts as absent, so that its key is still checked for spelling.
func merge(base, over *node) *node {
	if base.kind != mapNode || over.kind != mapNode {
		return over
	}
	merged := &node{kind: mapNode, at: over.at, entries: slices.Clone(base.entries)}
	for _, e := range over.entries {
		if i := merged.index(e.key); i >= 0 {
			merged.entries[i] = entry{e.key, e.at, merge(merged.entries[i].value, e.value)}
		} else {
			merged.entries = append(merged.entries, e)
		}
	}
	return merged
}
