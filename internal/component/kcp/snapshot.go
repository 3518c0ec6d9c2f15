package kcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"devstack/internal/await"
	"devstack/internal/builtin"
	"devstack/internal/keysync"
	"devstack/internal/problem"
	"devstack/internal/profile"
	"devstack/internal/snapshot"
)

// instance says whose data a pod's kcp has booted on. kcp keeps the identities of its root APIs in memory, and each new
// kcp makes up its own. So it can take over another's keys only by booting on them.
type instance struct {
	Pod types.UID `json:"pod"`
	// Of is the pod that made the data, or empty while kcp must restart whatever is restored.
	Of types.UID `json:"of,omitempty"`
}

func (k *KCP) instance(ctx context.Context) (instance, error) {
	pod, err := k.pod(ctx)
	if err != nil {
		return instance{}, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.state.Instance.Pod == pod.UID {
		return k.state.Instance, nil
	}
	return instance{pod.UID, pod.UID}, nil
}

// Fingerprints has all that kcp's stored objects depend on, apart from the seeds.
func (k *KCP) Fingerprints() (map[string]string, error) {
	return map[string]string{
		"kcp's image":    cmp.Or(k.fingerprint, k.env.Record.Images[k.config.Image], k.config.Image),
		"kcp's settings": builtin.Digest(fmt.Sprintf("%q %s", k.args(), k.state.Files)),
		"kcp's keys":     builtin.Digest(k.keys.Authority.Cert),
	}, nil
}

// Fingerprints has the workspace's seed.
func (w *workspace) Fingerprints() (map[string]string, error) {
	text, err := json.Marshal(append(w.seed.All(), w.object))
	return map[string]string{"the seeds of workspace " + w.path: builtin.Digest(string(text))}, err
}

// Unused reports whether the pod that serves has come with this command.
func (k *KCP) Unused(ctx context.Context) bool {
	if k.config.RunBy != nil || k.restored {
		return false
	}
	pod, err := k.pod(ctx)
	return err == nil && pod.UID != k.podBefore
}

// How long a save waits for deletions.
const deletionWait = 30 * time.Second

// Save waits a little for kcp's controllers to finish their work.
func (k *KCP) Save(ctx context.Context, w *snapshot.Writer, store snapshot.Store) error {
	if k.config.RunBy != nil {
		return problem.Refuse("with kcp.runBy, devstack does not know where kcp keeps its data; a snapshot needs devstack's own kcp")
	}
	current, err := k.instance(ctx)
	if err != nil {
		return err
	}
	if current.Of == "" {
		return fmt.Errorf("a restore has failed before it could restart kcp; restore again, or run %s", k.env.Command("reset kcp"))
	}
	store.Instance = string(current.Of)
	return k.withEtcd(ctx, func(keys keysync.Store) error {
		if err := k.awaitDeletions(ctx, keys); err != nil {
			return err
		}
		entries, quiet, err := keys.Save(ctx)
		if err != nil {
			return err
		}
		if !quiet {
			k.env.Report.Notef("kcp's objects did not stop changing, so the snapshot may hold work that is half done")
		}
		return w.Add(profile.KCPName, store, entries)
	})
}

// awaitDeletions keeps a namespace or a workspace that is being deleted out of a snapshot. kcp deletes in steps that are
// seconds apart, and would take them again after each restore. One that a finalizer holds may be part of a fixture.
func (k *KCP) awaitDeletions(ctx context.Context, keys keysync.Store) error {
	limited, cancel := await.Within(ctx, deletionWait)
	defer cancel()
	var deleting string
	err := await.Poll(limited, func() error {
		for _, holder := range []struct{ kind, prefix string }{{"workspace", workspaceKeys}, {"workspace", clusterKeys}, {"namespace", namespaceKeys}} {
			key, err := keys.Find(limited, holder.prefix, func(key *keysync.Key) bool { return metadata(key.Value).DeletionTimestamp != nil })
			if err != nil {
				return await.Permanent(err)
			} else if key != nil {
				deleting = "the " + holder.kind + " " + strings.TrimPrefix(string(key.Key), holder.prefix)
				return errors.New("kcp is deleting " + deleting)
			}
		}
		return nil
	})
	if err != nil && deleting != "" && limited.Err() != nil && ctx.Err() == nil {
		k.env.Report.Warnf("kcp has not finished deleting %s, and will go on with that after each restore of this snapshot", deleting)
		return nil
	}
	return err
}
