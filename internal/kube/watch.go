package kube

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"

	"devstack/internal/await"
)

const (
	// A failed attempt may be followed by no event: the server was away, or it is waiting for something unwatched.
	recheckInterval = time.Second
	rewatchDelay    = 250 * time.Millisecond
)

// Watcher is any of client-go's clients for one resource.
type Watcher interface {
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Source is some objects whose changes are worth another look.
type Source struct {
	watcher Watcher
	options metav1.ListOptions
}

// Named is the object of that name.
func Named(w Watcher, name string) Source {
	return Source{w, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}}
}

// Labelled is the objects that match a label selector.
func Labelled(w Watcher, selector string) Source {
	return Source{w, metav1.ListOptions{LabelSelector: selector}}
}

// Until is await.Until with another attempt whenever a source changes. An attempt reads what it needs itself, so it
// never judges by a stale copy. Watches open only once an attempt has failed.
func Until(ctx context.Context, attempt func() error, sources ...Source) error {
	watching, stop := context.WithCancel(ctx)
	var watches sync.WaitGroup
	defer watches.Wait()
	defer stop()

	changed := make(chan struct{}, 1)
	start := sync.OnceFunc(func() {
		for _, source := range sources {
			watches.Go(func() { source.signal(watching, changed) })
		}
	})
	var took time.Duration
	timed := func() error {
		defer func(started time.Time) { took = time.Since(started) }(time.Now())
		return attempt()
	}
	return await.Until(ctx, timed, func() {
		start()
		// Many pods make many events, and looking at them all without a break would slow their start.
		select {
		case <-time.After(min(2*took, recheckInterval)):
		case <-ctx.Done():
		}
		select {
		case <-changed:
		case <-time.After(recheckInterval):
		case <-ctx.Done():
		}
	})
}

func (s Source) signal(ctx context.Context, changed chan<- struct{}) {
	notify := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	for ctx.Err() == nil {
		if w, err := s.watcher.Watch(ctx, s.options); err == nil {
			notify() // a deletion before the watch opened sends no event
			for range w.ResultChan() {
				notify()
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(rewatchDelay):
		}
	}
}
