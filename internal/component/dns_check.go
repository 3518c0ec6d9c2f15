package component

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/miekg/dns"

	"devstack/internal/await"
	"devstack/internal/kube"
	"devstack/internal/skydns"
)

const (
	checkAddress = "192.0.2.53" // from the range kept for documentation
	clusterName  = "kubernetes.default.svc.cluster.local"
	// Short, because a query sent before kube-proxy has caught up is lost, and the next attempt should not wait for it.
	checkQueryTimeout = 1500 * time.Millisecond
)

// Probe asks from the host for a name of the cluster's, and for an absent one in each zone, which only etcd can deny.
func (d DNS) Probe(ctx context.Context) error {
	return expectAbsent(ctx, []route{d.fromHost("tcp", lookupTimeout)}, d.freshNames())
}

// Check asks for a fresh name in each zone, adds it, and expects it at once: through every CoreDNS pod, and from the
// host over UDP and TCP. The cluster's own names must resolve as well.
func (d DNS) Check(ctx context.Context) error {
	if err := d.Kube.Ready(ctx, d.Workload()); err != nil {
		return err
	}
	routes, current, err := d.everyRoute(ctx)
	if err != nil {
		return err
	}
	if err := d.checkAlias(ctx, routes); err != nil {
		return err
	}
	names := d.freshNames()
	if err := expectAbsent(ctx, routes, names); err != nil || len(names) == 0 {
		return err
	}
	var entries []skydns.Entry
	for _, name := range names {
		record, err := skydns.A(name, d.Zones, []string{checkAddress})
		if err != nil {
			return await.Final(err)
		}
		entries = append(entries, record...)
	}
	return d.Etcd.borrow(ctx, entries, func() error {
		// Until kube-proxy has caught up, the host reaches replaced pods, of which one may work and the next not.
		return expect(ctx, routes, names, "the address just written to etcd, from a current pod", func(a Answer) bool {
			return slices.Equal(a.Values, []string{checkAddress}) && slices.Contains(current, a.Pod)
		})
	})
}

func (d DNS) checkAlias(ctx context.Context, routes []route) error {
	if d.KCPAlias == "" {
		return nil
	}
	address, err := d.kcpAddress(ctx)
	if err != nil {
		return err
	}
	return expect(ctx, routes, []string{d.KCPAlias}, "kcp's Service", func(a Answer) bool { return slices.Equal(a.Values, []string{address}) })
}

// everyRoute also names the CoreDNS pods that should be answering.
func (d DNS) everyRoute(ctx context.Context) (routes []route, current []string, err error) {
	pods, err := d.Kube.Pods(ctx, d.Workload())
	routes = []route{d.fromHost("tcp", checkQueryTimeout), d.fromHost("udp", checkQueryTimeout)}
	for _, pod := range pods {
		if kube.PodReady(pod) {
			routes, current = append(routes, d.throughPod(pod)), append(current, pod.Name)
		}
	}
	return routes, current, err
}

// ExpectAddresses wants each name to have exactly its addresses, from the host and through every CoreDNS pod.
func (d DNS) ExpectAddresses(ctx context.Context, addresses map[string][]string) error {
	routes, _, err := d.everyRoute(ctx)
	if err != nil {
		return err
	}
	return await.Limited(ctx, 4, slices.Sorted(maps.Keys(addresses)), func(ctx context.Context, name string) error {
		wanted := slices.Sorted(slices.Values(addresses[name]))
		return expect(ctx, routes, []string{name}, fmt.Sprint(wanted), func(a Answer) bool {
			return slices.Equal(slices.Sorted(slices.Values(a.Values)), wanted)
		})
	})
}

func (d DNS) freshNames() []string {
	var names []string
	for _, zone := range d.Zones {
		names = append(names, checkName()+"."+zone)
	}
	return names
}

func expectAbsent(ctx context.Context, routes []route, names []string) error {
	err := expect(ctx, routes, []string{clusterName}, "an address", func(a Answer) bool { return len(a.Values) > 0 })
	if err != nil {
		return err
	}
	return expect(ctx, routes, names, NoSuchName, func(a Answer) bool { return a.Status == NoSuchName })
}

func expect(ctx context.Context, routes []route, names []string, wanted string, matches func(Answer) bool) error {
	return await.Each(ctx, routes, func(ctx context.Context, r route) error {
		for _, name := range names {
			answer, err := r.ask(ctx, name, dns.TypeA)
			if err != nil {
				return err
			}
			if !matches(answer) {
				return fmt.Errorf("%s %s gave %s %v instead of %s", name, r.name, answer.Status, answer.Values, wanted)
			}
		}
		return nil
	})
}
