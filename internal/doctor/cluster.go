package doctor

import (
	"fmt"
	"strings"
)

const beAdmin = "use a context that has the role cluster-admin"

// Cluster has the facts about an existing cluster that a stack is to be in.
type Cluster struct {
	Context, Version string
	ReadyNodes       int
	// Fault says why it cannot be asked, or has no node for a pod.
	Fault error
	// Forbidden means that the fault is a lack of rights.
	Forbidden bool
	// Admin means that the user may do anything there.
	Admin bool
	// HomeFault says why the stack's files cannot be written.
	HomeFault error
	// Refusal says why up would turn the profile down.
	Refusal error
}

// ExamineCluster is Examine for a stack that needs no engine.
func ExamineCluster(c Cluster) []Finding {
	if c.Forbidden {
		message, _, _ := strings.Cut(c.Fault.Error(), "\n")
		return []Finding{{"permissions", Failure, message, beAdmin}}
	}
	if c.Fault != nil {
		return []Finding{failure("cluster", c.Fault)}
	}
	findings := []Finding{
		{"cluster", OK, fmt.Sprintf("context %s leads to Kubernetes %s (Ready nodes: %d)", c.Context, c.Version, c.ReadyNodes), ""},
		c.permissions(),
	}
	if c.Refusal != nil {
		return append(findings, failure("profile", c.Refusal))
	}
	return append(findings, Finding{"profile", OK, "the cluster can take it; `devstack up --dry-run` shows what would change", ""})
}

func (c Cluster) permissions() Finding {
	switch {
	case c.HomeFault != nil:
		return unwritableHome(c.HomeFault)
	case !c.Admin:
		return Finding{"permissions", Warning, "you are not an admin of the cluster, and up makes a namespace and edits CoreDNS", beAdmin}
	}
	return Finding{"permissions", OK, "you are an admin of the cluster, and may write the stacks' files", ""}
}
