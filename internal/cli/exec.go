package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"devstack/internal/profile"
	"devstack/internal/stack"
)

// As in a shell.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

func (a *app) execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec -- CMD...",
		Short: "Run a command with the stack's variables, and exit with its status",
		Example: `  devstack exec -- kubectl get pods -A
  devstack exec -- go test ./...`,
		Args: takes(1, unlimited),
		RunE: a.onRunningStack(execute),
	}
	// Flags after CMD are its own, with or without the two hyphens.
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func execute(ctx context.Context, running *stack.Running, args []string) error {
	env, err := running.Env()
	if err != nil {
		return err
	}
	// A shell set up for another stack must not lend this one its kcp or its etcd.
	if other := os.Getenv(profile.NameVariable); other != "" && other != running.Name() {
		for _, name := range profile.BuiltInVariables() {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	for name, value := range env {
		err = errors.Join(err, os.Setenv(name, value))
	}
	if err != nil {
		return err
	}

	path, err := exec.LookPath(args[0])
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitError{exitNotFound, err}
	}
	if err != nil {
		return exitError{exitCannotRun, err}
	}
	return become(ctx, path, args)
}

// become replaces this process with the program, so that signals, the terminal and the exit status are its own.
// Windows cannot, but its console gives a child Ctrl-C directly.
func become(ctx context.Context, path string, args []string) error {
	var err error
	if runtime.GOOS == "windows" {
		child := exec.CommandContext(context.WithoutCancel(ctx), path, args[1:]...)
		child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
		if err = child.Run(); child.ProcessState != nil {
			return exitError{status: child.ProcessState.ExitCode()}
		}
	} else {
		err = syscall.Exec(path, args, os.Environ())
	}
	return exitError{exitCannotRun, fmt.Errorf("running %s: %w", path, err)}
}
