package component

import (
	"context"
	"slices"

	"devstack/internal/kube"
	"devstack/internal/snapshot"
)

// Configurer works out its state for a new profile before there is a cluster, and saves that in the record, which is
// still a draft. The components that up then starts are made from it.
type Configurer interface {
	Configure(context.Context) error
}

// Preparer runs once the API server answers and before anything changes. It refuses what cannot work, and resolves its images.
type Preparer interface {
	Prepare(context.Context, Operation) error
}

// Installer has objects in the cluster.
type Installer interface {
	// Resources follows Prepare, and changes nothing.
	Resources(context.Context) (Resources, error)
}

// Resources are what up applies for a component, and prunes when they are no longer listed.
type Resources struct {
	// Early are applied as soon as the API server answers.
	Early []kube.Object
	// Recreate names those of Early that must be deleted first, because an immutable field changes.
	Recreate []kube.Ref
	// Shared are applied once the nodes are Ready, before any workload starts.
	Shared []kube.Object
	// Own names what the component's Start applies.
	Own []kube.Ref
	// InReleases names what Helm makes for it.
	InReleases []kube.Ref
}

// Inventory names all that is pruned, in the order of applying.
func (r Resources) Inventory() []kube.Ref {
	return append(kube.Refs(slices.Concat(r.Early, r.Shared)), r.Own...)
}

// Wanted is Inventory, after those of an earlier one that a release is to take over.
func (r Resources) Wanted(earlier []kube.Ref) []kube.Ref {
	earlier = kube.Without(earlier, r.Inventory())
	return append(kube.Without(earlier, kube.Without(earlier, r.InReleases)), r.Inventory()...)
}

// Exclusive names what must be devstack's own. A Namespace or a CRD is used as it is, unless Helm would take it over.
func (r Resources) Exclusive() []kube.Ref {
	shared := slices.DeleteFunc(kube.Refs(r.Shared), func(ref kube.Ref) bool { return !ref.IsNamespaceOrCRD() })
	return append(slices.DeleteFunc(kube.Without(r.Inventory(), shared), kube.Ref.IsRelease), r.InReleases...)
}

// Planner adds to a dry run what its Early and Shared objects do not show.
type Planner interface {
	Plan(context.Context, *Plan) error
}

// Store holds data that can be lost without a reset, as when its pod is deleted.
type Store interface {
	// Generation changes whenever the data has been lost.
	Generation(context.Context) (string, error)
}

// Snapshotter is a Store whose data a snapshot holds.
type Snapshotter interface {
	Fingerprinter
	// Save adds its keys to a snapshot, with what the caller has filled in of their description.
	Save(context.Context, *snapshot.Writer, snapshot.Store) error
	// Restore takes the place of Start and Check. It returns once its data equals the snapshot's and it serves.
	Restore(context.Context, *snapshot.Snapshot) error
}

// Fingerprinter has settings or seeds that a snapshot must share with the stack. It is asked if it is a Snapshotter, is
// Inside one, or RunsOnce and needs one.
type Fingerprinter interface {
	// Fingerprints has a digest of each, under its name for the user.
	Fingerprints() (map[string]string, error)
}

// InitialSaver is a Snapshotter that cannot be wiped in place, and so needs a snapshot of its seeded state.
type InitialSaver interface {
	// Unused reports whether this command has made its data, all checks having passed.
	Unused(context.Context) bool
}

// Stopper has pods that could write old data into a wiped store.
type Stopper interface {
	// Stop comes before any Start with a Reason.
	Stop(context.Context) error
	// DeletePods deletes those that Stop has left running.
	DeletePods(context.Context) error
}

// Restarter can start afresh while everything else keeps its data.
type Restarter interface {
	Restart(context.Context) error
}

// OutputKeeper has a log that is no pod's.
type OutputKeeper interface {
	Output() (string, error)
}

// Prober answers status. Without it, status asks whether the Spec's Pods are ready.
type Prober interface {
	// Probe is quick, and writes nothing.
	Probe(context.Context) error
}

// Describer adds to its Spec's Address what only the cluster knows.
type Describer interface {
	Describe(context.Context, *Address)
}

// Finisher has work that must come after every check.
type Finisher interface {
	Finish(context.Context) error
}

// FileWriter has files that its variables name.
type FileWriter interface {
	// Files has their content by name.
	Files() (map[string][]byte, error)
}

// PodOwner may turn out to have nothing that a reset would wipe.
type PodOwner interface {
	HasPods(context.Context) (bool, error)
	// KeptPods names those that a reset leaves running.
	KeptPods(context.Context) ([]kube.Ref, error)
}

// ClusterResetter has more for reset --cluster to keep or restore than its Early and Shared objects.
type ClusterResetter interface {
	// Declared changes nothing.
	Declared(context.Context) (Declared, error)
}

// Declared is what belongs to a component in the cluster.
type Declared struct {
	// Objects are what Manager applies.
	Objects []kube.Object
	Manager string
	// Kept and Releases are not to be removed.
	Kept, Releases []kube.Ref
	// Network are the objects of the pod network, which are not even made again.
	Network []kube.Ref
	// Changed names, for the user, what else the reset will restore.
	Changed []string
}

// WebhookServer may run pods that the API server calls.
type WebhookServer interface {
	// StopWithoutWebhooks takes the place of Stop once reset --cluster has removed the admission webhooks.
	// The converters are the Services that CRDs still need.
	StopWithoutWebhooks(ctx context.Context, converters []kube.Ref) error
}

// Uninstaller has changed an external cluster beyond its own objects.
type Uninstaller interface {
	PlanUninstall(context.Context, *Plan) error
	Uninstall(context.Context) error
}

// StopPreparer has something to do before stop shuts the nodes down.
type StopPreparer interface {
	BeforeStop(context.Context) error
}
