package kcp

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"devstack/internal/await"
	"devstack/internal/builtin"
	"devstack/internal/component"
	"devstack/internal/kube"
	"devstack/internal/kube/diff"
	"devstack/internal/kube/wait"
	"devstack/internal/kubeconfig"
	"devstack/internal/profile"
	"devstack/internal/render"
)

const (
	kubeconfigKey = "kubeconfig"
)

// userSecrets returns the users' kubeconfigs for pods.
func (k *KCP) userSecrets() ([]kube.Object, error) {
	var secrets []runtime.ApplyConfiguration
	for _, name := range slices.Sorted(maps.Keys(k.config.Users)) {
		user := k.config.Users[name]
		if !k.config.Enabled || user.Secret == "" {
			continue
		}
		content, err := kubeconfig.New(profile.KCPName, k.ClusterURL()+"/clusters/"+user.Home(), k.keys.Authority.Cert, k.credentials(name))
		if err != nil {
			return nil, err
		}
		ref := render.SecretRef(user)
		secrets = append(secrets, coreac.Secret(ref.Name, ref.Namespace).WithData(map[string][]byte{kubeconfigKey: content}))
	}
	return kube.Build(secrets...)
}

// checkUsers asks kcp as each user, in each of its workspaces, what it may do. That fails without access, and names a
// role that does not exist.
func (k *KCP) checkUsers(ctx context.Context) error {
	return await.Limited(ctx, 4, slices.Sorted(maps.Keys(k.config.Users)), func(ctx context.Context, name string) error {
		server, err := k.Client(name)
		if err != nil {
			return err
		}
		for _, path := range slices.Sorted(maps.Keys(k.config.Users[name].ClusterRoles)) {
			if err := reviewRules(ctx, server, path, k.config.Users[name].ClusterRoles[path]); err != nil {
				return fmt.Errorf("user %s in workspace %s: %w", name, path, err)
			}
		}
		return nil
	})
}

func reviewRules(ctx context.Context, server *kube.Client, path string, roles []string) error {
	client, err := server.Workspace(path)
	if err != nil {
		return err
	}
	ctx, cancel := await.Within(ctx, builtin.RequestTimeout)
	defer cancel()
	question := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: metav1.NamespaceDefault}}
	review, err := client.AuthorizationV1().SelfSubjectRulesReviews().Create(ctx, question, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	// It also speaks of bindings made by hand, which may dangle if they like.
	for _, role := range roles {
		if missing := fmt.Sprintf("%q not found", role); strings.Contains(review.Status.EvaluationError, missing) {
			return fmt.Errorf("ClusterRole %s; name one of kcp's own, such as view, or declare it in that workspace", missing)
		}
	}
	return nil
}

// A role that the last workload has just declared takes kcp a moment to learn.
const usersTimeout = 10 * time.Second

// users is the step for the profile's users. It comes last, since any workspace or workload may declare their roles.
type users struct{ kcp *KCP }

func (u users) Spec() component.Spec {
	after := slices.Concat(u.kcp.config.WorkspacePaths(), u.kcp.env.Profile().WorkloadNames())
	return component.Spec{Name: "kcp's users", Role: component.Step, PartOf: profile.KCPName, After: after}
}

func (u users) Resources(context.Context) (r component.Resources, err error) {
	r.Shared, err = u.kcp.userSecrets()
	return r, err
}

// Prepare gives kcp a new generation if a kubeconfig changes.
func (u users) Prepare(ctx context.Context, operation component.Operation) error {
	k := u.kcp
	secrets, err := k.userSecrets()
	if err != nil || operation != component.Up && operation != component.DryRun {
		return err
	}
	for _, secret := range secrets {
		live, err := k.kube.Get(ctx, kube.RefOf(secret))
		switch foreign := live != nil && !kube.Owned(live); {
		case err != nil:
			return err
		case foreign && operation == component.DryRun:
			return nil // the plan refuses it
		case foreign:
			return fmt.Errorf("%s already exists and devstack did not make it; delete it, or give the user another secret", kube.RefOf(secret))
		}
	}
	changes, err := diff.PreviewAll(ctx, k.kube, kube.FieldManager, secrets)
	if err != nil || !slices.Contains(slices.Collect(maps.Values(changes)), diff.Update) {
		return err
	}
	if operation == component.DryRun {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.state.Credentials++ // not saved
		return nil
	}
	return k.update(func(state *savedState) { state.Credentials++ })
}

func (u users) Start(ctx context.Context, _ component.Mode) error {
	if len(u.kcp.config.Users) == 0 {
		return nil
	}
	ctx, cancel := await.Within(ctx, usersTimeout)
	defer cancel()
	return component.UntilPassed(ctx, u.kcp.env.Report, u.Spec().Name, u.kcp.checkUsers)
}

func (u users) Check(ctx context.Context) error {
	secrets, err := u.kcp.userSecrets()
	if err == nil {
		err = wait.Ready(ctx, u.kcp.kube, kube.ObjectSet{Objects: kube.Refs(secrets)})
	}
	if err != nil {
		return err
	}
	return u.kcp.checkUsers(ctx)
}
