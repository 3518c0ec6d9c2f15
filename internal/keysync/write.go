package keysync

import (
	"context"
	"maps"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"devstack/internal/await"
	"devstack/internal/snapshot"
)

const (
	// etcd's own limits for one transaction are 128 operations and 1.5 MiB.
	maxOperations    = 128
	transactionBytes = 1 << 20
	concurrentWrites = 16
)

// WriteFunc is Store.Write, or a function that calls it and does more for each set of changes.
type WriteFunc func(context.Context, []Change) error

// Write makes the changes, phase by phase.
func (s Store) Write(ctx context.Context, changes []Change) error {
	phases := map[int][]Change{}
	for _, change := range changes {
		phase := 0
		if s.Phase != nil {
			phase = s.Phase(change)
		}
		phases[phase] = append(phases[phase], change)
	}
	for _, phase := range slices.Sorted(maps.Keys(phases)) {
		if err := await.Limited(ctx, concurrentWrites, s.transactions(phases[phase]), s.commit); err != nil {
			return await.First(err)
		}
	}
	return nil
}

func (s Store) transactions(changes []Change) (all [][]Change) {
	for len(changes) > 0 {
		count, size := 1, changes[0].size()
		for !s.Separate && count < min(len(changes), maxOperations) && size+changes[count].size() <= transactionBytes {
			count, size = count+1, size+changes[count].size()
		}
		all, changes = append(all, changes[:count]), changes[count:]
	}
	return all
}

// commit does nothing if somebody has written one of the keys since it was read. The next pass finds them again.
func (s Store) commit(ctx context.Context, changes []Change) error {
	var conditions []clientv3.Cmp
	var operations []clientv3.Op
	for _, change := range changes {
		operation, revision := clientv3.OpDelete(change.Key), int64(0)
		if change.Saved != nil {
			operation = clientv3.OpPut(change.Key, string(change.Saved.Value))
		}
		if change.Live != nil {
			revision = change.Live.ModRevision
		}
		conditions, operations = append(conditions, clientv3.Compare(clientv3.ModRevision(change.Key), "=", revision)), append(operations, operation)
	}
	_, err := s.do(ctx, clientv3.OpTxn(conditions, operations, nil))
	return err
}

// Touch writes the keys with a prefix again as they are, so that their watchers see them once more.
func (s Store) Touch(ctx context.Context, prefix string) error {
	s.Prefix = prefix
	for key, err := range s.scan(ctx, 0) {
		if err == nil {
			err = s.commit(ctx, []Change{{Key: string(key.Key), Live: key, Saved: &snapshot.Entry{Value: key.Value}}})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
