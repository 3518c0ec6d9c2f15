package manifest

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"devstack/internal/problem"
)

// A version that went after this minor release may still be served by the user's cluster, which will say.
const oldestMinor = 32

// removal is when a kind's version went, and the apiVersion that took its place, if any.
type removal struct {
	minor     int
	successor string
}

// forgotten has the removals that client-go no longer knows of, or never did.
var forgotten = map[string]removal{
	"apiextensions.k8s.io/v1beta1 CustomResourceDefinition": {22, "apiextensions.k8s.io/v1"},
	"apiregistration.k8s.io/v1beta1 APIService":             {22, "apiregistration.k8s.io/v1"},
	"autoscaling/v2beta1 HorizontalPodAutoscaler":           {25, "autoscaling/v2"},
	"autoscaling/v2beta2 HorizontalPodAutoscaler":           {26, "autoscaling/v2"},
	"batch/v2alpha1 CronJob":                                {21, "batch/v1"},
	"extensions/v1beta1 PodSecurityPolicy":                  {16, ""},
	"policy/v1beta1 PodSecurityPolicy":                      {25, ""},
}

func removalOf(kind schema.GroupVersionKind) (removal, bool) {
	if known, ok := forgotten[kind.GroupVersion().String()+" "+kind.Kind]; ok {
		return known, true
	}
	object, _ := scheme.Scheme.New(kind)
	lifecycle, ok := object.(interface{ APILifecycleRemoved() (major, minor int) })
	if !ok {
		return removal{}, false
	}
	var r removal
	_, r.minor = lifecycle.APILifecycleRemoved()
	if replaced, ok := object.(interface {
		APILifecycleReplacement() schema.GroupVersionKind
	}); ok {
		next := replaced.APILifecycleReplacement()
		r.successor = next.GroupVersion().String()
		if later, gone := removalOf(next); gone {
			r.successor = later.successor
		}
	}
	return r, r.minor <= oldestMinor
}

// checkServed refuses a kind that no cluster of today has in that version.
func checkServed(kind schema.GroupVersionKind) error {
	version := kind.GroupVersion()
	switch r, gone := removalOf(kind); {
	case gone && r.successor == "":
		return fmt.Errorf("%s has not been served since Kubernetes 1.%d, and has no successor; remove it", kind.Kind, r.minor)
	case gone:
		return fmt.Errorf("%s %s has not been served since Kubernetes 1.%d; use %s", version, kind.Kind, r.minor, r.successor)
	case scheme.Scheme.Recognizes(kind) || !scheme.Scheme.IsVersionRegistered(version) && version.Group != "":
		return nil
	}
	var homes []string
	for other := range scheme.Scheme.AllKnownTypes() {
		if _, gone := removalOf(other); other.Kind == kind.Kind && !gone {
			homes = append(homes, other.GroupVersion().String())
		}
	}
	if len(homes) > 0 {
		return fmt.Errorf("%s has no %s; use %s", version, kind.Kind, slices.Min(homes))
	}
	if meant := problem.Nearest(kind.Kind, slices.Sorted(maps.Keys(scheme.Scheme.KnownTypes(version)))); meant != "" {
		return fmt.Errorf("%s has no %s; did you mean %q?", version, kind.Kind, meant)
	}
	return nil
}

// Scopes knows which kinds are cluster-wide: Kubernetes' own, and those of the CRDs that it is told of.
type Scopes map[schema.GroupKind]bool

// NewScopes returns the Scopes for the CRDs among the objects.
func NewScopes(objects []Object) Scopes {
	scopes := Scopes{}
	for group, kinds := range map[string][]string{
		"":                             {"Namespace", "Node", "PersistentVolume"},
		"admissionregistration.k8s.io": {"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"},
		"apiextensions.k8s.io":         {"CustomResourceDefinition"},
		"apiregistration.k8s.io":       {"APIService"},
		"certificates.k8s.io":          {"CertificateSigningRequest", "ClusterTrustBundle"},
		"apis.kcp.io":                  {"APIBinding", "APIConversion", "APIExport", "APIExportEndpointSlice", "APIResourceSchema"},
		"tenancy.kcp.io":               {"Workspace", "WorkspaceAuthenticationConfiguration", "WorkspaceType"},
		"flowcontrol.apiserver.k8s.io": {"FlowSchema", "PriorityLevelConfiguration"},
		"networking.k8s.io":            {"IngressClass", "IPAddress", "ServiceCIDR"},
		"node.k8s.io":                  {"RuntimeClass"},
		"rbac.authorization.k8s.io":    {"ClusterRole", "ClusterRoleBinding"},
		"resource.k8s.io":              {"DeviceClass", "ResourceSlice"},
		"scheduling.k8s.io":            {"PriorityClass"},
		"storage.k8s.io":               {"CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"},
	} {
		for _, kind := range kinds {
			scopes[schema.GroupKind{Group: group, Kind: kind}] = true
		}
	}
	for _, o := range objects {
		if scope, _, _ := unstructured.NestedString(o.Object, "spec", "scope"); scope == "Cluster" && o.GetKind() == "CustomResourceDefinition" {
			group, _, _ := unstructured.NestedString(o.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(o.Object, "spec", "names", "kind")
			scopes[schema.GroupKind{Group: group, Kind: kind}] = true
		}
	}
	return scopes
}

// Place gives the namespace to each object that needs one and names none.
func (s Scopes) Place(objects []Object, namespace string) {
	for _, o := range objects {
		if s[o.GroupVersionKind().GroupKind()] {
			o.SetNamespace("")
		} else if o.GetNamespace() == "" {
			o.SetNamespace(namespace)
		}
	}
}
