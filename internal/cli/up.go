package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"devstack/internal/component/kcp"
	"devstack/internal/kube"
	"devstack/internal/kubeconfig"
	"devstack/internal/problem"
	"devstack/internal/profile"
	"devstack/internal/progress"
	"devstack/internal/stack"
)

// Long enough for a first pull of the node image.
const upTimeout = 10 * time.Minute

// timedStatus is a status with the phases of the command that has led to it.
type timedStatus struct {
	stack.Status
	Seconds float64          `json:"seconds"`
	Phases  []progress.Phase `json:"phases"`
}

type upResult struct {
	timedStatus
	Changes []kube.Change `json:"changes"`
}

func (a *app) timed(status stack.Status) timedStatus {
	phases := a.report.Phases()
	for i := range phases {
		phases[i].Name = a.mask.Hide(phases[i].Name)
	}
	return timedStatus{status, a.report.Seconds(), phases}
}

func (a *app) upCommand() *cobra.Command {
	var request stack.UpRequest
	var dryRun, watch bool
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Create, resume or converge a stack, and check that it works",
		Long: `Create a stack, resume a stopped one, or update a running one to match its profile. It exits 0 only once every check has passed.

Without --profile it uses ./devstack.yaml. If there is none, it uses the stack's last profile, or the profile "default".`,
		Example: `  devstack up
  devstack up --profile kcp
  devstack up --profile ./team.yaml --set etcd.clusterIP=10.96.0.53
  devstack up --watch
  devstack up --context team-cluster --yes`,
		Args: takes(0, 0),
	}
	upFlags(cmd, &request)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the plan, and change nothing")

	cmd.Flags().BoolVar(&watch, "watch", false, "then build and apply again whenever a source changes, and stream the workloads' logs, until Ctrl-C")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "watch")
	return a.withOutput(withTimeout(cmd, upTimeout, func(ctx context.Context, _ []string) error {
		a.annotated, request.Named = true, a.name != ""
		if len(request.Input.Profiles) == 0 {
			request.Input.Profiles = projectProfile()
		}
		s, err := a.stackForRequest(ctx, &request)
		if err != nil {
			return err
		}
		if dryRun {
			return a.plan(ctx, s, request)
		}
		if watch {
			timeout, _ := cmd.Flags().GetDuration("timeout") // the flag exists
			return a.watch(cmd.Context(), s, request, timeout)
		}
		return a.up(ctx, s, request)
	}))
}

func upFlags(cmd *cobra.Command, request *stack.UpRequest) {
	profileFlags(cmd, &request.Input)
	cmd.Flags().BoolVar(&request.Recreate, "recreate", false, "delete the cluster, with everything in it, and make a new one")
	cmd.Flags().BoolVar(&request.Yes, "yes", false, "confirm changing an existing cluster, or a stack that was made from other profile files")
	refreshFlag(cmd, request)
	contextFlag(cmd, &request.Context, "install into the existing cluster of this kubeconfig `CONTEXT`, instead of creating a kind cluster")
}

func refreshFlag(cmd *cobra.Command, request *stack.UpRequest) {
	cmd.Flags().BoolVar(&request.Refresh, "refresh", false, "download the profile's charts and URLs again, instead of using the cached copies")
}

func contextFlag(cmd *cobra.Command, name *string, usage string) {
	cmd.Flags().StringVar(name, "context", "", usage)
	// The flag exists.
	_ = cmd.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return kubeconfig.Contexts(), cobra.ShellCompDirectiveNoFileComp
	})
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("context") && *name == "" {
			return usageErrorf("--context is empty; give a context, or leave the flag out for a kind cluster")
		}
		return nil
	}
}

func profileFlags(cmd *cobra.Command, input *profile.Input) {
	cmd.Flags().StringArrayVar(&input.Profiles, "profile", nil,
		fmt.Sprintf("use this `PROFILE`: a file or a built-in name (%s); if repeated, later ones override earlier ones", strings.Join(profile.BuiltIn(), ", ")))
	cmd.Flags().StringArrayVar(&input.Set, "set", nil, "set a field of the profile, as `PATH=VALUE`; can be repeated")
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("profile", completeProfiles)
}

// complete adds the user's settings to a request.
func complete(request *stack.UpRequest) (settings, error) {
	s, err := loadSettings()
	if err != nil {
		return s, err
	}
	request.LookupEnv, request.NodeImage, request.KCPImage = os.LookupEnv, s.NodeImage, cmp.Or(s.KCPImage, kcp.DefaultImage)
	return s, s.checkImages()
}

func (a *app) stackForRequest(ctx context.Context, request *stack.UpRequest) (stack.Stack, error) {
	settings, err := complete(request)
	if err != nil {
		return stack.Stack{}, err
	}
	s, err := a.stackFor(settings, request.Input)
	if _, unreadable := errors.AsType[problem.List](err); unreadable && len(request.Input.Profiles) > 0 {
		// What hides the name may not be all that is wrong.
		if _, all := a.hostWith(settings).Render(ctx, *request); all != nil {
			return s, all
		}
	}
	return s, err
}

func (a *app) plan(ctx context.Context, s stack.Stack, request stack.UpRequest) error {
	plan, err := s.Plan(ctx, request)
	if err != nil {
		return err
	}
	return a.print(plan, func(out io.Writer) {
		if len(plan.Steps) == 0 {
			fmt.Fprintf(out, "Stack %s is up to date.\n", plan.Name)
			return
		}
		fmt.Fprintf(out, "For stack %s, up would:\n%s\n", plan.Name, plan)
		if plan.Unchanged > 0 {
			fmt.Fprintf(out, "Unchanged objects and releases: %d\n", plan.Unchanged)
		}
	})
}

func (a *app) bringUp(ctx context.Context, s stack.Stack, request stack.UpRequest) (result stack.UpResult, err error) {
	err = a.group("Bring stack "+s.Name()+" up", func() (err error) {
		result, err = s.Up(ctx, request)
		a.reportPhases(s.Name(), err)
		return err
	})
	return result, err
}

func (a *app) up(ctx context.Context, s stack.Stack, request stack.UpRequest) error {
	request.Run, _ = inherited(runVariable, s)
	result, err := a.bringUp(ctx, s, request)
	if err != nil {
		return err
	}
	status := result.Status

	if len(result.Stores) > 0 {
		a.report.Notef("The data in %s is throwaway: a reset, or deleting the pod, wipes it.", strings.Join(result.Stores, " and "))
	}
	return a.confirm(upResult{a.timed(status), result.Changes}, func(out io.Writer) {
		writeChanges(out, result.Changes)
		writeStatus(out, status)
		name := ""
		if status.Name != defaultName {
			name = " --name " + status.Name
		}
		if status.Context != "" {
			fmt.Fprintf(out, "\nTo use it from here: devstack exec%s -- CMD\n", name)
			return
		}
		fmt.Fprintf(out, "\nTo use it in this shell: eval \"$(devstack env%s)\"\n", name)
	})
}
