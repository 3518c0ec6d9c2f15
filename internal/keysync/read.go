// Package keysync saves the keys of a running etcd, and makes them equal to saved ones again. It streams them, so its
// memory does not grow with their number.
package keysync

import (
	"context"
	"iter"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"devstack/internal/await"
	"devstack/internal/snapshot"
)

const (
	// The keys must stay as they are for this long. Controllers react to a change well within it.
	quietTime = 250 * time.Millisecond
	// How long a save waits for that.
	saveWait       = 5 * time.Second
	requestTimeout = 30 * time.Second

	// A page has as many keys as fit pageBytes, going by the page before it.
	firstPage, largestPage = 128, 2000
	pageBytes              = 2 << 20
)

// Key is one that etcd holds.
type Key = mvccpb.KeyValue

// Store is the keys of an etcd that begin with Prefix. Its functions may be nil.
type Store struct {
	KV     clientv3.KV
	Prefix string
	// Transient keys are not saved, and nor are those with a lease.
	Transient func(*Key) bool
	// Kept keys are not deleted by a restore.
	Kept func(*Key) bool
	// Recreated says that a key must be deleted before it gets the saved value.
	Recreated func(live, saved []byte) bool
	// Phase orders the writes of a restore, lowest first.
	Phase func(Change) int
	// Separate gives each write a revision of its own.
	Separate bool
	// Quiet may lengthen the time for which the keys must stay equal after a change.
	Quiet func(Change) time.Duration
}

func (s Store) do(ctx context.Context, operation clientv3.Op) (clientv3.OpResponse, error) {
	ctx, cancel := await.Within(ctx, requestTimeout)
	defer cancel()
	return s.KV.Do(ctx, operation)
}

func (s Store) revision(ctx context.Context) (int64, error) {
	response, err := s.do(ctx, clientv3.OpGet("/", clientv3.WithCountOnly()))
	if err != nil {
		return 0, err
	}
	return response.Get().Header.Revision, nil
}

// scan reads the keys in order, as of a revision. With zero, each page is as it is when it is read.
func (s Store) scan(ctx context.Context, revision int64) iter.Seq2[*Key, error] {
	return func(yield func(*Key, error) bool) {
		from, to, limit := max(s.Prefix, "\x00"), clientv3.GetPrefixRangeEnd(s.Prefix), firstPage
		for more := true; more; {
			response, err := s.do(ctx, clientv3.OpGet(from, clientv3.WithRange(to), clientv3.WithLimit(int64(limit)), clientv3.WithRev(revision)))
			if err != nil {
				yield(nil, err)
				return
			}
			size := 1
			for _, key := range response.Get().Kvs {
				if from, size = string(key.Key)+"\x00", size+len(key.Key)+len(key.Value); !yield(key, nil) {
					return
				}
			}
			more, limit = response.Get().More, max(1, min(int(int64(limit)*pageBytes/int64(size)), largestPage))
		}
	}
}

// Find returns the first key with the prefix that matches, or nil.
func (s Store) Find(ctx context.Context, prefix string, matches func(*Key) bool) (*Key, error) {
	s.Prefix = prefix
	for key, err := range s.scan(ctx, 0) {
		if err != nil || matches(key) {
			return key, err
		}
	}
	return nil, nil
}

// unchanged waits, and reports whether the store is still at the revision.
func (s Store) unchanged(ctx context.Context, revision int64, pause time.Duration) (bool, error) {
	select {
	case <-ctx.Done():
		return false, context.Cause(ctx)
	case <-time.After(pause):
	}
	now, err := s.revision(ctx)
	return now == revision, err
}

// Save returns the keys as of one revision. It waits a little for one at which they have stopped changing, and
// reports whether they had.
func (s Store) Save(ctx context.Context) (entries snapshot.Entries, quiet bool, err error) {
	var revision int64
	for giveUp := time.Now().Add(await.Scaled(ctx, saveWait)); !quiet && err == nil && time.Now().Before(giveUp); {
		if revision, err = s.revision(ctx); err == nil {
			quiet, err = s.unchanged(ctx, revision, quietTime)
		}
	}
	return func(yield func(snapshot.Entry, error) bool) {
		for key, err := range s.scan(ctx, revision) {
			if err != nil {
				yield(snapshot.Entry{}, err)
			} else if key.Lease == 0 && (s.Transient == nil || !s.Transient(key)) && !yield(snapshot.Entry{Key: key.Key, Value: key.Value}, nil) {
				return
			}
		}
	}, quiet, err
}
