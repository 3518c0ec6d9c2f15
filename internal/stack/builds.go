package stack

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"devstack/internal/build"
	"devstack/internal/builtin"
	"devstack/internal/cluster"
	"devstack/internal/image"
	"devstack/internal/problem"
	"devstack/internal/registry"
	"devstack/internal/render"
)

// imageTag is the stack's own, so that stacks never get each other's builds. A registry is shared between machines too.
func (s Stack) imageTag(external bool) string {
	tag := build.LatestTag + "-" + s.Name()
	if external {
		machine, _ := os.Hostname() // the home's path will have to do
		tag += "-" + builtin.Digest(machine + string(s.files.Home))[:8]
	}
	return tag
}

func (s Stack) builder(external bool) build.Builder {
	return build.Builder{Engine: s.engine, Report: s.report, Dir: filepath.Join(s.cache, "builds", s.imageTag(external))}
}

func (s Stack) buildImages(ctx context.Context, up preparedUp, skipUnchanged bool) (err error) {
	builder := s.builder(up.external)
	if builder.SkipUnchanged = skipUnchanged; up.external && len(up.sources.Builds) > 0 {
		if builder.Architecture, err = nodeArchitecture(ctx, up.change); err != nil {
			return err
		}
	}
	return builder.Build(ctx, up.sources.Builds)
}

// nodeArchitecture is that of an external cluster's first node.
func nodeArchitecture(ctx context.Context, change cluster.Change) (string, error) {
	_, c, err := change.Plan(ctx)
	if err != nil || c == nil {
		return "", err
	}
	defer c.Close()
	nodes, err := c.Kube().CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil || len(nodes.Items) == 0 {
		return "", err
	}
	return nodes.Items[0].Status.NodeInfo.Architecture, nil
}

func (s Stack) loader(up preparedUp, c cluster.Cluster, dryRun bool) *image.Loader {
	nodes := build.Pusher{Images: c, Engine: s.engine, Report: s.report, Built: up.sources.Replacements, Pushed: maps.Clone(up.change.Record().Images)}
	return image.NewLoader(nodes, dryRun, s.report)
}

func (s Stack) planBuilds(ctx context.Context, up preparedUp) (steps []cluster.Step) {
	for _, wanted := range up.sources.Builds {
		if !s.builder(up.external).IsCurrent(ctx, wanted) {
			steps = append(steps, cluster.Step{Action: "build", What: "image " + wanted.Repository() + ", and restart its workloads if that changes it"})
		}
	}
	return steps
}

// BuildImages builds those of a profile that are named, or all, and returns what the engine has them as.
func (h Host) BuildImages(ctx context.Context, request UpRequest, names []string) ([]string, error) {
	in, err := h.read(ctx, request)
	if err != nil {
		return nil, err
	}
	builds, repositories := in.sources.Builds, []string{}
	if len(builds) == 0 {
		return nil, problem.Refuse("the profile builds no image; list one under images")
	}
	for _, b := range builds {
		repositories = append(repositories, b.Repository())
	}
	for _, name := range names {
		if in.sources.Replacements.For(name) == nil {
			return nil, problem.Refuse("the profile builds no image named %q; %s", name, problem.Suggest(name, repositories))
		}
	}
	builds = slices.DeleteFunc(builds, func(b render.Build) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(b.Repositories, registry.Repository(name)) })
	})
	// No lock guards this command, so it shares no folder with another.
	dir, err := os.MkdirTemp("", "devstack-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	var built []string
	for _, b := range builds {
		built = append(built, b.Name)
	}
	return built, build.Builder{Engine: h.engine, Report: h.report, Dir: dir}.Build(ctx, builds)
}
