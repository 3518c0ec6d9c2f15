package workload

import (
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"devstack/internal/kube"
	"devstack/internal/profile"
)

// conditions says which of those under wait does not hold.
func (w *Workload) conditions(ctx context.Context) error {
	for _, wait := range w.spec.Wait {
		if err := w.condition(ctx, wait); err != nil {
			return fmt.Errorf("waiting for %s of %s: %w", wait.For, wait.Object, err)
		}
	}
	return nil
}

func (w *Workload) condition(ctx context.Context, wait profile.Wait) error {
	goal, err := wait.Goal()
	if err != nil {
		return err
	}
	kind, name, _ := strings.Cut(wait.Object, "/")
	resource, err := w.kube.Resource(ctx, strings.ToLower(kind), wait.Namespace)
	if err != nil {
		return err
	}
	object, err := resource.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	return reached(goal, object)
}

func reached(goal profile.Goal, object kube.Object) error {
	if goal.Condition != "" {
		condition := kube.ConditionOf(object, goal.Condition)
		if condition.ObservedGeneration != 0 && condition.ObservedGeneration < object.GetGeneration() {
			return errors.New("its controller has not seen its last change")
		}
		return condition.Want(goal.Value)
	}
	if goal.Path == nil {
		return nil
	}
	var found strings.Builder
	if err := goal.Path.Execute(&found, object.Object); err != nil {
		return err
	}
	switch {
	case found.Len() == 0:
		return errors.New("it has no such value")
	case goal.Value != "" && found.String() != goal.Value:
		return fmt.Errorf("the value is %.80q", found.String())
	}
	return nil
}
