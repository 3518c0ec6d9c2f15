// Package cluster is the interface between a stack and its Kubernetes. Packages kind and external implement it.
package cluster

import (
	"context"
	"net/netip"

	"devstack/internal/kube"
	"devstack/internal/manifest"
	"devstack/internal/profile"
	"devstack/internal/record"
)

// Provider makes and finds the cluster of one stack.
type Provider interface {
	// Describe returns a cluster from its record alone, of which only External and Ports may be called.
	Describe(*record.Record, []PortRequest) Cluster
	// Prepare works out what an up must do to the cluster, or refuses it. It changes nothing.
	Prepare(context.Context, Request) (Change, error)
	// Open returns a cluster that runs.
	Open(context.Context, *record.Record, []PortRequest) (Cluster, error)
	// Inspect is Open for status: it also returns one that is stopped, and a StateError where there is none to ask.
	// The record is nil if the stack has none.
	Inspect(context.Context, *record.Record, []PortRequest) (Cluster, error)
}

// Request is what an up asks of the cluster.
type Request struct {
	Given profile.Loaded
	// Previous is nil for a new stack.
	Previous *record.Record
	Requirements
	Flags
}

// Requirements are what a stack's components need of the cluster.
type Requirements struct {
	Ports  []PortRequest
	Images []Image
	// MemoryBytes is an estimate, beyond what the nodes themselves take.
	MemoryBytes int64
	// Registry means that UseRegistry is going to be called.
	Registry bool
}

// Flags are the user's choices for an up, beside the profile.
type Flags struct {
	// Named means that --name has named the stack, which lets Recreate replace a cluster of which this home has no record.
	Named bool
	// NodeImage replaces the built-in default, but not an image that a profile names.
	NodeImage string
	// Recreate allows deleting the cluster for a new one.
	Recreate bool
	// Yes allows dropping profile files that the stack was made from, and changing an external cluster.
	Yes bool
	// Context names an external cluster in the user's kubeconfig.
	Context string
}

// Change is a Request that has been accepted.
type Change interface {
	// Record is a draft with the new profile.
	Record() *record.Record
	// NewCluster reports whether Apply makes one.
	NewCluster() bool
	// Plan says what Apply would do, and returns the cluster if it runs and stays.
	Plan(context.Context) ([]Step, Cluster, error)
	// Apply creates or resumes the cluster, and returns once its API server answers.
	Apply(context.Context) (Cluster, error)
}

// Step is one line of a plan.
type Step struct {
	Action string `json:"action"`
	What   string `json:"what"`
}

// Cluster is one that a stack runs in.
type Cluster interface {
	// External reports whether devstack did not make it.
	External() bool
	Kube() *kube.Client
	// Acquire makes the cluster this stack's, before up changes anything in it.
	Acquire(context.Context) error
	// BackUp leaves in the cluster what is needed if the stack's files are lost. The controllers are the workloads'.
	BackUp(ctx context.Context, controllers []kube.Ref) error
	// EtcdImage is an etcd that the nodes have or can pull.
	EtcdImage(context.Context) (string, error)
	// RemoveReplacedImages removes those in the nodes that have lost their name to a newer one, and run nowhere.
	RemoveReplacedImages(context.Context) error
	// Close ends port-forwards and background work.
	Close()

	Nodes
	Network
	Images
	Containers
}

// Containers is what only works where the nodes are devstack's own containers.
type Containers interface {
	// UseRegistry makes the nodes pull the images of a host from behind one of the stack's ports.
	UseRegistry(ctx context.Context, host string, port Port) error
	// PullInEachNode has the running nodes pull an image, and remove it again.
	PullInEachNode(ctx context.Context, image string) error
	// ReserveAddresses returns, for each of the cluster's families, a block of the engine's network that is the stack's alone.
	ReserveAddresses(context.Context) ([]netip.Prefix, error)
	// ConnectFromContainer dials from a new container in the engine's network.
	ConnectFromContainer(context.Context, netip.AddrPort) error
}

// Nodes are a cluster's.
type Nodes interface {
	NodeNames() []string
	// NodesReady says why the cluster cannot take pods, if so.
	NodesReady(context.Context) error
	// NodeHealth is for status.
	NodeHealth(context.Context) Health
}

// Health is what keeps a cluster from working.
type Health struct {
	// Nodes has the fault of each that has one.
	Nodes map[string]error
	// Unreachable says why the API server cannot be asked, if so.
	Unreachable error
	// Stopped means that no node runs.
	Stopped bool
}

// Network is the ways from the host into a cluster, and between its pods.
type Network interface {
	// Ports are by the name of their request.
	Ports() map[string][]Port
	// CheckPodNetwork wants each node to reach the pods of the others.
	CheckPodNetwork(context.Context) error
	// RejectUnroutable makes connections to a deleted pod behind a fixed ClusterIP fail at once, where that can be done.
	RejectUnroutable(context.Context) error
	// Unanswered returns those of the ports that no server is behind.
	Unanswered(context.Context, []Port) ([]Port, error)
	// AnswersUDP sends a datagram to a node port from within the node.
	AnswersUDP(ctx context.Context, port Port, datagram []byte) (bool, error)
}

// Images are those in a cluster's nodes.
type Images interface {
	// InspectImage changes nothing in the nodes. With pull it first gets an image that they lack into the engine.
	InspectImage(ctx context.Context, name string, pull bool) (ImageState, error)
	// LoadImage is for one that the nodes lack.
	LoadImage(ctx context.Context, name string) error
}

// Image is one that a component needs.
type Image struct {
	manifest.Image
	// Early means that it is needed before the nodes are Ready, and cannot be part of the node image.
	Early bool
}

// ImageState is what the nodes have of an image.
type ImageState struct {
	// Fingerprint changes when the image is rebuilt. It is empty where it cannot be known.
	Fingerprint string
	// InNodes means that there is nothing to load.
	InNodes bool
}

// State sums a stack up.
type State string

// The states. Partial means that an up did not finish, or that only the files or only the cluster are left.
const (
	Ready    State = "ready"
	Degraded State = "degraded"
	Stopped  State = "stopped"
	Partial  State = "partial"
	Absent   State = "absent"
)

// StateError is the state of a stack that has no cluster to ask.
type StateError struct {
	State   State
	Message string
}

func (e StateError) Error() string { return e.Message }
