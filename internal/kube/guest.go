package kube

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// ForeignError names objects that somebody else has made.
type ForeignError struct{ error }

// IsGuest reports whether the cluster is somebody else's.
func (c *Client) IsGuest() bool { return c.guest }

// RefuseForeign returns a ForeignError if the client is a guest, and one of refs names an object that devstack did not make.
func (c *Client) RefuseForeign(ctx context.Context, refs []Ref) error {
	if !c.guest {
		return nil
	}
	units, err := c.look(ctx, refs)
	var names []string
	for _, u := range units {
		if u.live != nil && !Owned(u.live) {
			names = append(names, RefOf(u.live).String())
		}
	}
	if len(names) == 0 {
		return err
	}
	return ForeignError{fmt.Errorf("the cluster has these already, and devstack takes nothing over:\n  %s\nGive the workloads another namespace or name",
		strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), "\n  "))}
}

// DropClaims deletes those that devstack's StatefulSets among the refs have made. Each goes when its pod does.
func (c *Client) DropClaims(ctx context.Context, refs []Ref) error {
	for _, ref := range slices.DeleteFunc(slices.Clone(refs), func(ref Ref) bool { return ref.GroupKind() != statefulSetKind }) {
		set, err := c.AppsV1().StatefulSets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if IgnoreNotFound(err) != nil {
			return err
		}
		if err != nil || !Owned(set) || Kept(set) || len(set.Spec.VolumeClaimTemplates) == 0 {
			continue
		}
		claims := c.CoreV1().PersistentVolumeClaims(ref.Namespace)
		list, err := claims.List(ctx, metav1.ListOptions{LabelSelector: labels.Set(set.Spec.Selector.MatchLabels).String()})
		if err != nil {
			return err
		}
		for _, template := range set.Spec.VolumeClaimTemplates {
			made := regexp.MustCompile("^" + regexp.QuoteMeta(template.Name+"-"+set.Name) + `-\d+$`)
			for _, claim := range list.Items {
				// An older one was somebody's before the StatefulSet found it.
				if made.MatchString(claim.Name) && !Kept(&claim) && !claim.CreationTimestamp.Before(&set.CreationTimestamp) {
					if err := claims.Delete(ctx, claim.Name, metav1.DeleteOptions{}); IgnoreNotFound(err) != nil {
						return err
					}
				}
			}
		}
	}
	return nil
}
