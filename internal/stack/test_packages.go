package stack

import (
	"context"
	"crypto/rand"

	"devstack/internal/builtin"
	"devstack/internal/gotest"
)

// TestRun is the run ID of a stack that Go test packages have made and will remove.
const TestRun = "go-test"

// Each package that uses the stack, or waits for it, holds a lock of its own with this prefix.
func (s Stack) testPackageLocks() string { return s.files.Name + "+test-" }

func (s Stack) hasTestPackages() bool { return s.files.Home.AnyLocked(s.testPackageLocks()) }

// TestStackID is the same for the packages that give the same description, and differs between homes.
func (h Host) TestStackID(description string) string {
	return builtin.Digest(string(h.home) + "\x00" + description)[:8]
}

// LockForTests waits until no other package, and no exec --reset at that depth, uses the stack, which need not exist yet.
func (s Stack) LockForTests(ctx context.Context, depth int) (end func(), err error) {
	leave, err := s.files.Home.Lock(ctx, s.testPackageLocks()+rand.Text(), s.caller, func(string) {})
	if err != nil {
		return nil, err
	}
	unlock, err := s.lockAtDepth(ctx, depth)
	if err != nil {
		leave()
		return nil, err
	}
	return func() { leave(); unlock() }, nil
}

// RemoveAfterTests removes a stack of TestRun unless another package has come for it. Each package calls it last, also
// one that gave up waiting, so the last to leave always finds no other.
func (s Stack) RemoveAfterTests(ctx context.Context) error {
	_, err := s.removeUnused(ctx, func(run string) bool { return run == TestRun })
	return err
}

// TestNamespaces are a package's. Their label differs between the stacks that use one external cluster in turn.
func (r *Running) TestNamespaces(packageID string) gotest.Namespaces {
	return gotest.Namespaces{Client: r.cluster.Kube(), Owner: builtin.Digest(r.rec.ID + packageID)}
}

// DeleteTestNamespaces deletes all of a package's.
func (s Stack) DeleteTestNamespaces(ctx context.Context, packageID string) error {
	r, err := s.Open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	return r.TestNamespaces(packageID).DeleteAll(ctx)
}

// ReportFailure is the failure's report, without secrets.
func (s Stack) ReportFailure(ctx context.Context, failure gotest.Failure) (string, error) {
	r, err := s.Open(ctx)
	if err != nil {
		return "", err
	}
	defer r.Close()
	report, err := failure.Report(ctx, r.cluster, r.Components)
	return s.files.Mask.Hide(report), err
}
