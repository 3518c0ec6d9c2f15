package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"devstack/internal/component"
	"devstack/internal/profile"
	"devstack/internal/stack"
)

func (a *app) upCommand() *cobra.Command {
	request := stack.UpRequest{LookupEnv: os.LookupEnv}
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Create, resume or converge a stack, and check that it works",
		Long: `Create, resume or converge a stack. It exits 0 only once every check has passed.

With no --profile it uses ./devstack.yaml, else what the stack was last given, else the profile "default".`,
		Example: `  devstack up
  devstack up --profile kcp
  devstack up --profile ./team.yaml --set etcd.clusterIP=10.96.0.53`,
		Args: takes(0, 0),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&request.Input.Profiles, "profile", nil,
		fmt.Sprintf("a file or a built-in name (%s); several merge left to right", strings.Join(profile.BuiltIn(), ", ")))
	flags.StringArrayVar(&request.Input.Set, "set", nil, "path=value, applied after the profiles")
	flags.BoolVar(&request.Recreate, "recreate", false, "delete the cluster, with everything in it, and make a new one")
	flags.BoolVar(&request.Yes, "yes", false, "go ahead although the stack was made from other profile files")
	_ = cmd.RegisterFlagCompletionFunc("profile", cobra.FixedCompletions(profile.BuiltIn(), cobra.ShellCompDirectiveDefault))
	// Long enough for a first pull of the node image.
	return a.withOutput(withTimeout(cmd, 10*time.Minute, func(ctx context.Context, _ []string) error { return a.up(ctx, request) }))
}

func (a *app) up(ctx context.Context, request stack.UpRequest) error {
	settings, err := loadSettings()
	if err != nil {
		return err
	}
	if err := settings.checkImages(); err != nil {
		return err
	}
	request.NodeImage, request.KCPImage = settings.NodeImage, settings.KCPImage
	if len(request.Input.Profiles) == 0 {
		request.Input.Profiles = projectProfile()
	}
	s, err := a.stackFor(settings, request.Input)
	if err != nil {
		return err
	}
	status, err := s.Up(ctx, request)
	if err != nil {
		return err
	}

	var stores []string
	for _, c := range status.Components {
		if c.Name != component.DNSName {
			stores = append(stores, c.Name)
		}
	}
	if len(stores) > 0 {
		a.report.Notef("The data in %s is throwaway: a reset, or deleting the pod, wipes it.", strings.Join(stores, " and "))
	}
	return a.confirm(status, func(out io.Writer) {
		writeStatus(out, status)
		name := ""
		if status.Name != defaultName {
			name = " --name " + status.Name
		}
		fmt.Fprintf(out, "\nTo use it in this shell: eval \"$(devstack env%s)\"\n", name)
	})
}
