package stack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"devstack/internal/component"
	"devstack/internal/kind"
	"devstack/internal/kube"
	"devstack/internal/progress"
	"devstack/internal/workload"
)

// guestRecord is for a stack in a cluster that devstack did not make.
type guestRecord struct {
	// Context is the name in the user's kubeconfig, and in the stack's copy of it.
	Context string `json:"context"`
	// Cluster is the UID of its namespace kube-system.
	Cluster string `json:"cluster"`

	// kubeconfig takes the place of the stack's file until an up has written that.
	kubeconfig []byte
}

// guestRecord returns nil for a stack that is absent, unreadable or on kind.
func (s Stack) guestRecord() *record {
	if rec, _ := s.record(); rec != nil && rec.Guest != nil {
		return rec
	}
	return nil
}

// refuseGuest turns down what only a cluster of devstack's own can bear.
func (s Stack) refuseGuest(what, instead string) error {
	if rec := s.guestRecord(); rec != nil {
		return refuse("stack %s is in the cluster of context %s, which is somebody else's, so %s is refused; %s", s.name, rec.Guest.Context, what, instead)
	}
	return nil
}

func (r *Running) tenancy() component.Tenancy {
	return component.Tenancy{Kube: r.kube, Name: r.name, ID: r.rec.ID}
}

func (s Stack) openGuest(ctx context.Context, rec *record) (*Running, error) {
	r, err := s.connect(rec)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, contactTimeout)
	defer cancel()
	switch held, err := r.tenancy().Held(ctx); {
	case err != nil:
		return nil, s.unreachableGuest(rec, err)
	case !held:
		return nil, fmt.Errorf("stack %s is not in the cluster of context %s; %s installs it", s.name, rec.Guest.Context, s.command("up --yes"))
	}
	r.cluster.Nodes, err = r.cluster.ReadyNodes(ctx)
	return r, err
}

func (s Stack) unreachableGuest(rec *record, err error) error {
	if _, taken := errors.AsType[component.TakenError](err); taken {
		return err
	}
	return fmt.Errorf("the cluster of context %s: %w\nIf its login has changed, %s takes the new one. If it is gone for good, delete %s",
		rec.Guest.Context, err, s.command("up --context "+rec.Guest.Context), s.dir)
}

func (s Stack) guestStatus(ctx context.Context, rec *record) Status {
	r, err := s.openGuest(ctx, rec)
	if err == nil {
		return r.look(ctx, kind.Cluster{})
	}
	status := s.unknownStatus()
	status.Profiles, status.Context, status.Message = rec.Given.Input.Profiles, rec.Guest.Context, err.Error()
	if rec.Phase == installed {
		status.State = Degraded
	}
	return status
}

// checkNothingIsTakenOver refuses, before any is applied, the objects that somebody else has made. Of those, a namespace
// and a CRD are used as they are.
func (r *Running) checkNothingIsTakenOver(ctx context.Context, in intent) error {
	_, wanted, err := r.wanted(ctx, in.set)
	if err != nil {
		return err
	}
	for _, d := range in.set.In("") {
		wanted = append(wanted, d.Refs()...)
	}
	foreign, err := r.kube.Foreign(ctx, slices.DeleteFunc(wanted, func(ref kube.Ref) bool { return workload.IsRelease(ref) || ref.Foundation() }))
	if len(foreign) == 0 {
		return err
	}
	var names []string
	for _, ref := range foreign {
		names = append(names, ref.String())
	}
	return refuse("the cluster has these already, and devstack takes nothing over:\n  %s\nGive the workloads another namespace or name",
		strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), "\n  "))
}

// leave removes what a guest has made, and nothing if another stack has its place by now.
func (s Stack) leave(ctx context.Context, rec *record) error {
	client, err := s.client(rec)
	if err != nil {
		return err
	}
	r := s.assemble(rec, client)
	contact, cancel := context.WithTimeout(ctx, contactTimeout)
	defer cancel()
	if _, err := r.tenancy().Held(contact); errors.As(err, new(component.TakenError)) {
		s.report.Notef("Only the files of stack %s go: %v", s.name, err)
		return nil
	} else if err != nil {
		return s.unreachableGuest(rec, err)
	}
	if err := r.update(func(rec *record) { rec.Phase = installing }); err != nil {
		return err
	}
	// First, so that CoreDNS never asks an etcd that is gone.
	if err := progress.Step(s.report, "Take the zones out of CoreDNS", func() error { return r.dns.Withdraw(ctx) }); err != nil {
		return err
	}
	namespace, err := component.NamespaceObjects()
	if err != nil {
		return err
	}
	// The namespace last of all, since another stack may come once that is gone.
	own := kube.Refs(namespace)
	if err := r.inCluster().prune(ctx, own, true); err != nil {
		return err
	}
	if err := (place{Running: r, client: client, inventory: own}).prune(ctx, nil, true); err != nil {
		return err
	}
	return r.tenancy().Leave(ctx)
}
