package stack

import (
	"context"
	"fmt"
	"strings"

	"devstack/internal/component"
	"devstack/internal/skydns"
)

// Entry is one key in etcd, with its value.
type Entry = skydns.Entry

// Get returns the value of a key in the stack's etcd.
func (r *Running) Get(ctx context.Context, key string) ([]byte, error) {
	if err := r.checkEntry(Entry{Key: key}); err != nil {
		return nil, err
	}
	value, found, err := r.etcd.Get(ctx, key)
	if err == nil && !found {
		return nil, fmt.Errorf("there is no key %q", key)
	}
	return value, err
}

// Put writes a key to the stack's etcd. For one among the records, it says what CoreDNS will make of it.
func (r *Running) Put(ctx context.Context, entry Entry) (warnings []string, err error) {
	if err := r.checkEntry(entry); err != nil {
		return nil, err
	}
	if strings.HasPrefix(entry.Key, skydns.Root+"/") {
		before, err := r.readRecords(ctx)
		if err != nil {
			return nil, err
		}
		warnings = messages(before.After(skydns.Change{Put: []Entry{entry}}).NewProblems(before))
	}
	return warnings, r.etcd.Put(ctx, entry)
}

// Delete removes a key, or all that begin with it, and says how many there were.
func (r *Running) Delete(ctx context.Context, key string, prefix bool) (int64, error) {
	if key == "" && prefix {
		return 0, refuse("the prefix is empty, and would take every key; %s goes back to the seeds", r.command("reset --in-place"))
	}
	if err := r.checkEntry(Entry{Key: key}); err != nil {
		return 0, err
	}
	return r.etcd.Delete(ctx, key, prefix)
}

// Keys lists those with a prefix, in order.
func (r *Running) Keys(ctx context.Context, prefix string, withValues bool) ([]Entry, error) {
	if _, err := r.part(component.EtcdName); err != nil {
		return nil, err
	}
	return r.etcd.List(ctx, prefix, withValues)
}

func (r *Running) checkEntry(entry Entry) error {
	if err := component.CheckEntry(entry); err != nil {
		return Refusal{err}
	}
	_, err := r.part(component.EtcdName)
	return err
}
