package profile

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"devstack/internal/placeholder"
)

// Stands where a path was. Nothing opens it.
const unknownPath = "(unknown)"

// recoverableFields has, for each of the format's structs, the fields that may pass through a node. All others are
// cleared, so a new field stays on the host until it is listed. None may make the host read a file or run a program.
var recoverableFields = map[reflect.Type]string{
	reflect.TypeFor[Profile]():            "APIVersion Name Description Cluster Etcd DNS KCP Registry LoadBalancer Workloads Checks",
	reflect.TypeFor[Cluster]():            "Workers Image Version CNI ServiceSubnet Tuning InMemory Kind",
	reflect.TypeFor[v1alpha4.Cluster]():   "Nodes Networking FeatureGates RuntimeConfig KubeadmConfigPatches KubeadmConfigPatchesJSON6902",
	reflect.TypeFor[v1alpha4.Node]():      "Role Labels ExtraPortMappings KubeadmConfigPatches KubeadmConfigPatchesJSON6902",
	reflect.TypeFor[Etcd]():               "Enabled ClusterIP HostPort Gateway Keys KeyFiles",
	reflect.TypeFor[Value]():              "Text From",
	reflect.TypeFor[DNS]():                "Zones HostPort Records Corefile",
	reflect.TypeFor[Record]():             "Name Type Values TTL",
	reflect.TypeFor[KCP]():                "Enabled Image HostPort Args Files FeatureGates Batteries Resources ReachFrom Spare RunBy Workspaces Users",
	reflect.TypeFor[Registry]():           "Enabled HostPort",
	reflect.TypeFor[LoadBalancer]():       "Enabled",
	reflect.TypeFor[RunBy]():              "Workloads Selector",
	reflect.TypeFor[Workspace]():          "Type Manifests Needs",
	reflect.TypeFor[User]():               "Groups ClusterRoles Workspace Secret Token",
	reflect.TypeFor[Workload]():           "Namespace Needs Headless Manifests Inline Kustomize Helm Images SkipImages Expose Wait Reset Workspace Dir WebhookCertificates",
	reflect.TypeFor[Headless]():           "Image Replicas Command Args Env Ports UDPPorts Files Scratch Resources Ready Live",
	reflect.TypeFor[File]():               "Text From",
	reflect.TypeFor[Resources]():          "Requests Limits",
	reflect.TypeFor[Probe]():              "HTTP Port Exec",
	reflect.TypeFor[Helm]():               "Release Values",
	reflect.TypeFor[Expose]():             "Service Port PerReplica HostPort",
	reflect.TypeFor[WebhookCertificate](): "Service",
	reflect.TypeFor[Wait]():               "For Object Namespace",
	reflect.TypeFor[Check]():              "HTTP TCP DNS Create Wait Workload Port Path Status Type Contains Timeout",
}

// recoverableValues are structs that stand for one value, or for plain settings of kind's.
var recoverableValues = []reflect.Type{
	reflect.TypeFor[netip.Addr](), reflect.TypeFor[Ranges](), reflect.TypeFor[intstr.IntOrString](), reflect.TypeFor[metav1.Duration](),
	reflect.TypeFor[v1alpha4.Networking](), reflect.TypeFor[v1alpha4.PortMapping](), reflect.TypeFor[v1alpha4.PatchJSON6902](),
}

// keepRecoverable also puts a placeholder for every Path and Location, which only shows that there was one.
func keepRecoverable(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		if (v.Type() == reflect.TypeFor[Path]() || v.Type() == reflect.TypeFor[Location]()) && v.Len() > 0 {
			v.SetString(unknownPath)
		}
	case reflect.Pointer:
		keepRecoverable(v.Elem())
	case reflect.Struct:
		if slices.Contains(recoverableValues, v.Type()) {
			return
		}
		kept := reflect.New(v.Type()).Elem()
		for name := range strings.FieldsSeq(recoverableFields[v.Type()]) {
			keepRecoverable(v.FieldByName(name))
			kept.FieldByName(name).Set(v.FieldByName(name))
		}
		v.Set(kept)
	case reflect.Slice:
		for i := range v.Len() {
			keepRecoverable(v.Index(i))
		}
	case reflect.Map:
		for _, key := range v.MapKeys() {
			entry := reflect.New(v.Type().Elem()).Elem()
			entry.Set(v.MapIndex(key))
			keepRecoverable(entry)
			v.SetMapIndex(key, entry)
		}
	default:
	}
}

// Recoverable returns a copy with only the fields that may pass through a node. It is for a profile that goes into a
// cluster, and again for one that comes back, where anybody may have changed it.
func (l Loaded) Recoverable() (Loaded, error) {
	var p Profile
	text, err := json.Marshal(l.Profile)
	if err == nil {
		err = json.Unmarshal(text, &p)
	}
	if err != nil {
		return Loaded{}, err
	}
	keepRecoverable(reflect.ValueOf(&p).Elem())
	maps.DeleteFunc(p.Checks, func(_ string, c Check) bool { return c.HTTP+c.TCP+c.DNS == "" && c.Create == "" && c.Workload == "" })
	for name, w := range p.Workloads {
		if !isWorkloadName(name) { // it becomes part of a file's name
			return Loaded{}, fmt.Errorf("%q cannot be a workload's name", name)
		}
		if w.Helm != nil {
			w.Helm.Chart = unknownPath
		}
		for variable := range w.Expose {
			if !variableName.MatchString(variable) || shellVariable.MatchString(variable) {
				return Loaded{}, fmt.Errorf("%q cannot be one of a stack's variables", variable)
			}
		}
	}

	kept := Loaded{Profile: p, Variables: maps.Clone(l.Variables), Recovered: l.Recovered || len(l.Input.Set) > 0, Projects: slices.Clone(l.Projects)}
	kept.Input.Profiles = []string{}
	for _, source := range l.Input.Profiles {
		if slices.Contains(BuiltIn(), source) {
			kept.Input.Profiles = append(kept.Input.Profiles, source)
		} else {
			kept.Recovered, kept.Projects = true, append(kept.Projects, PathDigest(source))
		}
	}
	// Those that are still in the profile must still be hidden.
	text, err = json.Marshal(p)
	maps.DeleteFunc(kept.Variables, func(_, value string) bool {
		return !slices.ContainsFunc([]string{value, placeholder.Quote(value)}, func(form string) bool {
			quoted, _ := json.Marshal(form) // a string always can be
			return strings.Contains(string(text), string(quoted[1:len(quoted)-1]))
		})
	})
	return kept, err
}

// PathDigest lets a path be recognised without being known.
func PathDigest(path string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(path))) }
