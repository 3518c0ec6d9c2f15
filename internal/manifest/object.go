package manifest

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// object converts one document, which may be a list of objects.
func (r *reader) object(document *yaml.Node) []Object {
	document = cmp.Or(document.Alias, document)
	if !r.withinLimits(document, 0) {
		return nil
	}
	items := document.Content
	if document.Kind != yaml.SequenceNode {
		list := field(document, "items", 0)
		if list.Kind != yaml.SequenceNode || !strings.HasSuffix(field(document, "kind", 0).Value, "List") {
			return r.single(document)
		}
		items = list.Content
	}
	var objects []Object
	for _, item := range items {
		objects = append(objects, r.single(cmp.Or(item.Alias, item))...)
	}
	return objects
}

func (r *reader) single(document *yaml.Node) []Object {
	apiVersion, kind := field(document, "apiVersion", 0), field(document, "kind", 0)
	metadata := field(document, "metadata", 0)
	var missing []string
	for name, n := range map[string]*yaml.Node{"apiVersion": apiVersion, "kind": kind, "metadata.name": field(metadata, "name", 0)} {
		if n.Value == "" || n.ShortTag() == nullTag {
			missing = append(missing, name)
		}
	}
	if slices.Sort(missing); len(missing) > 0 {
		advice := "every document must be a Kubernetes object"
		if field(metadata, "generateName", 0).Value != "" {
			advice = "with generateName, up could not find the object again"
		} else if apiVersion.Value == "devstack/v1" {
			advice = "it is a profile, so keep the manifests in a folder of their own"
		}
		r.problem(document, "this %s has no %s; %s", cmp.Or(kind.Value, "document"), strings.Join(missing, " and no "), advice)
		return nil
	}

	groupVersion, err := schema.ParseGroupVersion(apiVersion.Value)
	if err == nil {
		err = checkServed(groupVersion.WithKind(kind.Value))
	}
	if err != nil {
		r.problem(apiVersion, "%v", err)
		return nil
	}
	builtIn := scheme.Scheme.KnownTypes(groupVersion)[kind.Value]
	content, _ := r.value(document, builtIn, "", 0).(map[string]any)
	if r.overLimit {
		return nil
	}
	if builtIn == nil {
		content["metadata"] = r.value(metadata, reflect.TypeFor[metav1.ObjectMeta](), "metadata", 1)
	}
	// What `kubectl get` adds would make the server refuse the object.
	for _, name := range []string{"uid", "resourceVersion", "managedFields", "creationTimestamp", "generation"} {
		unstructured.RemoveNestedField(content, "metadata", name)
	}
	return []Object{{&unstructured.Unstructured{Object: content}, r.position(document)}}
}

// field returns a key's value, through merge keys too, or an empty node.
func field(mapping *yaml.Node, name string, depth int) *yaml.Node {
	const maxMerges = 4
	if mapping = cmp.Or(mapping.Alias, mapping); mapping.Kind != yaml.MappingNode || depth > maxMerges {
		return &yaml.Node{}
	}
	var parents []*yaml.Node
	for pair := range slices.Chunk(mapping.Content, 2) {
		switch {
		case pair[0].Value == name:
			return cmp.Or(pair[1].Alias, pair[1])
		case pair[0].ShortTag() == mergeTag && pair[1].Kind == yaml.SequenceNode:
			parents = append(parents, pair[1].Content...)
		case pair[0].ShortTag() == mergeTag:
			parents = append(parents, pair[1])
		}
	}
	for _, parent := range parents[:min(len(parents), 2*maxMerges)] {
		if found := field(parent, name, depth+1); found.Kind != 0 {
			return found
		}
	}
	return &yaml.Node{}
}
