package etcd

import (
	"context"
	"fmt"

	"devstack/internal/await"
	"devstack/internal/builtin"
	"devstack/internal/keysync"
	"devstack/internal/profile"
	"devstack/internal/snapshot"
)

// Fingerprints has the seeds.
func (e *Etcd) Fingerprints() (map[string]string, error) {
	seeds, err := e.seeds()
	return map[string]string{"the seeds of etcd and DNS": builtin.Digest(fmt.Sprintf("%q", seeds.Wanted))}, err
}

// keyStore leaves alone the keys of clients that have taken a new lease since the restore began.
func (c connection) keyStore() keysync.Store {
	return keysync.Store{KV: c.client, Kept: func(key *keysync.Key) bool { return key.Lease != 0 }}
}

// Save leaves out the keys that have a lease, which belong to a running client.
func (e *Etcd) Save(ctx context.Context, w *snapshot.Writer, store snapshot.Store) error {
	return e.connect(ctx, func(c connection) error {
		entries, _, err := c.keyStore().Save(ctx)
		if err != nil {
			return err
		}
		return w.Add(profile.EtcdName, store, entries)
	})
}

// Restore revokes every lease, as a wipe in place does.
func (e *Etcd) Restore(ctx context.Context, from *snapshot.Snapshot) error {
	err := e.waitForPod(ctx)
	if err == nil {
		err = e.seed(ctx, false)
	}
	if err == nil {
		err = await.Poll(ctx, func() error { return e.Check(ctx) })
	}
	if err != nil {
		return err
	}
	return e.connect(ctx, func(c connection) error {
		if err := c.revokeAll(ctx); err != nil {
			return err
		}
		keys := c.keyStore()
		return keys.Restore(ctx, from.Entries(profile.EtcdName), keys.Write)
	})
}
