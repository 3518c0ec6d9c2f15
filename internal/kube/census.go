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
	"k8s.io/client-go/metadata"
)

// Seen is an object that was in the cluster.
type Seen struct {
	Ref
	UID types.UID `json:"uid"`
}

// Census lists every object that can be deleted, except events and those that devstack applied.
func (c *Client) Census(ctx context.Context) ([]Seen, error) {
	client, err := metadata.NewForConfig(c.config)
	if err != nil {
		return nil, err
	}
	groups, err := discovery.ServerPreferredResourcesWithContext(ctx, discovery.ToDiscoveryInterfaceWithContext(c.Discovery()))
	if err != nil {
		return nil, fmt.Errorf("listing the cluster's kinds: %w", err)
	}
	var all []Seen
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, groups) {
		version, err := schema.ParseGroupVersion(group.GroupVersion)
		if err != nil {
			return nil, err
		}
		for _, resource := range group.APIResources {
			if resource.Kind == "Event" {
				continue
			}
			list, err := client.Resource(version.WithResource(resource.Name)).
				List(ctx, metav1.ListOptions{LabelSelector: ManagedByLabel + "!=" + FieldManager})
			if err != nil {
				return nil, fmt.Errorf("listing %s: %w", resource.Name, err)
			}
			for _, item := range list.Items {
				all = append(all, Seen{Ref{group.GroupVersion, resource.Kind, item.Namespace, item.Name}, item.UID})
			}
		}
	}
	slices.SortFunc(all, func(a, b Seen) int { return strings.Compare(a.String(), b.String()) })
	return all, nil
}
