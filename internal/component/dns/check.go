package dns

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"

	"devstack/internal/await"
	"devstack/internal/builtin"
	"devstack/internal/kube"
	"devstack/internal/kube/wait"
	"devstack/internal/skydns"
)

const (
	checkAddress = "192.0.2.53" // from the range kept for documentation
	// Short, because a query sent before kube-proxy has caught up is lost, and the next attempt should not wait for it.
	checkQueryTimeout = 1500 * time.Millisecond
)

// useEveryRoute asks for a fresh name in each zone, adds it, and expects it at once: through every CoreDNS pod, and from the
// host over UDP and TCP. The cluster's own names must resolve as well.
func (d *DNS) useEveryRoute(ctx context.Context) error {
	pods, err := wait.PodsIfReady(ctx, d.kube, d.pods())
	if err := errors.Join(err, d.checkPodsService(ctx)); err != nil {
		return err
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	routes, current := d.everyRoute(ctx, pods)
	if err := d.checkAlias(ctx, routes); err != nil {
		return err
	}
	records := d.freshRecords()
	if err := d.expectAbsent(ctx, routes, records); err != nil {
		return err
	}
	if len(records) == 0 {
		return d.checkUDP(ctx, d.clusterName(), d.addressType(), "an address", hasValues)
	}
	return d.store.WithTemporaryKeys(ctx, slices.DeleteFunc(d.zones().Entries(records), skydns.IsSubtreeBlocker), func() error {
		const wanted = "the address just written to etcd, from a current pod"
		for i, r := range records {
			// Until kube-proxy has caught up, the host reaches replaced pods, of which one may work and the next not.
			matches := func(a Answer) bool {
				return slices.Equal(a.Values, []string{r.Value()}) && slices.Contains(current, a.Pod)
			}
			err := expect(ctx, routes, r.Name, r.Type, wanted, matches)
			if err == nil && i == 0 {
				err = d.checkUDP(ctx, r.Name, r.Type, wanted, matches)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *DNS) checkAlias(ctx context.Context, routes []route) error {
	if d.alias == "" {
		return nil
	}
	address, err := d.kcpAddress(ctx)
	if err != nil {
		return err
	}
	return expect(ctx, routes, d.alias, skydns.A, "kcp's Service", func(a Answer) bool { return slices.Equal(a.Values, []string{address}) })
}

// everyRoute also names the CoreDNS pods that should be answering. The routes have connections until ctx ends.
func (d *DNS) everyRoute(ctx context.Context, pods []corev1.Pod) (routes []route, current []string) {
	routes = []route{d.fromHost("tcp", checkQueryTimeout)}
	if d.env.Cluster.External() {
		routes = []route{d.fromHost("tcp", lookupTimeout)}
	}
	for _, pod := range pods {
		if kube.PodReady(pod) {
			routes, current = append(routes, d.throughPod(ctx, pod)), append(current, pod.Name)
		}
	}
	return routes, current
}

// ExpectAddresses wants each name to have exactly its addresses, from the host and through every CoreDNS pod.
func (d *DNS) ExpectAddresses(ctx context.Context, addresses map[string][]string) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	pods, err := d.kube.Pods(ctx, d.pods())
	if err != nil {
		return err
	}
	routes, _ := d.everyRoute(ctx, pods)
	return await.Limited(ctx, 4, slices.Sorted(maps.Keys(addresses)), func(ctx context.Context, name string) error {
		wanted := slices.Sorted(slices.Values(addresses[name]))
		return expect(ctx, routes, name, d.addressType(), fmt.Sprint(wanted), func(a Answer) bool {
			return slices.Equal(slices.Sorted(slices.Values(a.Values)), wanted)
		})
	})
}

// addressType is that of the first address of Services and pods.
func (d *DNS) addressType() string {
	if d.clusterIP.Is6() {
		return skydns.AAAA
	}
	return skydns.A
}

func (d *DNS) clusterName() string {
	return "kubernetes.default.svc." + d.env.Profile().Cluster.Domain()
}

// freshRecords has one for each zone, under a name that nobody has.
func (d *DNS) freshRecords() []skydns.Record {
	var records []skydns.Record
	for _, zone := range d.zones() {
		r := skydns.Record{Name: builtin.UniqueName() + "." + zone, Type: skydns.A, Data: skydns.Data{Host: checkAddress}, TTL: skydns.DefaultTTL}
		if skydns.IsReverse(zone) {
			r.Type, r.Host = skydns.PTR, d.clusterName()
		}
		records = append(records, r)
	}
	return records
}

func (d *DNS) expectAbsent(ctx context.Context, routes []route, records []skydns.Record) error {
	err := expect(ctx, routes, d.clusterName(), d.addressType(), "an address", hasValues)
	for _, r := range records {
		if err != nil {
			break
		}
		recordType, covered := r.Type, slices.Contains(d.config.Wildcards(), "*."+skydns.Parent(r.Name))
		if covered {
			recordType = skydns.CNAME // the one question that leads nowhere else, whatever the wildcard is
		}
		err = expect(ctx, routes, r.Name, recordType, NoSuchName, func(a Answer) bool { return a.Status == NoSuchName || covered && a.Status == NoError })
	}
	return err
}

func hasValues(a Answer) bool { return len(a.Values) > 0 }

func expect(ctx context.Context, routes []route, name, recordType, wanted string, matches func(Answer) bool) error {
	return await.Each(ctx, routes, func(ctx context.Context, r route) error {
		answer, err := r.ask(ctx, name, dns.StringToType[recordType])
		if err == nil && !matches(answer) {
			return fmt.Errorf("%s %s gave %s %v instead of %s", name, r.name, answer.Status, answer.Values, wanted)
		}
		return err
	})
}
