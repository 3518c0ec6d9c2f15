package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"devstack/internal/stack"
)

type checkResult struct {
	Name   string              `json:"name"`
	Passed bool                `json:"passed"`
	Checks []stack.CheckResult `json:"checks"`
}

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Use every component for real, and leave nothing behind",
		Long: `Run the checks of up and reset now: every node is Ready and a pod would be admitted; a key written to etcd reads back;
a fresh record resolves through every CoreDNS pod; a kcp workspace can be made and used; each workload is ready,
with its names and host ports; and the profile's own checks pass.`,
		Example: "  devstack check -o json",
		Args:    takes(0, 0),
	}
	return a.withOutput(withTimeout(cmd, 2*time.Minute, func(ctx context.Context, _ []string) error {
		s, err := a.stack()
		if err != nil {
			return err
		}
		checks, err := s.Check(ctx)
		if err != nil {
			return err
		}
		var failures []error
		for _, check := range checks {
			if !check.Passed {
				failures = append(failures, fmt.Errorf("check %s failed: %s", check.Name, check.Message))
			}
		}
		return errors.Join(append(failures, a.confirm(checkResult{s.Name(), len(failures) == 0, checks}, func(out io.Writer) {
			fmt.Fprintf(out, "%d of %d checks passed\n", len(checks)-len(failures), len(checks))
		}))...)
	}))
}
