package kcp

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"devstack/internal/await"
	"devstack/internal/builtin"
	"devstack/internal/keysync"
	"devstack/internal/kube"
	"devstack/internal/kube/wait"
	"devstack/internal/profile"
	"devstack/internal/snapshot"
)

const mostRestarts = 2

// Restore writes the difference into the running kcp's etcd, and restarts kcp only where it could not follow that.
func (k *KCP) Restore(ctx context.Context, from *snapshot.Snapshot) error {
	k.restored = true
	if err := wait.Supervise(ctx, k.kube, k.pods(), nil, k.start); err != nil {
		return err
	}
	current, err := k.instance(ctx)
	if err != nil {
		return err
	}
	r := &restore{kcp: k, entries: from.Entries(profile.KCPName), wanted: instance{current.Pod, types.UID(from.Stores[profile.KCPName].Instance)}}
	switch {
	case current.Of == "":
		r.restartFor = "an earlier restore did not get to that"
	case current != r.wanted:
		r.restartFor = "the snapshot " + from.Name + " is from a kcp whose pod has since been replaced"
	}
	if err := k.withEtcd(ctx, func(keys keysync.Store) error { return r.run(ctx, keys) }); err != nil {
		return err
	}
	ctx, cancel := await.Within(ctx, workspaceTimeout)
	defer cancel()
	return await.Poll(ctx, func() error { return k.serves(ctx) })
}

// restore is one that is under way.
type restore struct {
	kcp     *KCP
	entries snapshot.Entries
	wanted  instance
	// restartFor is the reason, once there is one.
	restartFor string
	// removed counts workspaces.
	removed int
}

func (r *restore) run(ctx context.Context, keys keysync.Store) error {
	write := func(ctx context.Context, changes []keysync.Change) error { return r.write(ctx, keys, changes) }
	for restarts := 0; ; restarts++ {
		// It may turn out to be due at any pass.
		if r.restartFor == "" {
			if err := r.withoutRestart(ctx, keys, write); r.restartFor == "" {
				return err
			}
		}
		if restarts == mostRestarts {
			return fmt.Errorf("kcp has been restarted %d times, and again %s; stop the program that writes there", restarts, r.restartFor)
		}
		if err := keys.Approach(ctx, r.entries, write); err != nil {
			return err
		}
		r.kcp.env.Report.Notef("Restarting kcp on the restored data, because %s", r.restartFor)
		if err := r.kcp.restart(ctx); err != nil {
			return fmt.Errorf("restarting kcp: %w", err)
		}
		r.restartFor, r.removed = "", 0
		if err := r.kcp.update(func(state *savedState) { state.Instance = r.wanted }); err != nil {
			return err
		}
	}
}

func (r *restore) withoutRestart(ctx context.Context, keys keysync.Store, write keysync.WriteFunc) error {
	if err := keys.Restore(ctx, r.entries, write); err != nil || r.restartFor != "" {
		return err
	}
	grown, err := r.kcp.grownTooMuch(ctx, r.removed)
	if grown {
		r.restartFor = fmt.Sprintf("its memory has grown by over %d MiB while workspaces came and went", heapGrowthMiB)
	}
	return err
}

func (r *restore) write(ctx context.Context, keys keysync.Store, changes []keysync.Change) error {
	if r.restartFor == "" && slices.ContainsFunc(changes, suspended) {
		r.restartFor = "a workspace was inactive or migrating, after which kcp refuses requests that it should serve"
	}
	// Once the keys are written, they no longer show a later command that the restart is due.
	if r.restartFor != "" {
		if err := r.kcp.update(func(state *savedState) { state.Instance = instance{Pod: r.wanted.Pod} }); err != nil {
			return err
		}
	}
	if err := keys.Write(ctx, changes); err != nil {
		return err
	}
	for _, change := range changes {
		if change.Saved == nil && under(change.Key, clusterKeys) {
			r.removed++
		}
	}
	// kcp's index of paths has dropped the workspaces in and of a logical cluster that was deleted.
	if slices.ContainsFunc(changes, func(c keysync.Change) bool { return c.Live == nil && under(c.Key, clusterKeys) }) {
		return keys.Touch(ctx, workspaceKeys)
	}
	return nil
}

// serves proves what a restore could have broken, and changes no key: kcp reads its own kinds, and would store an object.
// The workspaces' steps go on from there.
func (k *KCP) serves(ctx context.Context) error {
	if err := k.answers(ctx); err != nil {
		return err
	}
	if err := k.checkPublishedURL(ctx); err != nil {
		return err
	}
	root, err := k.server.Workspace(profile.RootWorkspace)
	if err != nil {
		return err
	}
	_, err = root.Dynamic.Resource(workspaceResource).Create(ctx, kube.NewWorkspace(builtin.UniqueName(), "", ""), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return fmt.Errorf("creating a workspace in a dry run: %w", err)
	}
	return nil
}
