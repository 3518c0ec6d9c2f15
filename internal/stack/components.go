package stack

import (
	"slices"

	"devstack/internal/component"
	"devstack/internal/component/built"
	"devstack/internal/component/check"
	"devstack/internal/component/command"
	"devstack/internal/component/dns"
	"devstack/internal/component/etcd"
	"devstack/internal/component/kcp"
	"devstack/internal/component/loadbalancer"
	"devstack/internal/component/registry"
	"devstack/internal/component/webhook"
	"devstack/internal/component/workload"
)

// components is the one list of what a stack runs.
func components(env *component.Env) (component.List, error) {
	store, controlPlane := etcd.New(env), kcp.New(env)
	names := dns.New(env, store, controlPlane.Alias())
	certificates := webhook.New(env)
	all := slices.Concat(
		store.Components(),
		names.Components(),
		controlPlane.Components(),
		registry.Components(env),
		loadbalancer.Components(env),
		workload.Components(env, names, controlPlane, certificates),
		certificates.Components(),
		component.List{built.New(env)},
	)
	return command.Insert(env, check.Insert(env, all, names)), env.Err()
}
