// Package build builds a profile's images into the container engine, and removes the builds that they replace.
package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"devstack/internal/await"
	"devstack/internal/builtin"
	"devstack/internal/engine"
	"devstack/internal/fileset"
	"devstack/internal/image"
	"devstack/internal/manifest"
	"devstack/internal/progress"
	"devstack/internal/render"
	"devstack/internal/state"
)

// LatestTag is that of each repository's last build, whichever stack it was for. It outlives down, as the engine's cache.
const LatestTag = "devstack"

const lastBuildFile = "build.json"

// ErrFailed is in the error of a build.
var ErrFailed = errors.New("cannot build")

// Builder builds the images of one stack.
type Builder struct {
	Engine engine.Engine
	Report progress.Reporter
	// Dir has a folder for each image, with its lastBuild and its Go program.
	Dir string
	// Architecture is empty for the engine's own.
	Architecture string
	// SkipUnchanged trusts the sources of a Dockerfile, although its base or what it downloads may have changed.
	SkipUnchanged bool
}

// lastBuild describes the last build of an image.
type lastBuild struct {
	Name string `json:"name"`
	// Inputs is a digest of the settings and the sources, and Result the image's fingerprint.
	Inputs string `json:"inputs"`
	Result string `json:"result"`
}

// method is one of the ways to build.
type method interface {
	// sources is empty where they are not known.
	sources(context.Context) fileset.Set
	// build leaves the image in the engine under its name, or else leaves that name as it was.
	build(context.Context) error
}

func (b Builder) method(wanted render.Build) method {
	switch {
	case wanted.Spec.Go != "":
		return goBuild{b, wanted}
	case len(wanted.Spec.Command) > 0:
		return commandBuild{b, wanted}
	}
	return dockerfileBuild{b, wanted}
}

func (b Builder) folder(name string) state.Dir {
	return state.Dir(filepath.Join(b.Dir, builtin.Digest(name)))
}

// Sources are the files that a build reads, as far as they are known.
func (b Builder) Sources(ctx context.Context, wanted render.Build) fileset.Set {
	return b.method(wanted).sources(ctx)
}

func (b Builder) inputs(ctx context.Context, wanted render.Build) string {
	sources := b.Sources(ctx, wanted)
	if len(sources) == 0 {
		return ""
	}
	return sources.Digest(fmt.Sprint(wanted))
}

// IsCurrent reports whether the engine has a build of the sources as they are. It builds nothing.
func (b Builder) IsCurrent(ctx context.Context, wanted render.Build) bool {
	return b.hasBuilt(ctx, wanted, b.inputs(ctx, wanted))
}

func (b Builder) hasBuilt(ctx context.Context, wanted render.Build, inputs string) bool {
	last, _ := state.Load[lastBuild](b.folder(wanted.Name), lastBuildFile) // without one, it is built again
	if last == nil || inputs == "" || last.Inputs != inputs {
		return false
	}
	have, _ := b.Engine.FindImage(ctx, wanted.Name)
	return have != nil && have.Fingerprint() == last.Result && (b.Architecture == "" || b.Architecture == have.Architecture)
}

// Build builds several at a time, and stops at the first failure.
func (b Builder) Build(ctx context.Context, builds []render.Build) error {
	if len(builds) == 0 {
		return nil
	}
	own, err := b.Engine.Architecture(ctx)
	if err != nil {
		return b.Engine.Unreachable(err)
	}
	b.Architecture = cmp.Or(b.Architecture, own)
	return await.Limited(ctx, image.Concurrency, builds, func(ctx context.Context, wanted render.Build) error {
		if err := b.buildOne(ctx, wanted); err != nil {
			return fmt.Errorf("%w %s: %w", ErrFailed, wanted.Repository(), err)
		}
		return nil
	})
}

func (b Builder) buildOne(ctx context.Context, wanted render.Build) error {
	// Only a Go build runs beside this, since the compiler knows for itself what has changed.
	inputs := make(chan string, 1)
	if wanted.Spec.Go != "" {
		go func() { inputs <- b.inputs(ctx, wanted) }()
	} else if digest := b.inputs(ctx, wanted); (b.SkipUnchanged || len(wanted.Spec.Command) > 0) && b.hasBuilt(ctx, wanted, digest) {
		return nil
	} else {
		inputs <- digest
	}
	latest := wanted.Repository() + ":" + LatestTag
	earlier := b.idsOf(ctx, wanted.Name, latest)
	if err := progress.Step(b.Report, "Build "+wanted.Repository(), func() error { return b.method(wanted).build(ctx) }); err != nil {
		return err
	}
	have, err := b.Engine.FindImage(ctx, wanted.Name)
	switch {
	case err != nil:
		return err
	case have == nil:
		return fmt.Errorf("the build has not left %s in the engine; a buildx builder in a container needs --load", wanted.Name)
	case have.Architecture != b.Architecture:
		return fmt.Errorf("the image is for %s, and the nodes are %s; build it for linux/%[2]s", have.Architecture, b.Architecture)
	}
	if _, err := b.Engine.Output(ctx, "tag", have.ID, latest); err != nil {
		return err
	}
	b.removeUnnamed(ctx, slices.DeleteFunc(earlier, func(id string) bool { return id == have.ID }))
	return state.Save(b.folder(wanted.Name), lastBuildFile, lastBuild{wanted.Name, <-inputs, have.Fingerprint()})
}

func (b Builder) idsOf(ctx context.Context, names ...string) (ids []string) {
	for _, name := range names {
		if have, _ := b.Engine.FindImage(ctx, name); have != nil {
			ids = append(ids, have.ID)
		}
	}
	return slices.Compact(ids)
}

// removeUnnamed leaves an image that the user has given another name, or that a container has.
func (b Builder) removeUnnamed(ctx context.Context, ids []string) {
	for _, id := range ids {
		if have, _ := b.Engine.FindImage(ctx, id); have != nil && len(have.Tags) == 0 {
			b.remove(ctx, id)
		}
	}
}

// remove forces nothing, and a refusal only leaves an image behind.
func (b Builder) remove(ctx context.Context, name string) {
	if _, err := b.Engine.Output(ctx, "rmi", name); err != nil {
		b.Report.Debugf("%s stays: %v", name, err)
	}
}

// RemoveOthers takes the stack's names off the images that it has built, except those to keep.
func (b Builder) RemoveOthers(ctx context.Context, keep manifest.Replacements) {
	folders, _ := os.ReadDir(b.Dir) // most stacks build nothing
	for _, entry := range folders {
		folder := state.Dir(filepath.Join(b.Dir, entry.Name()))
		if slices.ContainsFunc(keep, func(kept manifest.Replacement) bool { return b.folder(kept.Name) == folder }) {
			continue
		}
		if last, _ := state.Load[lastBuild](folder, lastBuildFile); last != nil {
			b.remove(ctx, last.Name)
		}
		_ = folder.Remove() // it is only a cache
	}
	_ = os.Remove(b.Dir) // if it is empty
}
