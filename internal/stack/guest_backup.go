package stack

import (
	"context"
	"errors"
	"slices"

	"devstack/internal/component"
	"devstack/internal/kube"
	"devstack/internal/state"
	"devstack/internal/workload"
)

// guestBackup is what a down needs of a guest's record. Others can read it, so it has names and nothing else.
type guestBackup struct {
	ID        string     `json:"id"`
	Inventory []kube.Ref `json:"inventory"`
	// Controllers are the workloads' that a reset may have stopped, or that make claims.
	Controllers []kube.Ref       `json:"controllers,omitempty"`
	Claims      []kube.MadeClaim `json:"claims,omitempty"`
}

func (g guest) announce(ctx context.Context) { g.backUp(ctx) }

// controllers are the workloads' as they were before this command, and as they are now.
func (g guest) controllers() []kube.Ref {
	var present []kube.Ref
	for _, w := range g.inClusterWorkloads() {
		present = append(present, w.Workload().Objects...)
	}
	return slices.DeleteFunc(append(without(g.earlier.Objects, present), present...), func(ref kube.Ref) bool { return !ref.Scalable() })
}

// noteClaims must come while their StatefulSets are still there, since nothing else tells whose they are.
func (g guest) noteClaims(ctx context.Context) error {
	claims, err := g.kube.Claims(ctx, g.controllers(), g.rec.Guest.Claims)
	if err != nil {
		return err
	}
	return g.update(func(rec *record) { rec.Guest.Claims = claims })
}

func (g guest) writeBackup(ctx context.Context) error {
	if err := g.noteClaims(ctx); err != nil {
		return err
	}
	b := guestBackup{g.rec.ID, g.rec.Inventory, g.controllers(), g.rec.Guest.Claims}
	content, err := state.Encode(b)
	if err != nil {
		return err
	}
	return g.tenancy().Deposit(ctx, content)
}

// readBackup fills a record that has only the ID.
func (g guest) readBackup(ctx context.Context) error {
	content, err := g.tenancy().Deposited(ctx)
	if err != nil {
		return err
	}
	b, err := state.Decode[guestBackup](component.DepositRef.String(), content)
	if errors.Is(err, state.ErrDamaged) || err == nil && b.ID != g.rec.ID {
		g.report.Warnf("the cluster has no list of the stack's objects, so its workloads stay; afterwards, an up with the same profile and a down remove them")
		g.rec.Inventory = component.GuestRefs()
		return nil
	} else if err != nil {
		return err
	}
	g.rec.Inventory, g.rec.Guest.Claims = b.Inventory, b.Claims
	g.rec.Workloads = map[string]workload.Record{"all": {Objects: b.Controllers}}
	return nil
}
