package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
)

// become runs the program and passes its exit status on. The console gives it Ctrl-C directly.
func become(path string, args []string) error {
	cmd := exec.CommandContext(context.Background(), path, args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	err := cmd.Run()
	if exit, ran := errors.AsType[*exec.ExitError](err); ran {
		return exitError{status: exit.ExitCode()}
	}
	if err != nil {
		return exitError{exitCannotRun, err}
	}
	return nil
}
