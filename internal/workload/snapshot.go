package workload

import (
	"fmt"

	"devstack/internal/helm"
	"devstack/internal/kube"
	"devstack/internal/manifest"
	"devstack/internal/profile"
)

// Snapshot is a Set as it is stored, from which a stack can be installed again without the user's files.
type Snapshot struct {
	Foundation []kube.Object               `json:"foundation,omitempty"`
	Workloads  map[string]declaredSnapshot `json:"workloads,omitempty"`
	Seeds      map[string]Seed             `json:"seeds,omitempty"`
}

type declaredSnapshot struct {
	Objects []kube.Object `json:"objects,omitempty"`
	Hooks   []kube.Object `json:"hooks,omitempty"`
	Release *helm.Release `json:"release,omitempty"`
}

// Snapshot must come before Declare, which changes the objects.
func (s Set) Snapshot() Snapshot {
	copies := func(objects []manifest.Object) (all []kube.Object) {
		for _, o := range objects {
			all = append(all, o.DeepCopy())
		}
		return all
	}
	snapshot := Snapshot{Foundation: s.Foundation, Workloads: map[string]declaredSnapshot{}, Seeds: s.Seeds}
	for _, d := range s.Workloads {
		snapshot.Workloads[d.Name] = declaredSnapshot{copies(d.objects), copies(d.hooks), d.release}
	}
	return snapshot
}

// Set returns the one that the snapshot was taken of.
func (s Snapshot) Set(p profile.Profile) (Set, error) {
	set := Set{Foundation: s.Foundation, Seeds: s.Seeds}
	for _, name := range p.WorkloadNames() {
		stored, known := s.Workloads[name]
		if !known || (stored.Release == nil) != (p.Workloads[name].Helm == nil) {
			return set, fmt.Errorf("the stack's files lack the objects of %s", name)
		}
		set.Workloads = append(set.Workloads, &Declared{
			Name: name, spec: p.Workloads[name], objects: placeless(stored.Objects), hooks: placeless(stored.Hooks), release: stored.Release,
		})
	}
	return set, nil
}

// placeless is for objects that come from no file.
func placeless(objects []kube.Object) (all []manifest.Object) {
	for _, o := range objects {
		all = append(all, manifest.Object{Unstructured: o})
	}
	return all
}
