package component

import (
	"context"
	"maps"
	"slices"
	"strings"

	"devstack/internal/await"
	"devstack/internal/builtin"
	"devstack/internal/cluster"
	"devstack/internal/kube"
	"devstack/internal/problem"
	"devstack/internal/profile"
	"devstack/internal/record"
)

// List is a stack's components, each service after those that it needs.
type List []Component

// Each calls the function, in order, for the components that implement an optional interface.
func Each[T any](all List, call func(T) error) error {
	for _, c := range all {
		if implementation, ok := c.(T); ok {
			if err := call(implementation); err != nil {
				return err
			}
		}
	}
	return nil
}

// Specs has the Spec of each.
func (l List) Specs() []Spec {
	specs := make([]Spec, len(l))
	for i, c := range l {
		specs[i] = c.Spec()
	}
	return specs
}

// Where keeps those whose Spec matches.
func (l List) Where(matches func(Spec) bool) List {
	return slices.DeleteFunc(slices.Clone(l), func(c Component) bool { return !matches(c.Spec()) })
}

// Services keeps those that the user can name.
func (l List) Services() List { return l.Where(func(s Spec) bool { return s.Role == Service }) }

// Names has the name of each.
func (l List) Names() (names []string) {
	for _, spec := range l.Specs() {
		names = append(names, spec.Name)
	}
	return names
}

// Service returns the one of that name, or a refusal that lists the others.
func (l List) Service(name string) (Component, error) {
	services := l.Services()
	if i := slices.Index(services.Names(), name); i >= 0 {
		return services[i], nil
	}
	return nil, problem.Refuse("the stack has no component %q; it has %s", name, strings.Join(services.Names(), ", "))
}

// Pods names the objects that run a component, with those of the workloads that it runs on.
func (l List) Pods(spec Spec) kube.ObjectSet {
	pods := spec.Pods
	for _, host := range l.Where(func(s Spec) bool { return slices.Contains(spec.RunsOn, s.Name) }).Specs() {
		pods.Objects = slices.Concat(pods.Objects, host.Pods.Objects)
	}
	return pods
}

// Controllers names the workloads' objects that a reset scales to zero.
func (l List) Controllers() (refs []kube.Ref) {
	for _, spec := range l.Specs() {
		if !spec.BuiltIn && spec.Role == Service {
			refs = append(refs, spec.Pods.Objects...)
		}
	}
	return slices.DeleteFunc(refs, func(ref kube.Ref) bool { return !ref.Scalable() })
}

// Ports lists the requests in the order of their components' names, which a change of needs does not affect.
func (l List) Ports() (requests []cluster.PortRequest) {
	specs := l.Specs()
	slices.SortFunc(specs, func(a, b Spec) int { return strings.Compare(a.Name, b.Name) })
	for _, spec := range specs {
		requests = append(requests, spec.Ports...)
	}
	return requests
}

// Images lists each that has a valid name once. One is optional only if it is for all its users.
func (l List) Images() (images []cluster.Image) {
	for _, spec := range l.Specs() {
		for _, image := range spec.Images {
			if i := slices.IndexFunc(images, func(other cluster.Image) bool { return other.Name == image.Name }); i >= 0 {
				images[i].Optional, images[i].Early = images[i].Optional && image.Optional, images[i].Early || image.Early
			} else if profile.CheckImage(image.Name) == nil {
				images = append(images, image)
			}
		}
	}
	return images
}

// Requirements sums up what all need of the cluster.
func (l List) Requirements() cluster.Requirements {
	all := cluster.Requirements{Ports: l.Ports(), Images: l.Images()}
	for _, spec := range l.Specs() {
		all.MemoryBytes, all.Registry = all.MemoryBytes+spec.MemoryBytes, all.Registry || spec.Registry
	}
	return all
}

// Variables has those of all components, with or without the ones that lead through a host port.
func (l List) Variables(withHost bool) map[string]string {
	all := map[string]string{}
	for _, spec := range l.Specs() {
		if maps.Copy(all, spec.Variables); withHost {
			maps.Copy(all, spec.HostVariables)
		}
	}
	return all
}

