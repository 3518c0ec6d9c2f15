//go:build apiserver

package apiserver

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"devstack/internal/keysync"
	"devstack/internal/snapshot"
	"devstack/internal/state"
)

func keyStore(t *testing.T) (keysync.Store, *clientv3.Client) {
	t.Helper()
	etcd, err := keysync.Connect(t.Context(), etcdURL, time.Second)
	check(t, err)
	t.Cleanup(func() { _ = etcd.Close() })
	return keysync.Store{KV: etcd, Prefix: "/" + t.Name() + "/"}, etcd
}

func keysOf(t *testing.T, store keysync.Store) map[string]string {
	t.Helper()
	response, err := store.KV.Get(t.Context(), store.Prefix, clientv3.WithPrefix())
	check(t, err)
	all := map[string]string{}
	for _, key := range response.Kvs {
		all[string(key.Key)] = string(key.Value)
	}
	return all
}

func putKey(t *testing.T, store keysync.Store, key, value string, options ...clientv3.OpOption) {
	t.Helper()
	_, err := store.KV.Put(t.Context(), store.Prefix+key, value, options...)
	check(t, err)
}

// saveKeys goes by way of a file.
func saveKeys(t *testing.T, store keysync.Store) snapshot.Entries {
	t.Helper()
	entries, _, err := store.Save(t.Context())
	check(t, err)
	folder := snapshot.In(state.Dir(t.TempDir()))
	check(t, folder.Save("a", func(w *snapshot.Writer) error { return w.Add("keys", snapshot.Store{}, entries) }))
	saved, err := folder.Open("a")
	check(t, err)
	t.Cleanup(saved.Close)
	return saved.Entries("keys")
}

func TestRestoreEndsEqualToTheSnapshot(t *testing.T) {
	t.Parallel()
	store, _ := keyStore(t)
	random := rand.New(rand.NewPCG(1, 2))
	// More than a page, a transaction and the buffer of changes hold.
	scramble := func() {
		for range 400 {
			key := fmt.Sprint(random.IntN(300)) + []string{"", "\x00", "\xff"}[random.IntN(3)]
			if random.IntN(4) == 0 {
				_, err := store.KV.Delete(t.Context(), store.Prefix+key)
				check(t, err)
				continue
			}
			putKey(t, store, key, strings.Repeat(fmt.Sprint(random.IntN(10)), []int{0, 1, 5, 50_000}[random.IntN(4)]))
		}
	}
	for _, separate := range []bool{false, true} {
		want, saved := keysOf(t, store), saveKeys(t, store)
		scramble()
		other, savedOther := keysOf(t, store), saveKeys(t, store)
		store.Separate = separate
		if check(t, store.Restore(limited(t), saved, store.Write)); !maps.Equal(keysOf(t, store), want) {
			t.Fatal("the keys differ from the first snapshot")
		}
		if check(t, store.Restore(limited(t), savedOther, store.Write)); !maps.Equal(keysOf(t, store), other) {
			t.Fatal("the keys differ from the second snapshot")
		}
	}
}

func TestRestoreWritesOnlyTheDifferenceInOrder(t *testing.T) {
	t.Parallel()
	store, etcd := keyStore(t)
	lease, err := etcd.Grant(t.Context(), 600)
	check(t, err)
	putKey(t, store, "same", "1")
	putKey(t, store, "recreated", "old")
	putKey(t, store, "a-leased-later", "1")
	putKey(t, store, "leased", "1", clientv3.WithLease(lease.ID))
	saved := saveKeys(t, store)
	putKey(t, store, "recreated", "new")
	putKey(t, store, "a-leased-later", "1", clientv3.WithLease(lease.ID))
	putKey(t, store, "kept", "1")

	store.Kept = func(key *keysync.Key) bool { return strings.HasSuffix(string(key.Key), "kept") }
	store.Recreated = func(live, _ []byte) bool { return string(live) == "new" }
	store.Phase = func(c keysync.Change) int {
		if c.Saved == nil {
			return 0
		}
		return 1
	}
	ctx := limited(t)
	changes := etcd.Watch(ctx, store.Prefix, clientv3.WithPrefix(), clientv3.WithCreatedNotify())
	<-changes
	check(t, store.Restore(ctx, saved, store.Write))
	putKey(t, store, "end", "")
	var got []string
	for batch := range changes {
		for _, event := range batch.Events {
			got = append(got, fmt.Sprint(event.Type, " ", strings.TrimPrefix(string(event.Kv.Key), store.Prefix), " ", event.Kv.Lease))
		}
		if slices.Contains(got, "PUT end 0") {
			break
		}
	}
	if want := []string{"DELETE leased 0", "DELETE recreated 0", "PUT a-leased-later 0", "PUT recreated 0", "PUT end 0"}; !slices.Equal(got, want) {
		t.Errorf("the changes are %q", got)
	}
}

func TestRestoreNamesAKeyThatNeverSettles(t *testing.T) {
	t.Parallel()
	store, _ := keyStore(t)
	saved := saveKeys(t, store)
	putKey(t, store, "busy", "1")
	writeAndDisturb := func(ctx context.Context, changes []keysync.Change) error {
		defer putKey(t, store, "busy", "1")
		return store.Write(ctx, changes)
	}
	if err := store.Restore(limited(t), saved, writeAndDisturb); err == nil || !strings.Contains(err.Error(), `keeps changing "`+store.Prefix+`busy"`) {
		t.Errorf("the error is %v", err)
	}
}
