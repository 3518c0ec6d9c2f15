package stack

import (
	"context"
	"fmt"
	"slices"

	"devstack/internal/await"
	"devstack/internal/component"
)

// ResetResult says in words what a reset did.
type ResetResult struct {
	Status      Status
	Wiped, Kept []string
}

// Reset wipes the components named, or all, and returns once every check passes again.
func (s Stack) Reset(ctx context.Context, names []string) (ResetResult, error) {
	r, unlock, err := s.openLocked(ctx)
	if err != nil {
		return ResetResult{}, err
	}
	defer unlock()

	for _, name := range names {
		if _, err := r.part(name); err != nil {
			return ResetResult{}, err
		}
	}
	if len(names) == 0 {
		for _, p := range r.parts() {
			names = append(names, p.Name())
		}
	} else if slices.Contains(names, component.EtcdName) {
		names = append(slices.Clone(names), component.DNSName) // the records are keys in etcd
	}

	err = await.All(ctx, r.awaitCluster, func(ctx context.Context) error { return r.awaitParts(ctx, names) })
	if err != nil {
		return ResetResult{}, fmt.Errorf("%w\nIf something of the stack's was changed or deleted, %s restores it", err, s.command("up"))
	}

	result := ResetResult{Status: r.checkedStatus()}
	holds := map[string]string{component.EtcdName: "etcd keys", component.DNSName: "DNS records", component.KCPName: "kcp workspaces"}
	for _, p := range r.parts() {
		if slices.Contains(names, p.Name()) {
			result.Wiped = append(result.Wiped, holds[p.Name()])
		} else {
			result.Kept = append(result.Kept, holds[p.Name()])
		}
	}
	result.Kept = append(result.Kept, "objects and volumes in the cluster", "addresses", "kubeconfigs")
	return result, nil
}
