//go:build apiserver

package apiserver

import (
	"context"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"devstack/internal/await"
	"devstack/internal/kube"
)

func TestApplyWaitsOnlyForAnAddressThatNoServiceHas(t *testing.T) {
	const service = `{apiVersion: v1, kind: Service, metadata: {namespace: default, name: %s}, spec: {type: NodePort, clusterIP: "%s", ports: [{port: 80, nodePort: %d}]}}`
	holder := declare(t, object(t, service, "holder", "", 0))
	held, err := client.CoreV1().Services("default").Get(t.Context(), "holder", metav1.GetOptions{})
	check(t, err)
	address := held.Spec.ClusterIP
	wanted := object(t, service, "wanted", address, 0)
	for _, colliding := range []kube.Object{wanted, object(t, service, "wanted", "", held.Spec.Ports[0].NodePort)} {
		ctx := limited(t)
		if err := client.Apply(ctx, kube.FieldManager, colliding); err == nil || ctx.Err() != nil || !strings.Contains(err.Error(), "already allocated") {
			t.Fatalf("a collision with another Service gave %v, and its context %v", err, ctx.Err())
		}
	}

	// This is what the API server has while a Service is being created.
	check(t, client.Delete(limited(t), holder...))
	allocation := byHand(t, object(t, `{apiVersion: networking.k8s.io/v1, kind: IPAddress, metadata: {name: "%s"},
  spec: {parentRef: {group: "", resource: services, namespace: default, name: wanted}}}`, address))
	short, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	if err := client.Apply(short, kube.FieldManager, wanted); err == nil || short.Err() == nil {
		t.Fatalf("it did not wait for the address: %v", err)
	}
	check(t, await.All(limited(t),
		func(ctx context.Context) error { return client.Apply(ctx, kube.FieldManager, wanted) },
		func(ctx context.Context) error {
			return client.NetworkingV1().IPAddresses().Delete(ctx, allocation.Name, metav1.DeleteOptions{})
		}))
	wantThere(t, true, kube.RefOf(wanted))
}
