package kind

import (
	"bufio"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"devstack/internal/await"
)

const bootTimeout = time.Minute

// A node prints one of these once its cgroups are set up. A process started in it any earlier breaks that on cgroup v2.
var bootLine = regexp.MustCompile(`detected cgroup v1|Reached target .*Multi-User System`)

// Boot starts the nodes that do not run, and returns once commands may be run in all of them.
func (e Engine) Boot(ctx context.Context, c Cluster) (Cluster, error) {
	if err := c.mustBeMarked(); err != nil {
		return c, err
	}
	if stopped := c.Stopped(); len(stopped) > 0 {
		for _, node := range stopped {
			verb := "start"
			if node.State == "paused" {
				verb = "unpause"
			}
			if _, err := e.output(ctx, verb, node.id); err != nil {
				return c, fmt.Errorf("starting node %s: %w", node.Name, err)
			}
		}
		var err error
		if c, err = e.Find(ctx, c.Name); err != nil {
			return c, err
		}
	}
	return c, await.Each(ctx, c.Nodes, e.awaitBootLine)
}

func (e Engine) awaitBootLine(ctx context.Context, node Node) error {
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	// A node has a terminal, so all of its output is on one stream.
	cmd := e.command(ctx, "logs", "--follow", "--since", node.startedAt, node.id)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer func() {
		cancel()
		_ = cmd.Wait() // killed, as intended
	}()

	var seen strings.Builder
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if bootLine.Match(lines.Bytes()) {
			return nil
		}
		fmt.Fprintln(&seen, lines.Text())
	}
	return fmt.Errorf("node %s did not boot; its last lines:\n%s", node.Name, lastLines(seen.String()))
}
