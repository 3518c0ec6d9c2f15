package stack

import (
	"context"
	"maps"
	"slices"
	"sync"

	"devstack/internal/kind"
)

// Stacks returns, by name, every stack that has files here or a marked cluster in the engine.
func (h Host) Stacks(ctx context.Context) ([]Stack, error) {
	stacks, _, err := h.find(ctx)
	return stacks, err
}

// List returns the status of every stack. One that cannot be read is listed with the reason.
func (h Host) List(ctx context.Context) ([]Status, error) {
	stacks, clusters, err := h.find(ctx)
	if err != nil {
		return nil, err
	}
	all := make([]Status, len(stacks))
	var looks sync.WaitGroup
	for i, s := range stacks {
		looks.Go(func() {
			var err error
			if all[i], err = s.status(ctx, clusters[s.name]); err != nil {
				all[i].Message = err.Error()
			}
		})
	}
	looks.Wait()
	return all, nil
}

func (h Host) find(ctx context.Context) ([]Stack, map[string]kind.Cluster, error) {
	names, err := h.home.Names()
	if err != nil {
		return nil, nil, err
	}
	all, err := h.engine.List(ctx)
	if err != nil {
		return nil, nil, err
	}
	marked := map[string]kind.Cluster{}
	for _, cluster := range all {
		if cluster.StackID != "" {
			marked[cluster.Name] = cluster
		}
	}
	names = slices.AppendSeq(names, maps.Keys(marked))
	slices.Sort(names)
	var stacks []Stack
	for _, name := range slices.Compact(names) {
		// A folder with a name that no stack can have is not devstack's.
		if s, err := h.Stack(name); err == nil {
			stacks = append(stacks, s)
		}
	}
	return stacks, marked, nil
}
