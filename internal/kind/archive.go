package kind

import (
	"context"
	"io"
	"strings"

	"devstack/internal/registry"
)

// Save writes one archive of images that the engine has, in the form that `docker load` reads.
func (e Engine) Save(ctx context.Context, images []string, out io.Writer) error {
	args := []string{"save"}
	if e.Program() == Podman {
		args = append(args, "--multi-image-archive")
	}
	for _, image := range images {
		have, err := e.Pull(ctx, image)
		if err != nil {
			return err
		}
		// Under the name that any engine will look for.
		name := fullName(image)
		if alias := registry.Alias(image); alias != "" {
			name = alias
		}
		if fullName(have) != name {
			if _, err := e.output(ctx, "tag", have, name); err != nil {
				return err
			}
		}
		args = append(args, name)
	}
	save := e.command(ctx, args...)
	save.Stdout = out
	return run(ctx, save)
}

// Import puts an archive's images into the engine, and names them.
func (e Engine) Import(ctx context.Context, path string) (images []string, err error) {
	output, err := e.output(ctx, "load", "--quiet", "--input", path)
	for line := range strings.Lines(string(output)) {
		if title, names, _ := strings.Cut(strings.TrimSpace(line), ": "); strings.HasPrefix(title, "Loaded image") {
			images = append(images, strings.Split(names, ",")...)
		}
	}
	return images, err
}
