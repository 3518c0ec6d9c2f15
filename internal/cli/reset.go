package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"devstack/internal/component"
)

func componentNames() []string {
	return []string{component.EtcdName, component.DNSName, component.KCPName}
}

func (a *app) resetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset [COMPONENT...]",
		Short: "Wipe the stack's data by deleting pods, and check that it works",
		Long: `Wipe the data of the components named, or of all, by deleting their pods. It returns once the old data is gone
and every check has passed. Addresses, kubeconfigs and your own objects in the cluster stay.`,
		Example: `  devstack reset
  devstack reset kcp`,
		ValidArgs: componentNames(),
		Args:      takes(0, unlimited),
	}
	return a.withOutput(withTimeout(cmd, 5*time.Minute, func(ctx context.Context, components []string) error {
		s, err := a.stack()
		if err != nil {
			return err
		}
		result, err := s.Reset(ctx, components)
		if err != nil {
			return err
		}
		summary := fmt.Sprintf("Wiped: %s\nKept:  %s", strings.Join(result.Wiped, ", "), strings.Join(result.Kept, ", "))
		if a.output.json {
			a.report.Notef("%s", summary)
		}
		return a.confirm(result.Status, func(out io.Writer) { fmt.Fprintln(out, summary) })
	}))
}
