//go:build unix

package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	commandTimeout = 10 * time.Minute
	// A sample covers only a second, and an idle node's load is uneven.
	idleSamples = 15
)

// subject is one stack, of either side.
type subject struct {
	side           side
	name, program  string
	env            []string
	etcd, dns, kcp string
	// exposed is the host's address of the baseline's third node port.
	exposed string
	// flags go after those of up.
	flags []string
	// These are of the last command. Its memory includes that of the engine's commands.
	peakMiB float64
	output  []byte
}

func output(ctx context.Context, program string, args ...string) (string, error) {
	text, err := exec.CommandContext(ctx, program, args...).Output()
	if failed, ran := errors.AsType[*exec.ExitError](err); ran {
		err = fmt.Errorf("%s %v: %s", program, args, failed.Stderr)
	}
	return string(text), err
}

// getImages has every image in the engine before a clock runs.
func (b *bench) getImages(ctx context.Context) error {
	text, err := output(ctx, "devstack", "image", "ls", "--name", "bench", "--profile", "kcp", "--profile", "nsq", "-o", "json")
	var images []struct {
		Name   string
		UsedBy []string
	}
	if err == nil {
		err = json.Unmarshal([]byte(text), &images)
	}
	b.images = map[string]string{}
	for _, image := range images {
		b.images[image.UsedBy[0]] = image.Name
		if _, absent := output(ctx, "docker", "image", "inspect", image.Name); absent != nil && err == nil {
			_, err = output(ctx, "docker", "pull", image.Name)
		}
	}
	return err
}

func (b *bench) newSubject(ctx context.Context, side side, profile string) (*subject, error) {
	s := &subject{side: side, name: "bench-" + strings.ToLower(rand.Text()[:6]), program: "devstack"}
	s.env = []string{"DEVSTACK_NAME=" + s.name, "DEVSTACK_HOME=" + b.dir, "DEVSTACK_ENGINE=docker"}
	if side == baseline {
		s.program = b.script
		s.env = []string{"NAME=" + s.name, "KUBECONFIG=" + filepath.Join(b.dir, "kubeconfig"), "NODE_IMAGE=" + b.images["nodes"], "KCP_IMAGE=" + b.images["kcp"]}
	}
	for part, address := range map[string]*string{"etcd": &s.etcd, "dns": &s.dns, "kcp": &s.kcp} {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		*address = listener.Addr().String()
		_, port, _ := strings.Cut(*address, ":")
		s.env = append(s.env, strings.ToUpper(part)+"_PORT="+port)
		if side == ours && (part != "kcp" || profile == "kcp") {
			s.flags = append(s.flags, "--set", part+".hostPort="+port)
		}
	}
	if s.exposed = s.kcp; profile != "kcp" {
		s.kcp = ""
	}
	return s, nil
}

func (s *subject) do(ctx context.Context, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	if args[0] == "up" && len(args) > 1 {
		args = append(args, s.flags...)
	}
	cmd := exec.CommandContext(ctx, s.program, args...)
	cmd.Env = append(os.Environ(), s.env...)
	var err error
	if s.output, err = cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, s.output)
	}
	if s.peakMiB = float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024; runtime.GOOS == "darwin" {
		s.peakMiB /= 1024
	}
	return nil
}

// idle returns what the engine says of the one node: its last MiB, and its mean percentage of one core.
func (s *subject) idle(ctx context.Context) (memory, cpu float64, err error) {
	for range idleSamples {
		text, err := output(ctx, "docker", "stats", "--no-stream", "--format", "{{.CPUPerc}} {{.MemUsage}}", s.name+"-control-plane")
		if err != nil {
			return 0, 0, err
		}
		fields := strings.Fields(text)
		share, cpuErr := strconv.ParseFloat(strings.TrimSuffix(fields[0], "%"), 64)
		if memory, err = strconv.ParseFloat(strings.TrimRight(fields[1], "MGiB"), 64); err != nil || cpuErr != nil {
			return 0, 0, errors.Join(err, cpuErr)
		}
		if cpu += share / idleSamples; strings.HasSuffix(fields[1], "GiB") {
			memory *= 1024
		}
	}
	return memory, cpu, nil
}

// anonymousMiB leaves out the page cache, of which the engine counts a part that varies from run to run.
func (s *subject) anonymousMiB(ctx context.Context) (float64, error) {
	const script = `cat /sys/fs/cgroup/memory.stat /sys/fs/cgroup/memory/memory.stat 2>/dev/null | sed -nE 's/^(anon|total_rss) //p'`
	text, err := output(ctx, "docker", "exec", s.name+"-control-plane", "sh", "-c", script)
	if err != nil {
		return 0, err
	}
	bytes, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return bytes / (1 << 20), err
}
