package stack

import (
	"context"
	"fmt"
	"strings"

	"devstack/internal/component"
	"devstack/internal/skydns"
)

// etcd's default limit on the operations in one transaction.
const maxValues = 128

// Get returns the value of a key in the stack's etcd.
func (r *Running) Get(ctx context.Context, key string) ([]byte, error) {
	if err := r.checkKey(key); err != nil {
		return nil, err
	}
	value, found, err := r.etcd.Get(ctx, key)
	if err == nil && !found {
		return nil, fmt.Errorf("there is no key %q", key)
	}
	return value, err
}

// Put writes a key to the stack's etcd.
func (r *Running) Put(ctx context.Context, key, value string) error {
	if err := r.checkKey(key); err != nil {
		return err
	}
	return r.etcd.Put(ctx, skydns.Entry{Key: key, Value: value})
}

func (r *Running) checkKey(key string) error {
	if key == "" {
		return refuse("the key is empty; give one such as /config/mode")
	}
	_, err := r.part(component.EtcdName)
	return err
}

// AddRecord adds values to a name, and returns the name in full.
func (r *Running) AddRecord(ctx context.Context, name, recordType string, values []string) (string, error) {
	if !strings.EqualFold(recordType, "A") {
		return "", refuse("this version of devstack adds A records only, not %s", recordType)
	}
	if len(values) > maxValues {
		return "", refuse("%d values are too many for one command; add at most %d at a time", len(values), maxValues)
	}
	name = skydns.Qualify(name, r.dns.Zones)
	entries, err := skydns.A(name, r.dns.Zones, values)
	if err != nil {
		return "", Refusal{err}
	}
	return name, r.etcd.Put(ctx, entries...)
}

// Lookup asks the cluster's CoreDNS, and returns the name in full with its values. No value is an error.
func (r *Running) Lookup(ctx context.Context, name, recordType string) (string, []string, error) {
	name = skydns.Qualify(name, r.dns.Zones)
	question, err := component.NewQuestion(name, recordType)
	if err != nil {
		return "", nil, Refusal{err}
	}
	answer, err := r.dns.Lookup(ctx, question)
	switch {
	case err != nil:
		return "", nil, err
	case answer.Status != component.NoError && answer.Status != component.NoSuchName:
		return "", nil, fmt.Errorf("CoreDNS answered %s for %s; %s may say why", answer.Status, name, r.command("logs dns"))
	case len(answer.Values) == 0:
		return "", nil, fmt.Errorf("%s has no %s record (%s)", name, strings.ToUpper(recordType), answer.Status)
	}
	return name, answer.Values, nil
}
