package kind

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"strings"

	"devstack/internal/await"
)

// Run has bash in a booted node go through a script, up to its first failure, and returns what that has printed. The
// script shows in no log and no list of processes, so it may hold keys.
func (e Engine) Run(ctx context.Context, node Node, script string) (string, error) {
	var stdout bytes.Buffer
	cmd := e.command(ctx, "exec", "--interactive", node.id, "bash", "-e")
	// In braces, so that bash has read it all before a command could take some of it for input.
	cmd.Stdin, cmd.Stdout = strings.NewReader("{\n"+script+"\n}\n"), &stdout
	if err := run(ctx, cmd); err != nil {
		return "", fmt.Errorf("in node %s: %w", node.Name, err)
	}
	return strings.TrimSpace(stdout.String()), nil
}

// WriteScript is for Run, and writes a file with its folder.
func WriteScript(file, content string) string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	return fmt.Sprintf("mkdir -p %s; printf %%s %s >%s", quote(path.Dir(file)), quote(content), quote(file))
}

// pointAtMirror has the nodes' own pulls go there too. containerd reads the files at each pull.
func (e Engine) pointAtMirror(ctx context.Context, c Cluster) error {
	var script []string
	for file, content := range e.mirror.NodeFiles() {
		// A profile may have mounted its own.
		script = append(script, fmt.Sprintf("[[ -e %s ]] || { %s; } || true", file, WriteScript(file, content)))
	}
	if len(script) == 0 {
		return nil
	}
	return await.Each(ctx, c.Nodes, func(ctx context.Context, node Node) error {
		_, err := e.Run(ctx, node, strings.Join(script, "\n"))
		return err
	})
}
