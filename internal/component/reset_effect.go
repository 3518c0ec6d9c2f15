package component

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"devstack/internal/kube"
)

// ResetEffect says in words what a reset does to the services' data.
type ResetEffect struct {
	Wiped, Kept []string
	// FromSnapshot is the data that comes back from one.
	FromSnapshot []string
}

// DescribeReset changes nothing.
func (l List) DescribeReset(ctx context.Context, options Options) (result ResetEffect, err error) {
	for _, c := range l.Services() {
		spec := c.Spec()
		what, wiped := spec.Data, slices.Contains(options.Reset, cmp.Or(spec.Inside, spec.Name))
		if owner, ok := c.(PodOwner); ok {
			hasPods, err := owner.HasPods(ctx)
			kept, keptErr := owner.KeptPods(ctx)
			switch {
			case err != nil || keptErr != nil:
				return ResetEffect{}, cmp.Or(err, keptErr)
			case len(kept) > 0 && wiped && options.Operation != ResetCluster:
				result.Kept = append(result.Kept, describeKeptPods(spec.Name, kept))
				if what = "the other pods of " + spec.Name; !hasPods {
					continue
				}
			case !hasPods && len(kept) == 0:
				what, wiped = spec.Name+" (no pods of its own)", false
			}
		}
		switch _, runsPods := c.(Stopper); {
		case wiped:
			result.Wiped = append(result.Wiped, what)
		case !runsPods && slices.Contains(options.Restored, spec.Name):
			result.FromSnapshot = append(result.FromSnapshot, what)
		default:
			result.Kept = append(result.Kept, what)
		}
	}
	return result, nil
}

func describeKeptPods(name string, pods []kube.Ref) string {
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Namespace+"/"+pod.Name)
	}
	return fmt.Sprintf("the pods that the custom resources of %s own, with their data (%s)", name, strings.Join(names, ", "))
}
