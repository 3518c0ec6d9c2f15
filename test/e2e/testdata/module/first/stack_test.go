package first

import (
	"os"
	"os/exec"
	"testing"
)

func devstack(t *testing.T, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "devstack", append(args, "-q")...).CombinedOutput()
	if err != nil {
		t.Fatalf("devstack %v: %v\n%s", args, err, output)
	}
	return string(output)
}

func TestHasACleanStackToItself(t *testing.T) {
	if keys := devstack(t, "etcd", "ls"); keys != "" {
		t.Fatalf("etcd holds %s", keys)
	}
	own, _ := os.Getwd()
	devstack(t, "etcd", "put", "/whose", own)
	// It must not wait for the exec above it, and it gives another package's reset time to come.
	devstack(t, "reset", "dns")
	if got := devstack(t, "etcd", "get", "/whose"); got != own+"\n" {
		t.Errorf("the key is %s", got)
	}
}
