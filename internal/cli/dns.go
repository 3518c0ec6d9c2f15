package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"devstack/internal/stack"
)

type dnsResult struct {
	Name   string   `json:"name"`
	Type   string   `json:"type"`
	Values []string `json:"values"`
}

func (a *app) dnsCommand() *cobra.Command {
	return group("dns", "Add and look up DNS records",
		a.withOutput(&cobra.Command{
			Use:   "add NAME TYPE VALUE...",
			Short: "Add A records, which resolve at once",
			Long:  "Add A records, which resolve at once. The name's other values stay. A name without a dot is in the first zone.",
			Example: `  devstack dns add web.devstack.test A 192.0.2.1
  devstack dns add db A 192.0.2.10 192.0.2.11`,
			Args: takes(3, unlimited),
			RunE: a.onRunningStack(a.dnsAdd),
		}),
		a.withOutput(&cobra.Command{
			Use:   "lookup NAME [TYPE]",
			Short: "Ask the cluster's CoreDNS, and print one value a line",
			Long:  "Ask the cluster's CoreDNS, and print one value a line. TYPE is A unless given. With no value it exits 1.",
			Example: `  devstack dns lookup web.devstack.test
  devstack dns lookup kubernetes.default.svc.cluster.local`,
			Args: takes(1, 2),
			RunE: a.onRunningStack(a.dnsLookup),
		}))
}

func (a *app) dnsAdd(ctx context.Context, running *stack.Running, args []string) error {
	recordType, values := strings.ToUpper(args[1]), args[2:]
	name, err := running.AddRecord(ctx, args[0], recordType, values)
	if err != nil {
		return err
	}
	return a.confirm(dnsResult{name, recordType, values}, func(out io.Writer) {
		fmt.Fprintln(out, "Added", name, recordType, strings.Join(values, " "))
	})
}

func (a *app) dnsLookup(ctx context.Context, running *stack.Running, args []string) error {
	recordType := "A"
	if len(args) > 1 {
		recordType = strings.ToUpper(args[1])
	}
	name, values, err := running.Lookup(ctx, args[0], recordType)
	if err != nil {
		return err
	}
	return a.print(dnsResult{name, recordType, values}, func(out io.Writer) { fmt.Fprintln(out, strings.Join(values, "\n")) })
}
