package stack

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"devstack/internal/await"
	"devstack/internal/kube"
	"devstack/internal/placeholder"
	"devstack/internal/profile"
	"devstack/internal/progress"
	"devstack/internal/workload"
)

const (
	// How long check goes on trying. A Service follows its pod a second or two late.
	checkPatience = 5 * time.Second
	// Between two tries. A profile's own check may be a program that is costly to start.
	builtInPause  = 100 * time.Millisecond
	ownCheckPause = 500 * time.Millisecond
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

	parts, own := r.parts(), r.ownChecks()
	results := make([]CheckResult, 1+len(parts)+len(own))
	var checks sync.WaitGroup
	checks.Go(func() {
		results[0] = r.briefly(ctx, profile.ClusterCheck, kube.Workload{}, builtInPause, r.cluster.Check)
	})
	for i, p := range parts {
		checks.Go(func() { results[1+i] = r.briefly(ctx, p.Name(), podsOf(p), builtInPause, r.withSeeds(p, p.Check)) })
	}
	for i, c := range own {
		checks.Go(func() {
			ctx, cancel := c.limit(ctx)
			defer cancel()
			results[1+len(parts)+i] = r.briefly(ctx, c.name, c.About(), ownCheckPause, c.Run)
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

func (r *Running) briefly(ctx context.Context, name string, about kube.Workload, pause time.Duration, check func(context.Context) error) CheckResult {
	started := time.Now()
	err := progress.Step(r.report, "Check "+name, func() error {
		return r.kube.Explain(ctx, about, await.Every(ctx, pause, func() error {
			err := check(ctx)
			if err != nil && time.Since(started) > checkPatience {
				return await.Final(err)
			}
			return err
		}))
	})
	result := CheckResult{Name: name, Passed: err == nil, Seconds: time.Since(started).Round(time.Millisecond).Seconds()}
	if err != nil {
		result.Message = r.mask.Hide(err.Error())
	}
	return result
}

// ownCheck is one from the profile.
type ownCheck struct {
	workload.Check
	name string
}

func (c ownCheck) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	timeout := c.Spec.Timeout.Duration
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %s (see checks.%s.timeout)", timeout, c.name))
}

func (r *Running) ownChecks() []ownCheck {
	p := r.rec.Given.Profile
	values := placeholder.Values{Replicas: p.Replicas(), Env: r.env(r.rec)}
	var checks []ownCheck
	for _, name := range slices.Sorted(maps.Keys(p.Checks)) {
		check := workload.Check{Spec: p.Checks[name], Values: values, DNS: r.dns, Ports: r.ports()}
		for _, w := range r.workloads {
			if w.Name() == check.Spec.Workload {
				check.Target = w
			}
		}
		checks = append(checks, ownCheck{check, name})
	}
	return checks
}
