package kind

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"time"
)

// The engines, by their commands.
const (
	Docker = "docker"
	Podman = "podman"
)

const detectTimeout = 10 * time.Second

// Detect prefers Docker. It takes Podman where that is all there is, where docker is Podman under another name, and
// where only Podman answers.
func Detect() string {
	ctx, cancel := context.WithTimeout(context.Background(), detectTimeout)
	defer cancel()
	if _, err := exec.LookPath(Podman); err != nil {
		return Docker
	}
	name, err := exec.CommandContext(ctx, Docker, "--version").Output()
	if err != nil || bytes.HasPrefix(name, []byte(Podman)) {
		return Podman
	}
	answers := func(program string) bool { return exec.CommandContext(ctx, program, "version").Run() == nil }
	if os.Getenv("DOCKER_HOST")+os.Getenv("DOCKER_CONTEXT") == "" && !answers(Docker) && answers(Podman) {
		return Podman
	}
	return Docker
}
