package render

import (
	"fmt"

	"devstack/internal/helm"
	"devstack/internal/kube"
	"devstack/internal/manifest"
	"devstack/internal/profile"
)

// Sources is a Set as it is stored, from which a stack can be installed again without the user's files.
type Sources struct {
	NamespacesAndCRDs []kube.Object              `json:"foundation,omitempty"`
	Workloads         map[string]declaredSources `json:"workloads,omitempty"`
	Seeds             map[string]Seed            `json:"seeds,omitempty"`
	KCPFiles          map[string][]byte          `json:"kcpFiles,omitempty"`
	Replacements      manifest.Replacements      `json:"replacements,omitempty"`
	Certificates      []Certificate              `json:"certificates,omitempty"`
	Downloads         []string                   `json:"downloads,omitempty"`
}

type declaredSources struct {
	Objects []kube.Object `json:"objects,omitempty"`
	Hooks   []kube.Object `json:"hooks,omitempty"`
	Release *helm.Release `json:"release,omitempty"`
	LeftOut []kube.Ref    `json:"leftOut,omitempty"`
}

// Sources returns the Set as it is stored.
func (s Set) Sources() Sources {
	sources := Sources{
		NamespacesAndCRDs: s.NamespacesAndCRDs, Workloads: map[string]declaredSources{}, Seeds: s.Seeds, KCPFiles: s.KCPFiles,
		Replacements: s.Replacements, Certificates: s.Certificates, Downloads: s.Downloads,
	}
	for _, d := range s.Workloads {
		sources.Workloads[d.Name] = declaredSources{manifest.Bare(d.objects), manifest.Bare(d.hooks), d.Release, d.leftOut}
	}
	return sources
}

// Set returns the one that was stored.
func (s Sources) Set(p profile.Profile) (Set, error) {
	set := Set{NamespacesAndCRDs: s.NamespacesAndCRDs, Seeds: s.Seeds, KCPFiles: s.KCPFiles, Replacements: s.Replacements, Certificates: s.Certificates, Downloads: s.Downloads}
	for _, name := range p.WorkloadNames() {
		if p.Workloads[name].IsCommand() {
			continue
		}
		stored, known := s.Workloads[name]
		if !known || (stored.Release == nil) != (p.Workloads[name].Helm == nil) {
			return set, fmt.Errorf("the stack's files lack the objects of %s", name)
		}
		if stored.Release != nil {
			stored.Release.SkipSchema = true // the sources may have come back from a node
		}
		set.Workloads = append(set.Workloads, &Declared{
			Name: name, Spec: p.Workloads[name], objects: withoutPlaces(stored.Objects), hooks: withoutPlaces(stored.Hooks), Release: stored.Release,
			leftOut: stored.LeftOut, replacements: s.Replacements, registryPrefix: p.Registry.ImagePrefix(),
		})
	}
	return set, nil
}

// withoutPlaces is for objects that come from no file.
func withoutPlaces(objects []kube.Object) (all []manifest.Object) {
	for _, o := range objects {
		all = append(all, manifest.Object{Unstructured: o})
	}
	return all
}
