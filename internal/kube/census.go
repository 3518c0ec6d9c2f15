package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
)

// Seen is an object that was in the cluster.
type Seen struct {
	Ref
	UID types.UID `json:"uid"`
}

// Census lists every object that can be deleted, except events and those that devstack applied.
func (c *Client) Census(ctx context.Context) ([]Seen, error) {
	var all []Seen
	err := c.eachObject(ctx, "", ManagedByLabel+"!="+FieldManager+",!"+ownedLabel, func(ref Ref, object metav1.Object) {
		all = append(all, Seen{ref, object.GetUID()})
	})
	slices.SortFunc(all, func(a, b Seen) int { return strings.Compare(a.String(), b.String()) })
	return all, err
}

// eachObject visits all that can be deleted, except events, in one namespace or else in the whole cluster.
func (c *Client) eachObject(ctx context.Context, namespace, selector string, visit func(Ref, metav1.Object)) error {
	groups, err := discovery.ServerPreferredResourcesWithContext(ctx, discovery.ToDiscoveryInterfaceWithContext(c.Discovery()))
	if err != nil {
		return fmt.Errorf("listing the cluster's kinds: %w", err)
	}
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, groups) {
		version, err := schema.ParseGroupVersion(group.GroupVersion)
		if err != nil {
			return err
		}
		for _, resource := range group.APIResources {
			if resource.Kind == "Event" || namespace != "" && !resource.Namespaced {
				continue
			}
			list, err := c.metadata.Resource(version.WithResource(resource.Name)).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
			if err != nil {
				return fmt.Errorf("listing %s: %w", resource.Name, err)
			}
			for i, item := range list.Items {
				visit(Ref{group.GroupVersion, resource.Kind, item.Namespace, item.Name}, &list.Items[i])
			}
		}
	}
	return nil
}
