package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"devstack/internal/stack"
)

type stopResult struct {
	Name  string      `json:"name"`
	State stack.State `json:"state"`
}

func (a *app) stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "stop",
		Short:   "Stop a stack's nodes, and keep its data; up resumes it",
		Long:    "Stop a stack's nodes, which frees their memory. Its data, ports and kubeconfigs stay, and up resumes it. A stopped stack is a success.",
		Example: "  devstack stop",
		Args:    takes(0, 0),
	}
	return a.withOutput(withTimeout(cmd, 5*time.Minute, func(ctx context.Context, _ []string) error {
		s, err := a.stack()
		if err != nil {
			return err
		}
		if err := s.Stop(ctx); err != nil {
			return err
		}
		return a.confirm(stopResult{s.Name(), stack.Stopped}, func(out io.Writer) { fmt.Fprintf(out, "Stack %s is stopped; up resumes it.\n", s.Name()) })
	}))
}
