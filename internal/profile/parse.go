package profile

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Where YAML needs a space: in the indentation, and after a key or a list's hyphen.
var noBreakSpace = regexp.MustCompile(`(?m)^ *(-|\w+:)?\x{a0}`)

// parse reads the one YAML document in data. It returns nil, with a problem, if there is none to be had.
func parse(source string, data []byte, problems *Problems) *node {
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	if err != nil || strings.ContainsAny(text, "\x00\ufffd") {
		problems.add(position{source: source}, "this is not UTF-8 or UTF-16 text; save it as UTF-8")
		return nil
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if found := noBreakSpace.FindStringIndex(text); found != nil {
		lines := strings.Split(text[:found[1]], "\n")
		at := position{source, len(lines), utf8.RuneCountInString(lines[len(lines)-1])}
		problems.add(at, "this is a no-break space, as in text copied from a web page; type an ordinary one")
		return nil
	}

	c := converter{source: source, anchors: map[string]*node{}, problems: problems}
	var found *node
	for _, document := range documents(lexer.Tokenize(text)) {
		file, err := parser.Parse(document, 0)
		if err != nil {
			at, message := position{source: source}, err.Error()
			if syntax, ok := errors.AsType[yaml.Error](err); ok {
				at, message = c.position(syntax.GetToken()), syntax.GetMessage()
			}
			problems.add(at, "not valid YAML: %s", message)
			return nil
		}
		for _, doc := range file.Docs {
			switch value := c.convert(doc.Body); {
			case value.kind == nullNode:
			case found != nil:
				problems.add(value.at, "a second YAML document begins here; a profile is one document, so merge them or use extends")
				return nil
			default:
				found = value
			}
		}
	}
	if found == nil {
		problems.add(position{source: source}, "there is nothing in it; a profile begins with \"apiVersion: %s\"", APIVersion)
	}
	return found
}

// documents splits at the markers, because the parser drops whatever follows an empty document.
func documents(tokens token.Tokens) []token.Tokens {
	all := []token.Tokens{nil}
	for _, t := range tokens {
		switch t.Type {
		case token.DocumentHeaderType, token.DocumentEndType:
			if last := all[len(all)-1]; len(last) > 0 && last[0].Type == token.DirectiveType {
				all = all[:len(all)-1]
			}
			all = append(all, nil)
		case token.CommentType:
		default:
			all[len(all)-1] = append(all[len(all)-1], t)
		}
	}
	return all
}

// converter turns the parser's syntax tree into nodes, resolving anchors and merge keys.
type converter struct {
	source   string
	anchors  map[string]*node
	problems *Problems
}

func (c converter) position(t *token.Token) position {
	if t == nil {
		return position{source: c.source}
	}
	return position{c.source, t.Position.Line, t.Position.Column}
}

func (c converter) convert(syntax ast.Node) *node {
	if syntax == nil {
		return &node{}
	}
	at := c.position(syntax.GetToken())
	switch s := syntax.(type) {
	case *ast.NullNode:
		return &node{at: at}
	case *ast.TagNode:
		return c.convert(s.Value)
	case *ast.MappingKeyNode:
		return c.convert(s.Value)
	case *ast.AnchorNode:
		value := c.convert(s.Value)
		c.anchors[s.Name.GetToken().Value] = value
		return value
	case *ast.AliasNode:
		name := s.Value.GetToken().Value
		if value, ok := c.anchors[name]; ok {
			return value
		}
		c.problems.add(at, "*%s names no anchor; write &%s above it, or quote the value", name, name)
		return &node{at: at}
	case *ast.SequenceNode:
		list := &node{kind: listNode, at: at}
		for _, item := range s.Values {
			list.items = append(list.items, c.convert(item))
		}
		return list
	case *ast.MappingNode:
		return c.mapping(at, s.Values)
	case *ast.LiteralNode:
		return &node{kind: scalarNode, at: at, text: s.Value.Value}
	default:
		return &node{kind: scalarNode, at: at, text: s.GetToken().Value}
	}
}

func (c converter) mapping(at position, pairs []*ast.MappingValueNode) *node {
	result := &node{kind: mapNode, at: at}
	var inherited []*node
	for _, pair := range pairs {
		key, value := c.convert(pair.Key), c.convert(pair.Value)
		switch {
		case !pair.Key.IsMergeKey():
			result.entries = append(result.entries, entry{key.text, key.at, value})
		case value.kind == listNode:
			inherited = append(inherited, value.items...)
		default:
			inherited = append(inherited, value)
		}
	}
	for _, parent := range inherited {
		if parent.kind != mapNode {
			c.problems.add(parent.at, "<< merges maps only")
		}
		for _, e := range parent.entries {
			if result.index(e.key) < 0 {
				result.entries = append(result.entries, e)
			}
		}
	}
	return result
}
