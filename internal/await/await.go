// Package await waits for conditions and for concurrent work, and keeps the reason when a wait fails.
package await

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	pollInterval = 100 * time.Millisecond
	// Somebody who pressed Ctrl-C is waiting for the prompt.
	aftermathLimit = 5 * time.Second
)

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Final marks an error that waiting longer would not mend.
func Final(err error) error { return finalError{err} }

// Until calls attempt until it returns nil or a Final error, or ctx ends. Between attempts it calls pause, which
// returns when another attempt is worth making. When time runs out, the error has the last attempt's reason.
func Until(ctx context.Context, attempt func() error, pause func()) error {
	var reason error
	for {
		err := attempt()
		if _, final := errors.AsType[finalError](err); err == nil || final {
			return err
		}
		// An attempt that was cut short knows less than the one before it.
		if ctx.Err() == nil || reason == nil {
			reason = err
		}
		pause()
		if ctx.Err() != nil {
			return fmt.Errorf("%w; %w", reason, context.Cause(ctx))
		}
	}
}

// Poll is Until for what cannot be watched, such as a port beginning to answer.
func Poll(ctx context.Context, attempt func() error) error {
	return Until(ctx, attempt, func() {
		select {
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
	})
}

// All runs the tasks at once and returns when all have. The first failure cancels the others, and every failure that
// is not a result of that is returned.
func All(ctx context.Context, tasks ...func(context.Context) error) error {
	shared, cancel := context.WithCancel(ctx)
	defer cancel()
	errs := make([]error, len(tasks))
	var group sync.WaitGroup
	for i, task := range tasks {
		group.Go(func() {
			err := task(shared)
			if err != nil && (ctx.Err() != nil || shared.Err() == nil) {
				errs[i] = err
				cancel()
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

// Each is All with one task for each item.
func Each[T any](ctx context.Context, items []T, task func(context.Context, T) error) error {
	var tasks []func(context.Context) error
	for _, item := range items {
		tasks = append(tasks, func(ctx context.Context) error { return task(ctx, item) })
	}
	return All(ctx, tasks...)
}

// Uncancellable stops waiting for a library call that heeds no context. The call itself goes on, so after an error
// the caller must not read what it writes.
func Uncancellable(ctx context.Context, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Aftermath returns a context for cleaning up or explaining once ctx may have ended.
func Aftermath(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), aftermathLimit)
}
