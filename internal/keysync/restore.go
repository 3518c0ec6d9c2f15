package keysync

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"devstack/internal/await"
	"devstack/internal/snapshot"
)

const (
	// A restore gives up once others have undone its work this often, and for this long.
	fewestPasses = 5
	settleWait   = 15 * time.Second
	// Changes are ordered and written whenever they have come to this size.
	bufferBytes = 4 << 20
	// What a change costs beside its key and value.
	changeBytes = 256
	shownKeys   = 5
)

// Change is one write. Live is nil for a key to create, and Saved for one to delete.
type Change struct {
	Key   string
	Live  *Key
	Saved *snapshot.Entry
}

func (c Change) size() int {
	size := changeBytes + len(c.Key)
	if c.Live != nil {
		size += len(c.Live.Value)
	}
	if c.Saved != nil {
		size += len(c.Saved.Value)
	}
	return size
}

// Restore returns once the keys equal the saved ones, and have stayed so for a moment.
func (s Store) Restore(ctx context.Context, saved snapshot.Entries, write WriteFunc) error {
	began := time.Now()
	for passes, quietAt := 0, began.Add(quietTime); ; {
		revision, err := s.revision(ctx)
		if err != nil {
			return err
		}
		wasQuiet := time.Now().After(quietAt)
		written, quiet, err := s.pass(ctx, saved, write)
		switch {
		case err != nil:
			return err
		case len(written) > 0:
			quietAt = time.Now().Add(max(quiet, time.Until(quietAt)))
			if passes++; passes >= fewestPasses && time.Since(began) > await.Scaled(ctx, settleWait) {
				return fmt.Errorf("something keeps changing %s; stop the program that writes there, or save the snapshot when it has finished its work", strings.Join(written, ", "))
			}
		case wasQuiet:
			return nil
		default:
			if same, err := s.unchanged(ctx, revision, time.Until(quietAt)); same || err != nil {
				return err
			}
		}
	}
}

// Approach writes the difference a few times at most, and does not wait. It is for a store whose writer is about to be restarted.
func (s Store) Approach(ctx context.Context, saved snapshot.Entries, write WriteFunc) error {
	for range fewestPasses {
		if written, _, err := s.pass(ctx, saved, write); len(written) == 0 || err != nil {
			return err
		}
	}
	return nil
}

// pass writes the difference once. It returns the first few of its keys, quoted, and how long they must now stay.
func (s Store) pass(ctx context.Context, saved snapshot.Entries, write WriteFunc) (written []string, quiet time.Duration, err error) {
	var buffer []Change
	size, quiet := 0, quietTime
	for change, err := range s.difference(ctx, saved) {
		if err != nil {
			return nil, 0, err
		}
		if s.Quiet != nil {
			quiet = max(quiet, s.Quiet(change))
		}
		if len(written) < shownKeys {
			written = append(written, fmt.Sprintf("%.200q", change.Key))
		}
		if change.Live != nil && change.Saved != nil && s.Recreated != nil && s.Recreated(change.Live.Value, change.Saved.Value) {
			buffer, change.Live = append(buffer, Change{Key: change.Key, Live: change.Live}), nil
		}
		if buffer, size = append(buffer, change), size+change.size(); size > bufferBytes {
			if err := write(ctx, buffer); err != nil {
				return nil, 0, err
			}
			buffer, size = nil, 0
		}
	}
	return written, quiet, write(ctx, buffer)
}

// difference walks the live keys and the saved ones side by side.
func (s Store) difference(ctx context.Context, saved snapshot.Entries) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		next, stop := iter.Pull2(s.scan(ctx, 0))
		defer stop()
		live, liveErr, _ := next()
		// deleteUpTo passes the live keys before a saved one, or all for nil.
		deleteUpTo := func(key []byte) bool {
			for ; live != nil && (key == nil || bytes.Compare(live.Key, key) < 0); live, liveErr, _ = next() {
				if (s.Kept == nil || !s.Kept(live)) && !yield(Change{Key: string(live.Key), Live: live}, nil) {
					return false
				}
			}
			if liveErr != nil {
				yield(Change{}, liveErr)
			}
			return liveErr == nil
		}
		for entry, err := range saved {
			if err != nil {
				yield(Change{}, err)
				return
			}
			if !deleteUpTo(entry.Key) {
				return
			}
			change := Change{Key: string(entry.Key), Saved: &entry}
			if live != nil && bytes.Equal(live.Key, entry.Key) {
				change.Live = live
				live, liveErr, _ = next()
			}
			if same := change.Live != nil && change.Live.Lease == 0 && bytes.Equal(change.Live.Value, entry.Value); !same && !yield(change, nil) {
				return
			}
		}
		deleteUpTo(nil)
	}
}
