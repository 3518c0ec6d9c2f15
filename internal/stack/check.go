package stack

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"devstack/internal/await"
	"devstack/internal/progress"
)

const (
	clusterCheck = "cluster"
	// How long check goes on trying. A Service follows its pod a second or two late.
	checkPatience = 5 * time.Second
)

// CheckResult is the outcome of one check.
type CheckResult struct {
	Name    string  `json:"name"`
	Passed  bool    `json:"passed"`
	Seconds float64 `json:"seconds"`
	Message string  `json:"message"`
}

// Check runs every check now, and changes nothing that stays. A failed check is a result, not an error.
func (s Stack) Check(ctx context.Context) ([]CheckResult, error) {
	r, unlock, err := s.openLocked(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()

	parts := r.parts()
	results := make([]CheckResult, 1+len(parts))
	var checks sync.WaitGroup
	checks.Go(func() {
		results[0] = r.timed(clusterCheck, func() error { return briefly(ctx, r.cluster.Check) })
	})
	for i, p := range parts {
		checks.Go(func() {
			results[1+i] = r.timed(p.Name(), func() error { return r.kube.Explain(ctx, p.Workload(), briefly(ctx, p.Check)) })
		})
	}
	checks.Wait()
	return results, nil
}

func (s Stack) openLocked(ctx context.Context) (r *Running, unlock func(), err error) {
	if unlock, err = s.lock(ctx); err != nil {
		return nil, nil, err
	}
	if r, err = s.Open(ctx); err != nil {
		unlock()
	}
	return r, unlock, err
}

func (r *Running) timed(name string, check func() error) CheckResult {
	started := time.Now()
	err := progress.Step(r.report, "Check "+name, check)
	result := CheckResult{Name: name, Passed: err == nil, Seconds: time.Since(started).Round(time.Millisecond).Seconds()}
	if err != nil {
		result.Message = err.Error()
	}
	return result
}

func briefly(ctx context.Context, check func(context.Context) error) error {
	giveUp := time.Now().Add(checkPatience)
	return await.Poll(ctx, func() error {
		err := check(ctx)
		if err != nil && time.Now().After(giveUp) {
			return await.Final(err)
		}
		return err
	})
}

// awaitCluster returns once the cluster's check passes.
func (r *Running) awaitCluster(ctx context.Context) error {
	err := progress.Step(r.report, "Check "+clusterCheck, func() error {
		if err := r.cluster.Start(ctx); err != nil {
			return err
		}
		return r.untilPassed(ctx, r.cluster.Check)
	})
	if err != nil {
		return fmt.Errorf("the cluster is not ready: %w", err)
	}
	return nil
}

// awaitParts wipes the components named, waits for the others, and returns once each one's check passes.
func (r *Running) awaitParts(ctx context.Context, wipe []string) error {
	return await.Each(ctx, r.chains(), func(ctx context.Context, chain []part) error {
		for _, p := range chain {
			title, prepare := "Wait for ", p.Start
			if slices.Contains(wipe, p.Name()) {
				title, prepare = "Wipe ", p.Wipe
			}
			err := progress.Step(r.report, title+p.Name(), func() error { return prepare(ctx) })
			if err == nil {
				err = progress.Step(r.report, "Check "+p.Name(), func() error { return r.untilPassed(ctx, p.Check) })
			}
			if err != nil {
				return fmt.Errorf("%s is not ready: %w", p.Name(), r.kube.Explain(ctx, p.Workload(), err))
			}
		}
		return nil
	})
}

func (r *Running) untilPassed(ctx context.Context, check func(context.Context) error) error {
	var last string
	return await.Poll(ctx, func() error {
		err := check(ctx)
		if err != nil && err.Error() != last {
			last = err.Error()
			r.report.Debugf("not yet: %s", last)
		}
		return err
	})
}
