package cli

import (
	"context"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"devstack/internal/stack"
)

// etcdResult has ValueBase64 in place of Value where JSON could not carry the bytes.
type etcdResult struct {
	Key         string  `json:"key"`
	Value       *string `json:"value,omitempty"`
	ValueBase64 []byte  `json:"valueBase64,omitempty"`
}

func (a *app) etcdCommand() *cobra.Command {
	return group("etcd", "Read and write keys in the stack's etcd",
		a.withOutput(&cobra.Command{
			Use:     "get KEY",
			Short:   "Print a key's value; a missing key exits 1",
			Example: "  devstack etcd get /config/mode",
			Args:    takes(1, 1),
			RunE:    a.onRunningStack(a.etcdGet),
		}),
		&cobra.Command{
			Use:   "put KEY VALUE",
			Short: "Write a key",
			Example: `  devstack etcd put /config/mode dev
  devstack etcd put -- /config/offset -5`,
			Args: takes(2, 2),
			RunE: a.onRunningStack(func(ctx context.Context, running *stack.Running, args []string) error {
				return running.Put(ctx, args[0], args[1])
			}),
		})
}

func (a *app) etcdGet(ctx context.Context, running *stack.Running, args []string) error {
	value, err := running.Get(ctx, args[0])
	if err != nil {
		return err
	}
	result := etcdResult{Key: args[0], ValueBase64: value}
	if utf8.Valid(value) {
		result = etcdResult{Key: args[0], Value: new(string(value))}
	}
	return a.print(result, func(out io.Writer) { fmt.Fprintf(out, "%s\n", value) })
}
