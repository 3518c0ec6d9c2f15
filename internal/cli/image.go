package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"devstack/internal/stack"
)

func (a *app) imageCommand() *cobra.Command {
	return group("image", "List a stack's images, and load images into its nodes", a.imageListCommand(), a.imageLoadCommand())
}

func (a *app) imageListCommand() *cobra.Command {
	var request stack.UpRequest
	cmd := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the images that the stack or a profile needs",
		Long: `List the images that the stack needs, as it was last given. With --profile or --set, or if there is no such stack,
they are those that up would need. No container engine is needed.`,
		Example: "  devstack image ls --profile nsq",
		Args:    takes(0, 0),
	}
	profileFlags(cmd, &request.Input)
	return a.withOutput(withTimeout(cmd, readTimeout, func(ctx context.Context, _ []string) error {
		s, err := a.stackForRequest(ctx, &request)
		if err != nil {
			return err
		}
		if len(request.Input.Profiles) == 0 && (len(request.Input.Set) > 0 || !s.Exists()) {
			request.Input.Profiles = projectProfile()
		}
		images, err := s.Images(ctx, request)
		if err != nil {
			return err
		}
		return a.print(images, func(out io.Writer) {
			table := newTable(out)
			fmt.Fprintln(table, "IMAGE\tUSED BY")
			for _, image := range images {
				fmt.Fprintf(table, "%s\t%s\n", image.Name, strings.Join(image.UsedBy, ", "))
			}
			_ = table.Flush() // out is in memory
		})
	}))
}

type loadResult struct {
	Name   string   `json:"name"`
	Images []string `json:"images"`
}

func (a *app) imageLoadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load REF...",
		Short: "Load images from the host's engine into every node",
		Long: `Load images from the host's engine into every node, pulling those that it lacks. No pod is restarted.
A pod of your own that uses one tagged latest needs imagePullPolicy: IfNotPresent. up does all this for workloads.`,
		Example: "  devstack image load myapp:dev",
		Args:    takes(1, unlimited),
	}
	return a.withOutput(withTimeout(cmd, 10*time.Minute, func(ctx context.Context, images []string) error {
		s, err := a.recoveredStack(ctx)
		if err != nil {
			return err
		}
		if err := s.LoadImages(ctx, images); err != nil {
			return err
		}
		return a.confirm(loadResult{s.Name(), images}, func(out io.Writer) {
			fmt.Fprintf(out, "Every node of stack %s has %s\n", s.Name(), strings.Join(images, ", "))
		})
	}))
}
