// Package check has the checks that belong to no service: the cluster's, and those that a profile declares.
package check

import (
	"context"
	"maps"
	"slices"
	"time"

	"devstack/internal/builtin"
	"devstack/internal/component"
	"devstack/internal/placeholder"
	"devstack/internal/profile"
	"devstack/internal/record"
)

// A check may be a program that is costly to start.
const retryPause = 500 * time.Millisecond

// Resolver is the cluster's DNS.
type Resolver interface {
	// ResolveValues fails for an answer without any.
	ResolveValues(ctx context.Context, name, recordType string) ([]string, error)
}

// Insert puts the cluster's check before the other components, and the profile's checks after them.
func Insert(env *component.Env, others component.List, dns Resolver) component.List {
	all, p := append(component.List{clusterCheck{env}}, others...), env.Profile()
	values := placeholder.Values{Replicas: p.Replicas(), Env: all.Variables(true)}
	for _, name := range slices.Sorted(maps.Keys(p.Checks)) {
		target, _ := others.Service(p.Checks[name].Workload) // most name none
		all = append(all, check{env, name, p.Checks[name], values, dns, target})
	}
	return all
}

// check is one of the profile's.
type check struct {
	env    *component.Env
	name   string
	spec   profile.Check
	values placeholder.Values
	dns    Resolver
	// target is the workload that it asks, if any.
	target component.Component
}

func (c check) Spec() component.Spec {
	spec := component.Spec{Name: c.name, Role: component.Check, Last: true, Timeout: c.spec.Timeout.Duration, RetryPause: retryPause}
	if c.target != nil {
		spec.Pods = c.target.Spec().Pods
	}
	return spec
}

func (check) Start(context.Context, component.Mode) error { return nil }

// clusterCheck wants Kubernetes itself to work, and gives the variables that lead to it.
type clusterCheck struct{ env *component.Env }

func (c clusterCheck) Spec() component.Spec {
	files := c.env.Record.Files()
	// One of the workloads may be the webhook that admits pods.
	after := append(c.env.Profile().WorkloadNames(), component.SetUpStep)
	if c.env.Record.Cluster.Workers > 0 {
		after = append(after, profile.DNSName) // it crosses nodes to reach CoreDNS
	}
	return component.Spec{
		Name: profile.ClusterCheck, Role: component.Check, BuiltIn: true, After: after,
		Variables: map[string]string{profile.NameVariable: files.Name, profile.KubeconfigVariable: files.Dir.Path(record.KubeconfigFile)},
	}
}

func (clusterCheck) Start(context.Context, component.Mode) error { return nil }

func (c clusterCheck) Check(ctx context.Context) error {
	if err := builtin.AdmitsPods(ctx, c.env.Cluster, len(c.env.Profile().Workloads) > 0); err != nil {
		return err
	}
	return c.env.Cluster.CheckPodNetwork(ctx)
}
