package kind

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"devstack/internal/progress"
)

// ErrUnavailable is the cause when the engine does not have an image and cannot pull it.
var ErrUnavailable = errors.New("cannot get image")

// imageContent tells one image from another in the same way in the engine and in a node. IDs cannot: Docker's
// containerd store gives the digest of the index, and a node that of the configuration.
type imageContent struct {
	Architecture string
	Layers       []string
	Config       imageConfig
}

type imageConfig struct {
	Entrypoint, Cmd, Env []string
	User, WorkingDir     string
}

func (c imageContent) fingerprint() string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", c)))
}

// engineImage returns nil if the engine does not have the image.
func (e Engine) engineImage(ctx context.Context, image string) (*imageContent, error) {
	details, err := e.output(ctx, "image", "inspect", "--format", "{{json .}}", image)
	if said(err, "no such image") {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var found struct {
		Architecture string
		RootFS       struct{ Layers []string }
		Config       imageConfig
	}
	if err := json.Unmarshal(details, &found); err != nil {
		return nil, fmt.Errorf("reading the engine's description of %s: %w", image, err)
	}
	return &imageContent{found.Architecture, found.RootFS.Layers, found.Config}, nil
}

// Pull makes sure that the engine has the image, for its own processor.
func (e Engine) Pull(ctx context.Context, image string) error {
	architecture, err := e.output(ctx, "version", "--format", "{{.Server.Arch}}")
	if err != nil {
		return err
	}
	platform := "linux/" + string(architecture)
	present, err := e.engineImage(ctx, image)
	switch {
	case err != nil:
		return err
	case present == nil:
		return progress.Step(e.report, "Pull "+image, func() error {
			// Named, because DOCKER_DEFAULT_PLATFORM may ask for one that the nodes cannot run.
			if _, err := e.output(ctx, "pull", "--quiet", "--platform", platform, image); err != nil {
				return fmt.Errorf("%w %s: %w\nCheck its name, and build it or see that `docker pull %[2]s` works here", ErrUnavailable, image, err)
			}
			return nil
		})
	case present.Architecture != string(architecture):
		// Pulling would move a tag that the user may have put there on purpose.
		return fmt.Errorf("the engine's copy of %s is for linux/%s, and the nodes run %s; replace it with `docker pull --platform %[3]s %[1]s`",
			image, present.Architecture, platform)
	}
	return nil
}
