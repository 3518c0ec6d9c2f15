package profile

import (
	"fmt"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// durableKey matches the ways in which people ask etcd or kcp for a volume or for more replicas.
var durableKey = regexp.MustCompile(`(?i)^(etcd|kcp)\.\w*(replica|members|persist|volume|storage|pvc|datadir|hostpath)`)

// unbuiltKeys belong to the format, but this version would not act on them.
var unbuiltKeys = []string{
	"cluster.kind", "etcd.keys", "dns.records", "kcp.reachFrom", "kcp.spare", "kcp.workspaces", "kcp.users",
	"workloads", "checks",
}

// decoder fills typed values from nodes, and goes on after a problem so that all are reported at once.
type decoder struct {
	lookupEnv func(string) (string, bool)
	problems  *Problems
}

func (d decoder) decode(path string, n *node, target reflect.Value) {
	if n.kind == nullNode {
		return
	}
	switch target.Interface().(type) {
	case string, int, bool, netip.Addr, netip.Prefix:
		d.scalar(path, n, target)
	case []string:
		d.list(path, n, target)
	default:
		d.fields(path, n, target)
	}
}

func (d decoder) scalar(path string, n *node, target reflect.Value) {
	if n.kind != scalarNode {
		d.problems.add(n.at, "%s takes a single value, not a list or a map", path)
		return
	}
	text, err := expand(n.text, d.lookupEnv)
	if err != nil {
		d.problems.add(n.at, "%s: %v", path, err)
		return
	}
	text = strings.TrimSpace(text)
	var want string
	switch field := target.Addr().Interface().(type) {
	case *string:
		*field = text
	case *int:
		want = "a whole number"
		*field, err = strconv.Atoi(text)
	case *bool:
		want = "true or false"
		*field, err = parseBool(text)
	case *netip.Addr:
		want = "an IP address such as 10.96.0.11"
		*field, err = netip.ParseAddr(text)
	case *netip.Prefix:
		want = "a range such as 10.96.0.0/16"
		*field, err = netip.ParsePrefix(text)
	}
	if err != nil {
		// As written, not as expanded: a variable may hold a secret.
		d.problems.add(n.at, "%s must be %s, not %q", path, want, n.text)
	}
}

func parseBool(text string) (bool, error) {
	switch text = strings.ToLower(text); text {
	case "yes", "on":
		return true, nil
	case "no", "off":
		return false, nil
	}
	return strconv.ParseBool(text)
}

func (d decoder) list(path string, n *node, target reflect.Value) {
	if n.kind != listNode {
		d.problems.add(n.at, "%s takes a list, such as [first, second]", path)
		return
	}
	target.Set(reflect.MakeSlice(target.Type(), len(n.items), len(n.items)))
	for i, item := range n.items {
		d.decode(fmt.Sprintf("%s[%d]", path, i), item, target.Index(i))
	}
}

func (d decoder) fields(path string, n *node, target reflect.Value) {
	var keys []string
	for field := range target.Type().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	if n.kind != mapNode {
		d.problems.add(n.at, "%s takes a map, with the keys %s", path, strings.Join(keys, ", "))
		return
	}
	if path == "" {
		// Gone by now, but worth suggesting.
		keys = append(keys, extendsKey)
	}
	for _, e := range n.entries {
		child := strings.TrimPrefix(path+"."+e.key, ".")
		switch i := slices.Index(keys, e.key); {
		case i >= 0:
			d.decode(child, e.value, target.Field(i))
		case durableKey.MatchString(child):
			d.problems.add(e.at, "%s is not an option: %s is always one replica on an emptyDir, with no volume, so that "+
				"deleting its pod wipes it, which is how reset works. Remove the key; for data that must last, run your own",
				child, path)
		case slices.Contains(unbuiltKeys, child):
			d.problems.add(e.at, "%s is not supported by this version of devstack; remove it", child)
		default:
			d.problems.add(e.at, "unknown key %s; %s", child, suggest(e.key, keys))
		}
	}
}
