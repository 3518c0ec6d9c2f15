package profile

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"devstack/internal/problem"
	"devstack/internal/textfile"
)

// durableKey matches the ways in which people ask etcd or kcp for a volume or for more replicas.
var durableKey = regexp.MustCompile(`(?i)^(etcd|kcp)\.\w*(replica|members|persist|volume|storage|pvc|datadir|hostpath)`)

// decoder fills typed values from nodes, and goes on after a problem so that all are reported at once.
// A field's JSON name is its key.
type decoder struct {
	lookupEnv func(string) (string, bool)
	problems  *problem.List

	// origins has every value that was given, by its path.
	origins map[string]origin
	// failed has the paths that could not be decoded.
	failed map[string]bool
	// variables are those whose values were used.
	variables map[string]string
	// setDirs has the folder of each --set whose meaning depends on it.
	setDirs  map[string]string
	textSize int
}

func newDecoder(lookupEnv func(string) (string, bool), problems *problem.List) *decoder {
	return &decoder{
		lookupEnv: lookupEnv, problems: problems,
		origins: map[string]origin{}, failed: map[string]bool{}, variables: map[string]string{}, setDirs: map[string]string{},
	}
}

func (d *decoder) fail(path string, at origin, format string, args ...any) {
	d.failed[path] = true
	d.problems.Add(at.Position, format, args...)
}

func (d *decoder) decode(path string, n *node, target reflect.Value) {
	if n.absent() {
		return
	}
	d.origins[path] = n.at
	if value, ok := target.Addr().Interface().(*Value); ok && n.find("from") == nil {
		target = reflect.ValueOf(&value.Text).Elem()
	}
	switch _, freeform := target.Interface().(Freeform); {
	case isScalar(target):
		d.scalar(path, n, target)
	case target.Kind() == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		d.decode(path, n, target.Elem())
	case target.Kind() == reflect.Slice:
		d.list(path, n, target)
	case target.Kind() == reflect.Struct:
		d.fields(path, n, target)
	case n.kind != mapNode:
		d.fail(path, n.at, "%s takes a map, such as {name: value}", path)
	case freeform:
		target.Set(reflect.ValueOf(d.freeform(path, n)))
	default:
		d.entries(path, n, target)
	}
}

func (d *decoder) list(path string, n *node, target reflect.Value) {
	if n.kind != listNode {
		d.fail(path, n.at, "%s takes a list, such as [first, second]", path)
		return
	}
	target.Set(reflect.MakeSlice(target.Type(), len(n.items), len(n.items)))
	for i, item := range n.items {
		if item.absent() {
			d.fail(itemPath(path, i), item.at, "%s is empty; remove it, or put it in quotes", itemPath(path, i))
		}
		d.decode(itemPath(path, i), item, target.Index(i))
	}
}

func itemPath(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }

func (d *decoder) entries(path string, n *node, target reflect.Value) {
	target.Set(reflect.MakeMap(target.Type()))
	for _, e := range n.entries {
		if e.value.absent() {
			continue
		}
		value := reflect.New(target.Type().Elem()).Elem()
		d.decode(path+"."+e.key, e.value, value)
		target.SetMapIndex(reflect.ValueOf(e.key), value)
		if e.value.kind == mapNode {
			d.origins[path+"."+e.key] = e.at
		}
	}
}

func (d *decoder) fields(path string, n *node, target reflect.Value) {
	if t, ok := target.Addr().Interface().(interface{ setDefaults() }); ok {
		t.setDefaults()
	}
	var keys []string
	var fields []reflect.Value
	for _, field := range reflect.VisibleFields(target.Type()) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
			keys, fields = append(keys, key), append(fields, target.FieldByIndex(field.Index))
		}
	}
	if n.kind != mapNode {
		d.fail(path, n.at, "%s takes a map, with the keys %s", path, strings.Join(keys, ", "))
		return
	}
	for _, e := range n.entries {
		child := strings.TrimPrefix(path+"."+e.key, ".")
		switch i := slices.Index(keys, e.key); {
		case i >= 0:
			d.decode(child, e.value, fields[i])
			if e.value.kind == mapNode {
				d.origins[child] = e.at
			}
		case durableKey.MatchString(child):
			d.fail(child, e.at, "%s is not an option: %s is always one replica on an emptyDir, with no volume, so that "+
				"deleting its pod wipes it, which is how reset works. Remove the key; for data that must last, run your own",
				child, path)
		default:
			// The key that was meant is not missing as well.
			meant := strings.TrimPrefix(path+"."+problem.Nearest(e.key, keys), ".")
			d.fail(meant, e.at, "unknown key %s; %s", child, problem.Suggest(e.key, keys))
		}
	}
}

func (d *decoder) freeform(path string, n *node) any {
	switch n.kind {
	case scalarNode:
		text, _ := d.expand(path, n, asItIs)
		if n.unquoted {
			return textfile.Unquoted(text)
		}
		return text
	case listNode:
		items := make([]any, len(n.items))
		for i, item := range n.items {
			items[i] = d.freeform(itemPath(path, i), item)
		}
		return items
	case mapNode:
		entries := map[string]any{}
		for _, e := range n.entries {
			if e.value.kind != emptyNode {
				entries[e.key] = d.freeform(path+"."+e.key, e.value)
			}
		}
		return entries
	}
	return nil
}
