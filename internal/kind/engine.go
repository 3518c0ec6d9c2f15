// Package kind makes, finds and removes kind clusters, and gets images into them, through the host's container engine.
package kind

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"devstack/internal/progress"
)

const (
	engineProgram = "docker"
	// An engine that takes longer to list its containers is hung.
	answerTimeout = 30 * time.Second
)

// Engine is the host's container engine. It is driven through its command line, as kind does, so that the user's
// context, login and proxy apply.
type Engine struct {
	report progress.Reporter
}

// NewEngine returns an Engine without contacting it.
func NewEngine(report progress.Reporter) Engine { return Engine{report} }

// commandError is an engine command that ran and failed.
type commandError struct {
	verb, stderr string
	cause        error
}

func (e *commandError) Error() string {
	if e.stderr == "" {
		return fmt.Sprintf("%s %s: %v", engineProgram, e.verb, e.cause)
	}
	return fmt.Sprintf("%s %s: %s", engineProgram, e.verb, e.stderr)
}

func (e *commandError) Unwrap() error { return e.cause }

// said reports whether err is a failed command whose message has the lower-case phrase.
func said(err error, phrase string) bool {
	failed, ok := errors.AsType[*commandError](err)
	return ok && strings.Contains(strings.ToLower(failed.stderr), phrase)
}

func (e Engine) command(ctx context.Context, args ...string) *exec.Cmd {
	e.report.Debugf("%s %s", engineProgram, strings.Join(args, " "))
	cmd := exec.CommandContext(ctx, engineProgram, args...)
	cmd.WaitDelay = time.Second // a credential helper may keep the pipes open
	return cmd
}

func run(ctx context.Context, cmd *exec.Cmd) error {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	err := cmd.Run()
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return &commandError{verb: cmd.Args[1], cause: context.Cause(ctx)}
	}
	return &commandError{verb: cmd.Args[1], stderr: strings.TrimSpace(stderr.String()), cause: err}
}

// output returns what the command printed, also when it failed.
func (e Engine) output(ctx context.Context, args ...string) ([]byte, error) {
	var stdout bytes.Buffer
	cmd := e.command(ctx, args...)
	cmd.Stdout = &stdout
	err := run(ctx, cmd)
	return bytes.TrimSpace(stdout.Bytes()), err
}

// unreachable explains the failure of a first command.
func unreachable(err error) error {
	const install = "Install Docker Engine or Docker Desktop: https://docs.docker.com/get-started/get-docker/"
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("no container engine: there is no docker command on PATH.\n" + install)
	case said(err, "permission denied"):
		return fmt.Errorf("you may not use the container engine: %w\nJoin its group (sudo usermod -aG docker $USER) and log in again", err)
	default:
		return fmt.Errorf("no container engine answers: %w\nStart Docker, or point DOCKER_HOST or `docker context use` at one that runs.\n"+
			"If there is none: %s", err, install)
	}
}
