package nodes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/pelletier/go-toml/v2"

	"devstack/internal/await"
	"devstack/internal/cluster"
	"devstack/internal/engine"
	"devstack/internal/progress"
)

// Inspect looks for an image in the engine and in the nodes, which must have booted.
func (d Driver) Inspect(ctx context.Context, c Cluster, image string) (cluster.ImageState, error) {
	var want *engine.ImageContent
	have, err := d.engine.FindImage(ctx, image)
	if have != nil {
		want = &have.ImageContent
	} else if err == nil {
		// Pruning the engine's images must not make a running stack need the network.
		want, err = d.nodeImage(ctx, c.Nodes[0], image)
	}
	if err != nil || want == nil {
		return cluster.ImageState{}, err
	}
	return cluster.ImageState{Fingerprint: want.Fingerprint(), InNodes: d.verify(ctx, c.Nodes, image, *want) == nil}, nil
}

// MayPreload is false only if the node image is known not to contain the other. It looks for the name in containerd's
// database, which needs no node to boot.
func (d Driver) MayPreload(ctx context.Context, nodeImage, image string) bool {
	const database = "/var/lib/containerd/io.containerd.metadata.v1.bolt/meta.db"
	ctx, cancel := engine.LimitAnswer(ctx)
	defer cancel()
	name, _, _ := strings.Cut(engine.FullName(image), "@")
	_, err := d.engine.Output(ctx, "run", "--rm", "--network", "none", "--entrypoint", "grep", nodeImage, "-qaF", "--", name, database)
	exit, ran := errors.AsType[*exec.ExitError](err)
	return !ran || exit.ExitCode() != 1
}

// Put gets an image from the engine into every node, pulling it first if need be. The nodes must have booted.
func (d Driver) Put(ctx context.Context, c Cluster, image string) error {
	if err := c.mustBeMarked(); err != nil {
		return err
	}
	want, err := d.engine.Pull(ctx, image)
	if err != nil {
		return err
	}
	return progress.Step(d.report, "Load "+image, func() error {
		if err := d.importImage(ctx, c.Nodes, want, image); engine.Said(err, "content digest") && engine.Said(err, "not found") {
			return fmt.Errorf("loading %s: %w\n%s; or list it under its workload's skipImages, and the nodes pull it", image, err, engine.MissingLayers)
		} else if err != nil {
			return fmt.Errorf("loading %s: %w", image, err)
		}
		ctx, cancel := await.Within(ctx, engine.AnswerTimeout)
		defer cancel()
		// The runtime learns of an import a moment after ctr has returned.
		return await.Poll(ctx, func() error { return d.verify(ctx, c.Nodes, image, want.ImageContent) })
	})
}

// verify asks the runtime as the kubelet would, by name.
func (d Driver) verify(ctx context.Context, nodes []Node, image string, want engine.ImageContent) error {
	return await.Each(ctx, nodes, func(ctx context.Context, node Node) error {
		have, err := d.nodeImage(ctx, node, image)
		if err == nil && (have == nil || have.Fingerprint() != want.Fingerprint()) {
			return fmt.Errorf("node %s does not have the engine's %s", node.Name, image)
		}
		return err
	})
}

// nodeImage returns nil if the node does not have the image.
func (d Driver) nodeImage(ctx context.Context, node Node, image string) (*engine.ImageContent, error) {
	details, err := d.engine.Output(ctx, "exec", node.id, "crictl", "inspecti", "--output", "json", image)
	if engine.Said(err, "no such image") {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var found struct {
		Info struct {
			ImageSpec struct {
				Architecture string
				Config       engine.ImageConfig
				RootFS       struct {
					DiffIDs []string `json:"diff_ids"`
				}
			}
		}
	}
	if err := json.Unmarshal(details, &found); err != nil {
		return nil, fmt.Errorf("reading node %s's description of %s: %w", node.Name, image, err)
	}
	spec := found.Info.ImageSpec
	return &engine.ImageContent{Architecture: spec.Architecture, Layers: spec.RootFS.DiffIDs, Config: spec.Config}, nil
}

// importImage names the one platform that the engine has. kind's loader asks for all, and ctr's default also takes in
// 386 on amd64 and arm on arm64; both fail on an archive that lists those without their layers.
func (d Driver) importImage(ctx context.Context, nodes []Node, have engine.Image, image string) error {
	name, err := reference.ParseDockerRef(image)
	if err != nil {
		return err
	}
	flags, err := d.importFlags(ctx, nodes[0])
	if err != nil {
		return err
	}
	args := append([]string{"ctr", "--namespace=k8s.io", "images", "import", "--platform=linux/" + have.Architecture}, flags...)
	if _, pinned := name.(reference.Digested); pinned || engine.FullName(have.Name) != name.String() {
		// An archive does not carry a name with a digest, nor the one that pods have for what Podman has built.
		args = append(args, "--index-name="+name.String())
	}

	save := func(ctx context.Context, archive io.Writer) error {
		cmd := d.engine.Command(ctx, "save", engine.FullName(have.Name))
		cmd.Stdout = archive
		return engine.Run(ctx, cmd)
	}
	load := func(ctx context.Context, node Node, archive io.Reader) error {
		cmd := d.engine.Command(ctx, slices.Concat([]string{"exec", "--interactive", node.id}, args, []string{"-"})...)
		cmd.Stdin = archive
		if err := engine.Run(ctx, cmd); err != nil {
			return fmt.Errorf("in node %s: %w", node.Name, err)
		}
		return nil
	}
	return fanOut(ctx, nodes, save, load)
}

// importFlags name the snapshotter that the node's pods use, which depends on the engine's file system.
func (d Driver) importFlags(ctx context.Context, node Node) ([]string, error) {
	dump, err := d.engine.Output(ctx, "exec", node.id, "containerd", "config", "dump")
	if err != nil {
		return nil, err
	}
	return importFlagsFor(dump)
}

func importFlagsFor(containerdConfig []byte) ([]string, error) {
	type setting struct{ Snapshotter string }
	var config struct {
		Plugins struct {
			Version2 setting                      `toml:"io.containerd.cri.v1.images"`
			Version1 struct{ Containerd setting } `toml:"io.containerd.grpc.v1.cri"`
		}
	}
	if err := toml.Unmarshal(containerdConfig, &config); err != nil {
		return nil, fmt.Errorf("reading containerd's configuration: %w", err)
	}
	if name := config.Plugins.Version2.Snapshotter; name != "" {
		// From version 2 the daemon would do the import, which takes twice as long.
		return []string{"--snapshotter=" + name, "--local"}, nil
	}
	return []string{"--snapshotter=" + config.Plugins.Version1.Containerd.Snapshotter}, nil
}
