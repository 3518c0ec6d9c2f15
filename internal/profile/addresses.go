package profile

import (
	"cmp"
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
)

// Offsets into the Service range. Kubernetes hands out the first 16 addresses last, so the default is not lost to
// an ordinary Service.
const (
	apiServerOffset = 1
	kubeDNSOffset   = 10
	etcdOffset      = 11
)

// kind's own defaults.
var (
	defaultServices = Ranges{netip.MustParsePrefix("10.96.0.0/16"), netip.MustParsePrefix("fd00:10:96::/112")}
	defaultPods     = Ranges{netip.MustParsePrefix("10.244.0.0/16"), netip.MustParsePrefix("fd00:10:244::/56")}
)

// Ranges has a range of addresses for one family or for both. They are written with a comma between, IPv4 first.
type Ranges struct{ V4, V6 netip.Prefix }

// UnmarshalText reads one range or two.
func (r *Ranges) UnmarshalText(text []byte) error {
	if *r = (Ranges{}); len(text) == 0 {
		return nil
	}
	for part := range strings.SplitSeq(string(text), ",") {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(part))
		if err != nil {
			return err
		}
		if r.of(prefix.Addr()).IsValid() || r.V6.IsValid() {
			return errors.New("give one range for each family, IPv4 first")
		}
		*r.of(prefix.Addr()) = prefix
	}
	return nil
}

// MarshalText writes what UnmarshalText reads.
func (r Ranges) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

func (r Ranges) String() string {
	var texts []string
	for _, prefix := range r.All() {
		texts = append(texts, prefix.String())
	}
	return strings.Join(texts, ",")
}

// All lists the one range or the two.
func (r Ranges) All() []netip.Prefix {
	return slices.DeleteFunc([]netip.Prefix{r.V4, r.V6}, func(prefix netip.Prefix) bool { return !prefix.IsValid() })
}

// of returns the place for the range of an address's family.
func (r *Ranges) of(address netip.Addr) *netip.Prefix {
	if address.Is4() {
		return &r.V4
	}
	return &r.V6
}

// Contains reports whether one of the ranges has the address.
func (r Ranges) Contains(address netip.Addr) bool { return r.of(address).Contains(address) }

// Family returns kind's word for a cluster with these ranges.
func (r Ranges) Family() v1alpha4.ClusterIPFamily {
	switch {
	case !r.V6.IsValid():
		return v1alpha4.IPv4Family
	case !r.V4.IsValid():
		return v1alpha4.IPv6Family
	}
	return v1alpha4.DualStackFamily
}

// DNSAddress returns the ClusterIP that kubeadm gives CoreDNS, if these are the Service ranges.
func (r Ranges) DNSAddress() netip.Addr { return addressAt(cmp.Or(r.V4, r.V6), kubeDNSOffset) }

// APIServerAddress returns the ClusterIP of the Service kubernetes, if these are the Service ranges.
func (r Ranges) APIServerAddress() netip.Addr { return addressAt(cmp.Or(r.V4, r.V6), apiServerOffset) }

// IPv6Only reports whether there is no IPv4 range.
func (r Ranges) IPv6Only() bool { return r.Family() == v1alpha4.IPv6Family }

// DualStack reports whether there is a range of each family.
func (r Ranges) DualStack() bool { return r.Family() == v1alpha4.DualStackFamily }

func (r Ranges) only(family v1alpha4.ClusterIPFamily) Ranges {
	switch family {
	case v1alpha4.DualStackFamily:
		return r
	case v1alpha4.IPv6Family:
		return Ranges{V6: r.V6}
	default:
		return Ranges{V4: r.V4}
	}
}

