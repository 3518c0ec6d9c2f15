package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"devstack/internal/build"
	"devstack/internal/cluster"
	"devstack/internal/component"
	"devstack/internal/download"
	"devstack/internal/kind"
	"devstack/internal/problem"
	"devstack/internal/profile"
	"devstack/internal/progress"
	"devstack/internal/record"
	"devstack/internal/render"
	"devstack/internal/secret"
)

// UpRequest is what a user asks of up.
type UpRequest struct {
	cluster.Flags
	// Input without profiles means those that the stack was last given.
	Input     profile.Input
	LookupEnv func(string) (string, bool)
	// KCPImage is for a profile that names none.
	KCPImage string
	// Run is the ID of the run that this up is part of.
	Run string
	// Refresh downloads the charts and URLs again.
	Refresh bool
	// Again is for an up that follows another of the same command, and need not repeat a build whose sources are the same.
	Again bool
}

// rendered is a profile with all that it names.
type rendered struct {
	given   profile.Loaded
	sources render.Set
}

// resolve works out the profile that the request asks for, and reads what it names. previous is nil for a new stack.
func (s Stack) resolve(ctx context.Context, request UpRequest, previous *record.Record) (rendered, error) {
	input := request.Input
	switch {
	case len(input.Profiles) > 0:
	case previous == nil:
		input.Profiles = []string{"default"}
	case previous.Given.Recovered && len(input.Set) > 0:
		return rendered{}, problem.Refuse("the files of stack %s were rebuilt from its cluster, without those that its profile names, so --set needs --profile", s.Name())
	case previous.Given.Recovered:
		sources, err := storedSources(previous)
		return rendered{previous.Given, sources}, err
	case len(input.Set) == 0 && slices.ContainsFunc(previous.Given.Files, isGone):
		s.report.Notef("A profile file of stack %s is gone; using what it said last", s.Name())
		return renderProfile(ctx, previous.Given, s.renderOptions(request, previous.Given, previous), nil, s.files.Mask)
	default:
		input = previous.Given.Input
		input.Set, input.SetDirs = laterWins(input.Set, request.Input.Set), maps.Clone(input.SetDirs)
		for _, assignment := range request.Input.Set {
			delete(input.SetDirs, assignment)
		}
	}
	given, problems := request.load(input)
	return renderProfile(ctx, given, s.renderOptions(request, given, previous), problems, s.files.Mask)
}

func (s Stack) renderOptions(request UpRequest, given profile.Loaded, previous *record.Record) render.Options {
	external := s.provider(previous, request.Context).Describe(previous, nil).External()
	options := render.Options{ImageTag: s.imageTag(external), External: external, Downloads: downloads(s.cache, request.Refresh, s.report), Report: s.report}
	if !external {
		options.Kubernetes = request.kubernetesVersion(given, previous)
	}
	return options
}

func downloads(cache string, refresh bool, report progress.Reporter) *download.Cache {
	return download.NewCache(filepath.Join(cache, "downloads"), refresh, report)
}

// Render reads a profile and all that it names, as up would, and needs no engine.
func (h Host) Render(ctx context.Context, request UpRequest) (render.Set, error) {
	in, err := h.read(ctx, request)
	return in.sources, err
}

// read is for a profile by itself, with no stack.
func (h Host) read(ctx context.Context, request UpRequest) (rendered, error) {
	given, problems := request.load(request.Input)
	options := render.Options{ImageTag: build.LatestTag, Downloads: downloads(h.cache, request.Refresh, h.report), Report: h.report}
	if request.Context == "" {
		options.Kubernetes = request.kubernetesVersion(given, nil)
	}
	return renderProfile(ctx, given, options, problems, h.mask)
}

func (r UpRequest) load(input profile.Input) (profile.Loaded, problem.List) {
	given, problems := profile.Load(input, r.LookupEnv)
	if kcp := &given.Profile.KCP; kcp.OwnPod() {
		kcp.Image = cmp.Or(kcp.Image, r.KCPImage)
	}
	return given, problems
}

var versionTag = regexp.MustCompile(`:(v1\.[2-9]\d\.\d+)(@|$)`)

// kubernetesVersion is the one in the tag of the node image. It is empty for a tag of another form.
func (r UpRequest) kubernetesVersion(given profile.Loaded, previous *record.Record) string {
	nodeImage := kind.NodeImage(given.Profile, r.Flags)
	if previous != nil && !r.Recreate {
		nodeImage = previous.Cluster.Image
	}
	if tag := versionTag.FindStringSubmatch(nodeImage); tag != nil {
		return tag[1]
	}
	return ""
}

func renderProfile(ctx context.Context, given profile.Loaded, options render.Options, problems problem.List, mask *secret.Mask) (rendered, error) {
	mask.Add(given.Variables)
	if options.External {
		given.Profile.Cluster.Kind = profile.Cluster{}.Kind // names must not follow the domain of a cluster that is not made
	}
	sources, err := render.Render(ctx, given, options, &problems)
	return rendered{given, sources}, cmp.Or(problem.Refused(problems.Err()), err)
}

// storedSources are what the last up read.
func storedSources(rec *record.Record) (set render.Set, err error) {
	sources, err := record.LoadFile[render.Sources](rec, record.SourcesFile)
	if sources == nil && err == nil {
		err = fmt.Errorf("%s is missing", rec.Files().Dir.Path(record.SourcesFile))
	}
	if err == nil {
		set, err = sources.Set(rec.Given.Profile)
	}
	if err != nil {
		return set, problem.Refuse("%w; an up with the stack's profile stores what it needs", err)
	}
	return set, nil
}

// describeProfile makes the components of a profile that no stack has yet, for their ports and images.
func (s Stack) describeProfile(in rendered) (component.List, error) {
	rec := s.files.NewDraft(record.Document{Data: record.Data{Given: in.given}})
	return components(&component.Env{Record: rec, Sources: in.sources, Cluster: s.kind.Describe(rec, nil), Report: s.report})
}

func isGone(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// laterWins joins assignments, without those that a later one repeats, so that repeating an up stores nothing new.
func laterWins(earlier, later []string) []string {
	repeated := func(assignment string) bool { return slices.Contains(later, assignment) }
	return append(slices.DeleteFunc(slices.Clone(earlier), repeated), later...)
}
