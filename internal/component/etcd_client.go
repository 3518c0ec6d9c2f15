package component

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"devstack/internal/await"
	"devstack/internal/skydns"
)

// Removes a check's keys even if devstack is killed in the middle of it.
const checkLeaseSeconds = 60

// Get returns a key's value, and whether the key exists.
func (e Etcd) Get(ctx context.Context, key string) (value []byte, found bool, err error) {
	err = e.call(ctx, func(ctx context.Context, client *clientv3.Client) error {
		response, err := client.Get(ctx, key)
		if err == nil && len(response.Kvs) > 0 {
			value, found = response.Kvs[0].Value, true
		}
		return err
	})
	return value, found, err
}

// Put writes all the entries or none.
func (e Etcd) Put(ctx context.Context, entries ...skydns.Entry) error {
	return e.call(ctx, func(ctx context.Context, client *clientv3.Client) error { return put(ctx, client, entries) })
}

func put(ctx context.Context, client *clientv3.Client, entries []skydns.Entry, options ...clientv3.OpOption) error {
	var puts []clientv3.Op
	for _, entry := range entries {
		puts = append(puts, clientv3.OpPut(entry.Key, entry.Value, options...))
	}
	_, err := client.Txn(ctx).Then(puts...).Commit()
	return err
}

func (e Etcd) deletePrefix(ctx context.Context, prefix string) error {
	return e.call(ctx, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Delete(ctx, prefix, clientv3.WithPrefix())
		return err
	})
}

// borrow keeps the entries in etcd for as long as use runs.
func (e Etcd) borrow(ctx context.Context, entries []skydns.Entry, use func() error) error {
	var lease clientv3.LeaseID
	err := e.call(ctx, func(ctx context.Context, client *clientv3.Client) error {
		granted, err := client.Grant(ctx, checkLeaseSeconds)
		if err != nil {
			return err
		}
		lease = granted.ID
		return put(ctx, client, entries, clientv3.WithLease(lease))
	})
	if lease == clientv3.NoLease {
		return err
	}
	if err == nil {
		err = use()
	}
	ctx, cancel := await.Aftermath(ctx)
	defer cancel()
	return errors.Join(err, e.call(ctx, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Revoke(ctx, lease)
		return err
	}))
}

// call gives request a connection of its own, since one from before a reset would be backing off.
func (e Etcd) call(ctx context.Context, request func(context.Context, *clientv3.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// A dial made before kube-proxy has caught up gets no answer at all, so it is soon given up for another.
	redial := grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1, MaxDelay: 50 * time.Millisecond},
		MinConnectTimeout: 500 * time.Millisecond,
	}
	client, err := clientv3.New(clientv3.Config{
		Endpoints:   []string{e.Endpoint()},
		Context:     ctx,
		Logger:      zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(redial)},
	})
	if err != nil {
		return err
	}
	defer client.Close()
	err = request(ctx, client)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("etcd does not answer at %s", e.Endpoint())
	case err != nil:
		return fmt.Errorf("etcd at %s: %w", e.Endpoint(), err)
	}
	return nil
}
