package stack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"devstack/internal/component"
	"devstack/internal/kind"
	"devstack/internal/kube"
	"devstack/internal/progress"
	"devstack/internal/workload"
)

const withdrawPatience = 2 * time.Minute

var errGuestLost = errors.New("the file is lost or damaged, and an existing cluster has no copy; remove the stack from that cluster by hand (docs/existing-cluster.md), and then this folder")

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

// vetGuest refuses, before anything is applied, a cluster whose DNS cannot be checked, and objects that somebody else has
// made. Of those, a namespace and a CRD are used as they are, unless Helm would have its hands on them.
func (r *Running) vetGuest(ctx context.Context, in intent) error {
	if err := r.dns.ServesTheCluster(ctx); err != nil {
		return refuse("a stack needs a cluster whose Service kube-system/kube-dns serves cluster.local, and a port-forward to it: %w", err)
	}
	_, wanted, err := r.wanted(ctx, in.set)
	if err != nil {
		return err
	}
	wanted = slices.DeleteFunc(without(wanted, kube.Refs(in.set.Foundation)), workload.IsRelease)
	for _, d := range in.set.In("") {
		if in.given.Profile.Workloads[d.Name].Helm != nil {
			wanted = append(wanted, d.Refs()...)
		}
	}
	if err = r.kube.RefuseForeign(ctx, wanted); errors.As(err, new(kube.ForeignError)) {
		return Refusal{err}
	}
	return err
}

// etcdClients lists the namespaces in which the workloads that need etcd have their pods.
func (r *Running) etcdClients(set workload.Set) (namespaces []string) {
	for _, d := range set.In("") {
		if !slices.Contains(r.needs[d.Name], component.EtcdName) {
			continue
		}
		pods := slices.DeleteFunc(d.Refs(), func(ref kube.Ref) bool { return !ref.RunsPods() && ref.Kind != "CronJob" })
		if len(pods) == 0 {
			namespaces = append(namespaces, r.rec.Given.Profile.Workloads[d.Name].Namespace)
		}
		for _, ref := range pods {
			namespaces = append(namespaces, ref.Namespace)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(namespaces)))
}

// withdraw does not let a CoreDNS that cannot finish a rollout keep the rest of the stack in the cluster.
func (r *Running) withdraw(ctx context.Context) error {
	limited, cancel := context.WithTimeoutCause(ctx, withdrawPatience, fmt.Errorf("gave up after %s", withdrawPatience))
	defer cancel()
	err := progress.Step(r.report, "Take the zones out of CoreDNS", func() error { return r.dns.Withdraw(limited) })
	if errors.As(err, new(component.RolloutError)) && ctx.Err() == nil {
		r.report.Warnf("devstack's part is out of the Corefile, but CoreDNS's rollout has not finished: %v", err)
		return nil
	}
	return err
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
	if err := r.withdraw(ctx); err != nil {
		return err
	}
	r.noteEarlier()
	if err := client.DropClaims(ctx, r.earlier.Objects); err != nil {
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
