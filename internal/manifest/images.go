package manifest

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
)

// On a pod template: a digest of what its images hold, so that rebuilding one replaces the pods.
const imagesAnnotation = "devstack/images"

// Image is one that an object names.
type Image struct {
	Name string
	// Optional means that the nodes may get it where the host's engine cannot, or that no pod may need it.
	Optional bool
}

// Images returns those of every pod spec in the object, wherever that is.
func Images(o *unstructured.Unstructured) []Image {
	var images []Image
	eachPod(o.Object, func(_, spec map[string]any) {
		for _, container := range containers(spec) {
			images = append(images, Image{container["image"].(string), spec["imagePullSecrets"] != nil || !builtIn(o)})
		}
	})
	return images
}

func builtIn(o *unstructured.Unstructured) bool {
	return scheme.Scheme.Recognizes(o.GroupVersionKind())
}

// Pin makes the object's pods use the images that were loaded into the nodes, which are given with their fingerprints.
// Left alone, a pod would pull a :latest that exists only on this machine. Custom resources are not changed.
// It reports whether the object was pinned to anything else before.
func Pin(o *unstructured.Unstructured, loaded map[string]string) (changed bool) {
	if !builtIn(o) {
		return false
	}
	eachPod(o.Object, func(template, spec map[string]any) {
		var fingerprints []string
		for _, container := range containers(spec) {
			if fingerprint := loaded[container["image"].(string)]; fingerprint != "" {
				fingerprints = append(fingerprints, fingerprint)
				if container["imagePullPolicy"] != "Never" {
					container["imagePullPolicy"] = "IfNotPresent"
				}
			}
		}
		if len(fingerprints) > 0 {
			digest := fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, fingerprints)))
			before, _, _ := unstructured.NestedString(template, "metadata", "annotations", imagesAnnotation)
			changed = changed || before != digest
			// The reader has made sure that metadata and annotations are maps.
			_ = unstructured.SetNestedField(template, digest, "metadata", "annotations", imagesAnnotation)
		}
	})
	return changed
}

// eachPod visits every map whose spec has containers.
func eachPod(value any, visit func(template, spec map[string]any)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			eachPod(item, visit)
		}
	case map[string]any:
		if spec, _ := value["spec"].(map[string]any); len(containers(spec)) > 0 {
			visit(value, spec)
			return
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			eachPod(value[key], visit)
		}
	}
}

// containers returns those that name an image.
func containers(spec map[string]any) []map[string]any {
	var found []map[string]any
	for _, key := range []string{"initContainers", "containers"} {
		list, _ := spec[key].([]any)
		for _, item := range list {
			container, _ := item.(map[string]any)
			if image, _ := container["image"].(string); image != "" {
				found = append(found, container)
			}
		}
	}
	return found
}
