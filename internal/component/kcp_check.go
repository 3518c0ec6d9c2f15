package component

import (
	"context"
	"errors"
	"fmt"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"devstack/internal/await"
	"devstack/internal/kube"
)

const (
	// Marks a check's workspace, so that the next check removes one that a killed devstack left.
	checkLabel       = "devstack/check"
	workspaceTimeout = time.Minute
)

var workspaceResource = schema.GroupVersionResource{Group: "tenancy.kcp.io", Version: "v1alpha1", Resource: "workspaces"}

func (k KCP) client(path string) (*kube.Client, error) {
	config, err := k.kubeconfig(path)
	if err != nil {
		return nil, err
	}
	return kube.NewClient(config, k.Context)
}

// Probe asks kcp from the host whether it is ready.
func (k KCP) Probe(ctx context.Context) error {
	server, err := k.client("")
	if err != nil {
		return err
	}
	return server.Readyz(ctx)
}

// Check makes a workspace from the host, stores an object in it, reads that back, and removes the workspace.
func (k KCP) Check(ctx context.Context) error {
	if err := k.Probe(ctx); err != nil {
		return err
	}
	root, err := k.client("/clusters/" + rootWorkspace)
	if err != nil {
		return err
	}
	workspaces := root.Dynamic.Resource(workspaceResource)
	ctx, cancel := context.WithTimeoutCause(ctx, workspaceTimeout, fmt.Errorf("gave up after %s", workspaceTimeout))
	defer cancel()

	name := checkName()
	err = createWorkspace(ctx, workspaces, name)
	if err == nil {
		err = k.useWorkspace(ctx, name)
	}
	if ctx.Err() != nil {
		ctx, cancel = await.Aftermath(ctx)
		defer cancel()
	}
	return errors.Join(err, removeCheckWorkspaces(ctx, workspaces))
}

func createWorkspace(ctx context.Context, workspaces dynamic.ResourceInterface, name string) error {
	workspace := &unstructured.Unstructured{}
	workspace.SetGroupVersionKind(workspaceResource.GroupVersion().WithKind("Workspace"))
	workspace.SetName(name)
	workspace.SetLabels(map[string]string{checkLabel: "true"})
	if _, err := workspaces.Create(ctx, workspace, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("creating a workspace: %w", err)
	}
	return kube.Until(ctx, func() error {
		live, err := workspaces.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("reading the new workspace: %w", err)
		}
		if phase, _, _ := unstructured.NestedString(live.Object, "status", "phase"); phase != "Ready" {
			initializers, _, _ := unstructured.NestedStringSlice(live.Object, "status", "initializers")
			return fmt.Errorf("a new workspace stays in phase %q, with initializers %v", phase, initializers)
		}
		return nil
	}, kube.Named(workspaces, name))
}

// useWorkspace stores a ClusterRole, which needs no namespace and exists in every type of workspace.
func (k KCP) useWorkspace(ctx context.Context, name string) error {
	inside, err := k.client("/clusters/" + rootWorkspace + ":" + name)
	if err != nil {
		return err
	}
	roles := inside.RbacV1().ClusterRoles()
	// kcp's authorizer learns of a Ready workspace a moment after its clients do.
	return await.Poll(ctx, func() error {
		role, err := roles.Create(ctx, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: checkName()}}, metav1.CreateOptions{})
		if err == nil {
			_, err = roles.Get(ctx, role.Name, metav1.GetOptions{})
		}
		if err != nil {
			return fmt.Errorf("using a new workspace: %w", err)
		}
		return nil
	})
}

func removeCheckWorkspaces(ctx context.Context, workspaces dynamic.ResourceInterface) error {
	return kube.Until(ctx, func() error {
		list, err := workspaces.List(ctx, metav1.ListOptions{LabelSelector: checkLabel})
		if err != nil {
			return fmt.Errorf("listing workspaces: %w", err)
		}
		var left []error
		for _, workspace := range list.Items {
			if workspace.GetDeletionTimestamp() == nil {
				left = append(left, kube.IgnoreNotFound(workspaces.Delete(ctx, workspace.GetName(), metav1.DeleteOptions{})))
			}
			left = append(left, fmt.Errorf("the check's workspace %s is not gone", workspace.GetName()))
		}
		return errors.Join(left...)
	}, kube.Labelled(workspaces, checkLabel))
}
