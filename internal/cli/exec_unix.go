//go:build unix

package cli

import (
	"fmt"
	"os"
	"syscall"
)

// become replaces this process with the program, so that signals, the terminal and the exit status are its own.
func become(path string, args []string) error {
	err := syscall.Exec(path, args, os.Environ())
	return exitError{exitCannotRun, fmt.Errorf("running %s: %w", path, err)}
}