// Resources joins those of all components, after the namespace of the built-in ones.
func (l List) Resources(ctx context.Context) (all Resources, err error) {
	if all.Early, err = builtin.NamespaceObjects(); err != nil {
		return all, err
	}
	err = Each(l, func(c Installer) error {
		r, err := c.Resources(ctx)
		all.Early, all.Shared = append(all.Early, r.Early...), append(all.Shared, r.Shared...)
		all.Recreate, all.Own, all.InReleases = append(all.Recreate, r.Recreate...), append(all.Own, r.Own...), append(all.InReleases, r.InReleases...)
		return err
	})
	builtIn := kube.Refs(all.Early)
	if taken := kube.Without(builtIn, kube.Without(builtIn, all.Own)); err == nil && len(taken) > 0 {
		err = problem.Refuse("a workload declares %s, which is devstack's own; choose another name", taken[0])
	}
	return all, err
}

// WriteFiles writes those of the FileWriters into the stack's folder, and names them.
func (l List) WriteFiles(rec *record.Record) (names []string, err error) {
	err = Each(l, func(c FileWriter) error {
		files, err := c.Files()
		for name, content := range files {
			if err == nil {
				names, err = append(names, name), rec.WriteFile(name, content)
			}
		}
		return err
	})
	return names, err
}

// Prepare runs that of every Preparer at once.
func (l List) Prepare(ctx context.Context, operation Operation) error {
	return await.Each(ctx, l, func(ctx context.Context, c Component) error {
		if preparer, ok := c.(Preparer); ok {
			return preparer.Prepare(ctx, operation)
		}
		return nil
	})
}

// ToReset names the services and steps that a reset of the named services includes. No name stands for all but those
// that are kept.
func (l List) ToReset(names []string) ([]string, error) {
	for _, name := range names {
		if _, err := l.Service(name); err != nil {
			return nil, err
		}
	}
	included, specs := slices.Clone(names), l.Specs()
	if len(names) == 0 {
		included = l.Where(func(s Spec) bool { return s.Role == Service && !s.Keep }).Names()
	}
	include := func(name string) {
		if !slices.Contains(included, name) {
			included = append(included, name)
		}
	}
	for i := 0; i < len(included); i++ {
		for _, spec := range specs {
			if slices.Contains(spec.Needs, included[i]) && !spec.Keep {
				include(spec.Name)
			}
			if spec.Name == included[i] {
				for _, host := range spec.RunsOn {
					include(host)
				}
			}
		}
	}
	return included, nil
}

// ToResetInPlace is ToReset among the services that can be wiped without a restart.
func (l List) ToResetInPlace(names []string) ([]string, error) {
	able := l.Where(func(s Spec) bool { return s.InPlace })
	if len(able) == 0 {
		return nil, problem.Refuse("the stack has no etcd, and a bare --in-place wipes nothing else; leave the flag out, or name kcp")
	}
	for _, name := range names {
		if c, err := l.Service(name); err != nil {
			return nil, err
		} else if !c.Spec().InPlace {
			others := slices.DeleteFunc(l.Services(), func(c Component) bool {
				_, restorable := c.(Snapshotter)
				return !restorable && !c.Spec().InPlace
			})
			return nil, problem.Refuse("--in-place works only for %s; leave it out to reset %s", strings.Join(others.Names(), ", "), name)
		}
	}
	if len(names) == 0 {
		names = able.Services().Names()
	}
	return l.Where(func(s Spec) bool { return s.InPlace || s.OnHost }).ToReset(names)
}

// WithSteps runs a service's check or probe, and then the checks of its steps.
func (l List) WithSteps(ctx context.Context, name string, first func(context.Context) error) error {
	if err := first(ctx); err != nil {
		return err
	}
	return Each(l.Where(func(s Spec) bool { return s.PartOf == name }), func(step Component) error { return step.Check(ctx) })
}

// Find returns a service with its own type, for a command that is about that service alone.
func Find[T any](all List, name string) (found T, err error) {
	c, err := all.Service(name)
	if err != nil {
		return found, err
	}
	return c.(T), nil
}
