package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) listCommand() *cobra.Command {
	return a.withOutput(&cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the stacks",
		Example: "  devstack list",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			host, err := a.host()
			if err != nil {
				return err
			}
			all, err := host.List(cmd.Context())
			if err != nil {
				return err
			}
			return a.print(all, func(out io.Writer) {
				if len(all) == 0 {
					a.report.Notef("There are no stacks; `devstack up` makes one")
					return
				}
				table := newTable(out)
				fmt.Fprintln(table, "NAME\tSTATE\tNODES\tPROFILES")
				for _, status := range all {
					fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", status.Name, status.State, len(status.Nodes), strings.Join(status.Profiles, ", "))
				}
				_ = table.Flush() // out is in memory
			})
		},
	})
}
