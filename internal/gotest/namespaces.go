// Package gotest does in the cluster what the tests of a Go package ask of devstacktest.
package gotest

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"devstack/internal/await"
	"devstack/internal/kube"
)

const ownerLabel = "devstack/test-package"

// Namespaces are those of one package's tests.
type Namespaces struct {
	Client *kube.Client
	// Owner is a label value that identifies the package.
	Owner string
}

// Create returns once the namespace has its default ServiceAccount, without which a pod is rejected.
func (n Namespaces) Create(ctx context.Context, name string) error {
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{ownerLabel: n.Owner}}
	core := n.Client.CoreV1()
	if _, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{}); err != nil {
		return err
	}
	accounts := core.ServiceAccounts(name)
	return kube.Until(ctx, func() error {
		_, err := accounts.Get(ctx, "default", metav1.GetOptions{})
		return err
	}, kube.Named(accounts, "default"))
}

// Delete does not wait until it is gone.
func (n Namespaces) Delete(ctx context.Context, name string) error {
	return kube.IgnoreNotFound(n.Client.CoreV1().Namespaces().Delete(ctx, name, metav1.DeleteOptions{}))
}

// DeleteAll deletes those that the tests have left because they died.
func (n Namespaces) DeleteAll(ctx context.Context) error {
	left, err := n.Client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{LabelSelector: ownerLabel + "=" + n.Owner})
	if err != nil {
		return err
	}
	return await.Each(ctx, left.Items, func(ctx context.Context, namespace corev1.Namespace) error { return n.Delete(ctx, namespace.Name) })
}