// addresses settles the Service range and etcd's place in it. It returns the ranges of the pods.
func (r resolver) addresses(p *Profile) (pods Ranges) {
	ip, ranges := &p.Etcd.ClusterIP, &p.Cluster.ServiceSubnet
	if ip.IsValid() && (!ip.IsGlobalUnicast() || ip.Is4In6() || ip.Zone() != "") {
		r.problem("etcd.clusterIP", "%s cannot be a Service's address; use an ordinary IPv4 address such as %s, or an IPv6 one such as %s",
			ip, addressAt(defaultServices.V4, etcdOffset), addressAt(defaultServices.V6, etcdOffset))
		return pods
	}
	rangesFrom := r.serviceRanges(p)
	if pods = p.Cluster.PodRanges(); pods == (Ranges{}) || pods.Family() != ranges.Family() {
		r.problem("cluster.kind.networking.podSubnet", "must be a range such as %s, of the same families as the Service range", defaultPods.only(ranges.Family()))
	}
	for _, subnet := range ranges.All() {
		if !r.usableSubnet(rangesFrom, subnet, *pods.of(subnet.Addr())) {
			return pods
		}
	}
	first := ranges.All()[0]
	if !ip.IsValid() {
		*ip = addressAt(first, etcdOffset)
	}
	subnet := *ranges.of(*ip)
	if !subnet.IsValid() {
		subnet = first
	}
	last := uint32(1)<<(subnet.Addr().BitLen()-subnet.Bits()) - 1
	reserved := map[netip.Addr]string{
		subnet.Addr():                     "reserved as the network's own address",
		addressAt(first, apiServerOffset): "reserved for Service default/kubernetes",
		addressAt(first, kubeDNSOffset):   "reserved for Service kube-system/kube-dns",
	}
	if subnet.Addr().Is4() {
		reserved[addressAt(subnet, last)] = "reserved as the broadcast address"
	}
	fault := reserved[*ip]
	if !subnet.Contains(*ip) {
		fault = "outside the Service range"
	}
	if fault != "" {
		r.problem("etcd.clusterIP", "%s is %s; in %s use %s to %s, except %s", ip, fault, subnet,
			addressAt(subnet, apiServerOffset+1), addressAt(subnet, last-1), addressAt(subnet, kubeDNSOffset))
	}
	return pods
}

// serviceRanges fills in the default, and returns the field that the ranges follow from.
func (r resolver) serviceRanges(p *Profile) (path string) {
	ip, ranges, family := p.Etcd.ClusterIP, &p.Cluster.ServiceSubnet, p.Cluster.Kind.Networking.IPFamily
	if *ranges != (Ranges{}) {
		if family != "" && family != ranges.Family() {
			r.problem("cluster.kind.networking.ipFamily", "is %s, and cluster.serviceSubnet makes the cluster %s; remove one of them", family, ranges.Family())
		}
		return "cluster.serviceSubnet"
	}
	if family == "" && ip.Is6() {
		family = v1alpha4.IPv6Family
	}
	*ranges = defaultServices.only(family)
	if subnet := ranges.of(ip); ip.IsValid() && subnet.IsValid() && !subnet.Contains(ip) {
		*subnet = netip.PrefixFrom(ip, subnet.Bits()).Masked()
		return "etcd.clusterIP"
	}
	return "cluster.serviceSubnet"
}

// PodRanges returns nothing for a podSubnet that cannot be read.
func (c Cluster) PodRanges() (pods Ranges) {
	if c.Kind.Networking.PodSubnet == "" {
		return defaultPods.only(c.ServiceSubnet.Family())
	}
	if pods.UnmarshalText([]byte(c.Kind.Networking.PodSubnet)) != nil {
		return Ranges{}
	}
	return pods
}

func (r resolver) usableSubnet(path string, subnet, pods netip.Prefix) bool {
	family, widest, narrowest, example := "IPv4", 12, 27, *defaultServices.of(subnet.Addr())
	if subnet.Addr().Is6() {
		family, widest, narrowest = "IPv6", 108, 123
	}
	switch {
	case !subnet.Addr().IsGlobalUnicast() || subnet.Addr().Is4In6() || subnet.Bits() < widest || subnet.Bits() > narrowest:
		r.problem(path, "%s cannot be the Service range; use an ordinary %s range of /%d to /%d, such as %s", subnet, family, widest, narrowest, example)
	case subnet != subnet.Masked():
		r.problem(path, "%s does not begin at its network's address; write %s", subnet, subnet.Masked())
	case subnet.Overlaps(pods):
		r.problem(path, "the Service range %s would overlap the pods' range %s; stay outside that, as in %s", subnet, pods, example)
	default:
		return true
	}
	return false
}

func addressAt(subnet netip.Prefix, offset uint32) netip.Addr {
	if !subnet.IsValid() {
		return netip.Addr{}
	}
	bytes := subnet.Addr().AsSlice()
	end := bytes[len(bytes)-4:]
	binary.BigEndian.PutUint32(end, binary.BigEndian.Uint32(end)+offset)
	address, _ := netip.AddrFromSlice(bytes)
	return address
}
