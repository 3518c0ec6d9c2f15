// Package component is the interface of the things that a stack runs, and the runner that starts, checks and resets
// them. Its subpackages implement the interface.
package component

import (
	"context"
	"time"

	"devstack/internal/cluster"
	"devstack/internal/kube"
)

// Component is one thing that up starts: etcd, DNS, kcp, a workload, a check, or a step of one of those.
// The interfaces in optional.go add to it.
type Component interface {
	// Spec contacts nothing and changes nothing.
	Spec() Spec
	// Start returns once the pods are up to date and Ready. It reports its own progress.
	Start(context.Context, Mode) error
	// Check tries a real use once, and leaves nothing behind.
	Check(context.Context) error
}

// Role is how a component appears to the user.
type Role int

const (
	// Service is listed by status, has a check, and can be named in needs, reset and logs.
	Service Role = iota
	// Step has no entry of its own. Its Start must leave it working, and its Check must write nothing, since that runs
	// only as part of the status and the check of the service that Spec.PartOf names.
	Step
	// Check is only a check.
	Check
)

// Spec describes a component. Plans, ports, images, variables, status and resets are derived from it.
type Spec struct {
	Name string
	Role Role
	// BuiltIn is false for what the user has declared.
	BuiltIn bool
	PartOf  string

	// Needs must work before it starts, and it starts again when one of them loses its data.
	Needs []string
	// After and Before only order the start. They may name components that the stack does not have.
	After, Before []string
	// Last starts it after all that are not Last.
	Last bool

	// CheckLate lets its steps start while its check runs. Its Start must leave it usable.
	CheckLate bool
	// Data says what a reset wipes, as in "etcd keys".
	Data string
	// Keep leaves it out of a reset that does not name it, and running when a need loses its data.
	Keep bool
	// Network means that it brings the pod network. It starts before the nodes are Ready, and reset --cluster leaves it running.
	Network bool
	// Inside names the need that holds its data.
	Inside string
	// RunsOn names the workloads that run it. Their pods are its own, and are reset with it.
	RunsOn []string
	// InPlace means that it can be wiped without a restart, and without a snapshot.
	InPlace bool
	// RunsOnce means that its only pods are those of Jobs, whose work a snapshot of its needs already has.
	RunsOnce bool
	// OnHost means that it has no pods, so that even a reset in place runs it again when it wipes one of its needs.
	OnHost bool

	// Pods names the objects whose pods run it. SharedPods means that they are the cluster's own.
	Pods       kube.ObjectSet
	SharedPods bool
	Images     []cluster.Image
	// InstalledImages are those of the last up, which may include some that only installing a chart has shown.
	InstalledImages []string
	Ports           []cluster.PortRequest
	// MemoryBytes is for doctor, if it takes much.
	MemoryBytes int64
	// Registry means that the nodes pull images from it.
	Registry bool
	// HostVariables are the environment variables whose values hold one of the Ports. Variables are the others.
	Variables, HostVariables map[string]string
	Address                  Address

	// Timeout and RetryPause are for its check. Zero stands for the command's timeout, and for a short pause.
	Timeout, RetryPause time.Duration
}

// Address is how status says that a service is reached.
type Address struct {
	FromHost string `json:"fromHost,omitempty"`
	FromPods string `json:"fromPods,omitempty"`
	// TCPOnly is for DNS, if the host's UDP does not reach it.
	TCPOnly bool `json:"tcpOnly,omitempty"`
	// Variables are those that a workload exposes.
	Variables []string `json:"variables,omitempty"`
	// For kcp: who can follow the URLs that it publishes, how those begin, and whether its spare is ready, booting or absent.
	ReachFrom    string `json:"reachFrom,omitempty"`
	PublishedURL string `json:"publishedURL,omitempty"`
	Spare        string `json:"spare,omitempty"`
	// Lines say the same in text.
	Lines []string `json:"-"`
}

// Operation is the command that is running.
type Operation int

// The operations.
const (
	Up Operation = iota
	DryRun
	Reset
	ResetInPlace
	ResetCluster
	// Restore puts a snapshot back, and wipes in place what it can of the rest.
	Restore
)

// Applies reports whether the operation works from the profile's objects. The others only use what is in the cluster.
func (o Operation) Applies() bool { return o != Reset && !o.InPlace() }

// InPlace reports whether the operation leaves the stores' pods running where it can.
func (o Operation) InPlace() bool { return o == ResetInPlace || o == Restore }

// Reason is why a component must start again.
type Reason int

const (
	// None keeps its pods and its data.
	None Reason = iota
	// Wipe means that a reset includes it.
	Wipe
	// NeedChanged means that one of its needs has lost its data since it last started.
	NeedChanged
)

// Mode says how to start.
type Mode struct {
	Operation Operation
	Reason    Reason
	// NeedWiped means that the same reset includes one of its needs.
	NeedWiped bool
}
