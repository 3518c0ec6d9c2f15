//go:build unix

package kind

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"devstack/internal/progress"
	"devstack/internal/registry"
)

// script stands in for an engine's command, for faults that a real one cannot be made to have.
func script(t *testing.T, program, body string) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, program), []byte("#!/bin/sh\n"+body), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func TestPodmanIsTakenBesideAHungDocker(t *testing.T) {
	defer func(limit time.Duration) { detectTimeout = limit }(detectTimeout)
	detectTimeout = 3 * time.Second
	t.Setenv("DOCKER_HOST", "")
	t.Setenv("DOCKER_CONTEXT", "")
	script(t, Docker, `[ "$1" = --version ] || exec sleep 30`)
	script(t, Podman, "")
	if found := Detect(); found != Podman {
		t.Errorf("found %s", found)
	}
}

type quiet struct{ progress.Reporter }

func (quiet) Debugf(string, ...any) {}

func TestAHelperThatOutlivesAPullIsNoFault(t *testing.T) {
	script(t, Docker, "sleep 3 &")
	if err := NewEngine(quiet{}, registry.Mirror{}).pull(t.Context(), "app:v1", "linux/amd64"); err != nil {
		t.Error(err)
	}
}

func TestOneNodeMayBeSlowerThanTheEngine(t *testing.T) {
	command := func(ctx context.Context, line string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, "sh", "-c", line)
		cmd.WaitDelay = 10 * time.Millisecond
		return cmd
	}
	err := fanOut(t.Context(), []Node{{}}, func(ctx context.Context, out io.Writer) error {
		save := command(ctx, "head -c 120000 /dev/zero")
		save.Stdout = out
		return save.Run()
	}, func(ctx context.Context, _ Node, in io.Reader) error {
		load := command(ctx, `sleep 0.5; [ "$(wc -c)" -eq 120000 ]`)
		load.Stdin = in
		return load.Run()
	})
	if err != nil {
		t.Error(err)
	}
}
