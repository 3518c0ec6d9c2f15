// Package dns has the cluster's CoreDNS serve the stack's zones from etcd, checks that, and does the work of the dns commands.
package dns

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"devstack/internal/builtin"
	"devstack/internal/cluster"
	"devstack/internal/component"
	"devstack/internal/kube"
	"devstack/internal/kube/diff"
	"devstack/internal/kube/wait"
	"devstack/internal/profile"
	"devstack/internal/progress"
	"devstack/internal/skydns"
)

const (
	podPort          = 53
	corefileStateKey = "corefile"
	udpBlockedKey    = "udpBlocked"
)

// Store is the etcd that holds the records.
type Store interface {
	ClusterEndpoint() string
	ProcessID(context.Context) (string, error)
	ReadRecords(context.Context) (skydns.Store, error)
	EditRecords(context.Context, func(skydns.Store) (skydns.Change, error)) (before, after skydns.Store, err error)
	WipeRecords(context.Context) error
	WithTemporaryKeys(ctx context.Context, entries []skydns.Entry, use func() error) error
	CheckSeeded(context.Context) error
}

// DNS is the cluster's own CoreDNS, serving the stack's zones from its etcd.
type DNS struct {
	env    *component.Env
	kube   *kube.Client
	config profile.DNS
	store  Store
	port   cluster.Port
	// clusterIP is where pods ask.
	clusterIP netip.Addr
	alias     string

	corefile corefileState
	tcpOnly  atomic.Bool
}

// New takes a name that must lead pods to kcp's Service, or an empty one.
func New(env *component.Env, store Store, kcpAlias string) *DNS {
	p := env.Profile()
	d := &DNS{env: env, kube: env.Cluster.Kube(), config: p.DNS, store: store, port: env.Port(profile.DNSName), clusterIP: p.Cluster.ServiceSubnet.DNSAddress(), alias: kcpAlias}
	var tcpOnly bool
	env.Fail(errors.Join(env.Record.Load(corefileStateKey, &d.corefile), env.Record.Load(udpBlockedKey, &tcpOnly)))
	d.tcpOnly.Store(tcpOnly)
	return d
}

// Components are DNS and its steps.
func (d *DNS) Components() component.List { return component.List{earlyStart{d}, d, seededRecords{d}} }

// Spec describes DNS.
func (d *DNS) Spec() component.Spec {
	spec := component.Spec{
		Name: profile.DNSName, BuiltIn: true, Data: "DNS records", Pods: d.pods(), SharedPods: true,
		Ports: []cluster.PortRequest{{Name: cluster.PortName(profile.DNSName), Namespace: metav1.NamespaceSystem, Service: builtin.CoreDNSService, TargetPort: podPort}},
		HostVariables: map[string]string{
			profile.DNSServerVariable: d.port.Address(), profile.DNSHostVariable: d.port.Loopback(), profile.DNSPortVariable: strconv.Itoa(d.port.Host),
		},
		Address: component.Address{FromHost: d.port.Address(), TCPOnly: d.udpBlocked()},
	}
	if d.env.Profile().Etcd.Enabled {
		spec.Needs, spec.InPlace = []string{profile.EtcdName}, true
	}
	line := "serves " + strings.Join(slices.Concat(d.config.Zones, []string{d.env.Profile().Cluster.Domain()}), ", ")
	switch {
	case d.port.Forwarded:
	case d.udpBlocked():
		line = d.port.Address() + " (TCP only) " + line
	default:
		line = d.port.Address() + " (UDP and TCP) " + line
	}
	spec.Address.Lines = []string{line}
	return spec
}

func (d *DNS) zones() skydns.Zones { return d.config.Zones }

func (d *DNS) pods() kube.ObjectSet {
	if d.leavesCorefile() {
		return kube.ObjectSet{}
	}
	// In an external cluster devstack deletes none of them.
	return kube.ObjectSet{Objects: []kube.Ref{coreDNSDeployment}, BuiltIn: !d.env.Cluster.External()}
}

// replicas is how many pods CoreDNS gets if it has none.
func (d *DNS) replicas() int {
	if d.env.Record.Cluster.Tuned {
		return 1
	}
	return 2
}

// Resources has the Service through which the host reaches CoreDNS. A port-forward uses the cluster's own.
func (d *DNS) Resources(context.Context) (r component.Resources, err error) {
	if !d.port.Forwarded {
		r.Early, err = kube.Build(builtin.Service(d.port, builtin.DNSService, metav1.NamespaceSystem, builtin.CoreDNSPods(),
			builtin.ServicePort("dns", corev1.ProtocolUDP, podPort), builtin.ServicePort("dns-tcp", corev1.ProtocolTCP, podPort)))
	}
	return r, err
}

// Plan compares the Corefile.
func (d *DNS) Plan(ctx context.Context, plan *component.Plan) error {
	if plan.NewCluster {
		return nil
	}
	if outdated, err := d.corefileOutdated(ctx, ""); !outdated {
		return err
	}
	plan.Add(diff.Update, "the zones in CoreDNS's Corefile")
	if d.env.Cluster.External() {
		plan.Add("restart", "CoreDNS, by a rollout, once a pod of its own has tried that Corefile")
	}
	return nil
}

// Declared says whether the Corefile differs from the new cluster's, beyond devstack's part.
func (d *DNS) Declared(ctx context.Context) (declared component.Declared, err error) {
	if edited, err := d.corefileOutdated(ctx, d.corefile.Fresh); edited && err == nil {
		declared.Changed = []string{"CoreDNS's Corefile"}
	}
	return declared, nil
}

// Start puts the zones into the Corefile and waits for pods that serve them. A wipe first puts the records back to the
// seeds, unless etcd's own wipe has.
func (d *DNS) Start(ctx context.Context, mode component.Mode) error {
	wipe := mode.Reason == component.Wipe
	title, wipeRecords := "Wait for dns", wipe && !mode.NeedWiped && d.env.Profile().Etcd.Enabled
	switch {
	case wipe && mode.Operation.InPlace() && !wipeRecords:
		return nil
	case wipe && mode.Operation.InPlace():
		return progress.Step(d.env.Report, "Wipe dns in place", func() error { return d.store.WipeRecords(ctx) })
	case wipe:
		title = "Wipe dns"
	}
	return progress.Step(d.env.Report, title, func() error {
		if wipeRecords {
			if err := d.store.WipeRecords(ctx); err != nil {
				return err
			}
		}
		return d.start(ctx, wipe)
	})
}

// Check uses every way to CoreDNS.
func (d *DNS) Check(ctx context.Context) error {
	if err := d.useEveryRoute(ctx); err != nil {
		return err
	}
	return d.checkSeeded(ctx)
}

// Probe asks from the host for a name of the cluster's, and for an absent one in each zone, which only etcd can deny.
func (d *DNS) Probe(ctx context.Context) error {
	if err := cmp.Or(wait.Ready(ctx, d.kube, d.pods()), d.checkPodsService(ctx)); err != nil {
		return err
	}
	if err := d.expectAbsent(ctx, []route{d.fromHost("tcp", lookupTimeout)}, d.freshRecords()); err != nil {
		return err
	}
	return cmp.Or(d.checkSeeded(ctx), d.checkUnedited(ctx))
}

func (d *DNS) checkSeeded(ctx context.Context) error {
	if len(d.config.Records) == 0 {
		return nil
	}
	return d.store.CheckSeeded(ctx)
}

// Finish notes the Corefile, which a workload may have edited by now.
func (d *DNS) Finish(ctx context.Context) error { return d.noteCorefile(ctx, false) }
