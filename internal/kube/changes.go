package kube

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"devstack/internal/progress"
)

// The actions of a Change.
const (
	Created   = "create"
	Updated   = "update"
	Replaced  = "replace"
	Restarted = "restart"
	Deleted   = "delete"
	Ran       = "run"
)

// Change is one thing that a command has done.
type Change struct {
	Action string `json:"action"`
	What   string `json:"what"`
	Reason string `json:"reason,omitempty"`
	// Ref is empty for what is not an object or a release.
	Ref Ref `json:"-"`
}

// ChangeLog collects the changes that every client makes under one context.
type ChangeLog struct {
	report progress.Reporter

	mu      sync.Mutex
	changes []Change
	// latest has the place in changes of each object's.
	latest map[string]int
}

type changeLogKey struct{}

// WithChangeLog begins one. What is about to be lost goes to the reporter at once.
func WithChangeLog(ctx context.Context, report progress.Reporter) (context.Context, *ChangeLog) {
	log := &ChangeLog{report: report, changes: []Change{}, latest: map[string]int{}}
	return context.WithValue(ctx, changeLogKey{}, log), log
}

// Changes has them in the order in which they were made.
func (l *ChangeLog) Changes() []Change {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.changes)
}

// LogChange adds to the context's ChangeLog, if it has one. Several changes to one object become one.
func LogChange(ctx context.Context, change Change) {
	l, logging := ctx.Value(changeLogKey{}).(*ChangeLog)
	if !logging {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch i, again := l.latest[change.What]; {
	case again && l.changes[i].Action == Deleted && change.Action != Deleted:
		l.changes[i].Action = Replaced
	case !again || change.Action == Deleted && l.changes[i].Action != Deleted || change.Action == Restarted && l.changes[i].Action == Updated:
		l.latest[change.What], l.changes = len(l.changes), append(l.changes, change)
	}
}

// Log is LogChange for one of the client's objects.
func (c *Client) Log(ctx context.Context, action string, ref Ref, reason string) {
	LogChange(ctx, Change{action, ref.In(c.workspace), reason, ref})
}

// Announce tells the user what is about to happen, if the context has a ChangeLog.
func Announce(ctx context.Context, format string, args ...any) {
	if l, logging := ctx.Value(changeLogKey{}).(*ChangeLog); logging {
		l.report.Notef(format, args...)
	}
}

// AnnounceDataLoss names the claims among objects that are about to be deleted.
func AnnounceDataLoss(ctx context.Context, refs []Ref) {
	for _, ref := range refs {
		if ref.GroupKind() == ClaimKind {
			Announce(ctx, "%s is no longer declared, so it is deleted with its data", ref)
		}
	}
}

// logApply goes by the manager's own entry, since others may write to the object at the same time.
func (c *Client) logApply(ctx context.Context, manager string, before, after Object) {
	switch {
	case before == nil:
		c.Log(ctx, Created, RefOf(after), "")
	case before.GetResourceVersion() == after.GetResourceVersion():
	case reflect.DeepEqual(AppliedBy(before, manager), AppliedBy(after, manager)) && before.GetGeneration() == after.GetGeneration():
	case !SameContent(before, after):
		c.Log(ctx, Updated, RefOf(after), "")
	}
}

// SameContent compares two versions of an object without their status and the server's bookkeeping.
func SameContent(a, b Object) bool {
	content := func(o Object) Object {
		o = o.DeepCopy()
		o.SetManagedFields(nil)
		o.SetResourceVersion("")
		delete(o.Object, "status")
		return o
	}
	return reflect.DeepEqual(content(a), content(b))
}
