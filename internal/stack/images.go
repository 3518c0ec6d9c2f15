package stack

import (
	"context"
	"maps"
	"slices"

	"devstack/internal/await"
	"devstack/internal/image"
	"devstack/internal/kind"
	"devstack/internal/manifest"
	"devstack/internal/problem"
	"devstack/internal/profile"
	"devstack/internal/record"
	"devstack/internal/render"
)

// Image is one that a stack needs.
type Image struct {
	Name   string   `json:"name"`
	UsedBy []string `json:"usedBy"`
	// optional means that up goes on if the engine cannot get it.
	optional bool
	// Built means that up builds it.
	Built bool `json:"built,omitempty"`
}

// Images lists those that the request's profile needs. Without one, they are those of the stack as it was last given.
// It needs no engine.
func (s Stack) Images(ctx context.Context, request UpRequest) ([]Image, error) {
	rec, sources, err := s.wantedOrLast(ctx, request)
	if err != nil {
		return nil, err
	}
	return s.listImages(rec, sources)
}

// wantedOrLast returns a draft for a request that has a profile, and else the stack's own record.
func (s Stack) wantedOrLast(ctx context.Context, request UpRequest) (rec *record.Record, sources render.Set, err error) {
	if rec, err = s.files.Load(); err != nil {
		return nil, sources, err
	}
	var unreadable error
	if rec != nil {
		sources, unreadable = storedSources(rec)
	}
	// Without its sources, only an installed stack's record names the images.
	if rec == nil || unreadable != nil && rec.Phase != record.Installed || len(request.Input.Profiles)+len(request.Input.Set) > 0 || request.Refresh {
		in, err := s.resolve(ctx, request, rec)
		if err != nil {
			return nil, sources, err
		}
		wanted := record.Data{Given: in.given, Cluster: record.Cluster{Image: kind.NodeImage(in.given.Profile, request.Flags)}}
		if rec != nil { // another profile does not move a stack out of its cluster
			wanted.External, wanted.Cluster.EtcdImage = rec.External, rec.Cluster.EtcdImage
		}
		rec, sources = s.files.NewDraft(record.Document{Data: wanted}), in.sources
		for _, d := range sources.In("") {
			if d.DependsOnCluster() {
				s.report.Warnf("the chart of %s looks at the cluster, and may need more images there; list those under its images", d.Name)
			}
		}
	}
	return rec, sources, nil
}

func (s Stack) listImages(rec *record.Record, sources render.Set) ([]Image, error) {
	all, c, err := s.describe(rec, sources)
	if err != nil {
		return nil, err
	}
	users, optional := map[string][]string{}, map[string]bool{}
	for _, spec := range all.Specs() {
		names := slices.Clone(spec.InstalledImages)
		for _, wanted := range spec.Images {
			names = append(names, wanted.Name)
		}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			users[name] = append(users[name], spec.Name)
		}
	}
	for _, wanted := range all.Images() {
		optional[wanted.Name] = wanted.Optional
	}
	for repository, built := range rec.Given.Profile.Images {
		if built.Base != "" {
			users[built.Base], optional[built.Base] = append(users[built.Base], "the build of "+repository), false
		}
	}
	images := []Image{{Name: rec.Cluster.Image, UsedBy: []string{"nodes"}}}
	if c.External() {
		images[0] = Image{Name: rec.Cluster.EtcdImage, UsedBy: []string{profile.EtcdName}}
	}
	for _, name := range slices.Sorted(maps.Keys(users)) {
		images = append(images, Image{name, slices.Sorted(slices.Values(users[name])), optional[name], sources.Replacements.For(name) != nil})
	}
	return images, nil
}

// SaveImages writes those that Images lists and up does not build into one archive, with the downloads, and names them.
func (s Stack) SaveImages(ctx context.Context, request UpRequest, path string) ([]string, error) {
	rec, sources, err := s.wantedOrLast(ctx, request)
	if err != nil {
		return nil, err
	}
	listed, err := s.listImages(rec, sources)
	if err != nil {
		return nil, err
	}
	var images []manifest.Image
	for _, one := range listed {
		if !one.Built {
			images = append(images, manifest.Image{Name: one.Name, Optional: one.optional})
		}
	}
	return s.archiver().Save(ctx, images, sources.Downloads, path)
}

func (s Stack) archiver() image.Archiver {
	return image.Archiver{Engine: s.engine, Downloads: downloads(s.cache, false, s.report), Report: s.report}
}

// ImportImages puts those of an archive into the engine, and names them.
func (s Stack) ImportImages(ctx context.Context, path string) ([]string, error) {
	return s.archiver().Import(ctx, path)
}

// LoadImages gets images from the engine into every node.
func (s Stack) LoadImages(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := profile.CheckImage(name); err != nil {
			return problem.Refused(err)
		}
	}
	if err := s.requireKind("loading an image", "push it to a registry that the nodes can pull from"); err != nil {
		return err
	}
	rec, err := s.files.LoadCreated()
	if err != nil {
		return err
	}
	c, err := s.kind.OpenWhole(ctx, rec, nil)
	if err != nil {
		return err
	}
	return await.Limited(ctx, image.Concurrency, names, func(ctx context.Context, name string) error {
		if state, err := c.InspectImage(ctx, name, false); err != nil || state.InNodes {
			return err
		}
		return c.LoadImage(ctx, name)
	})
}
