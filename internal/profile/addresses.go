package profile

import (
	"encoding/binary"
	"net/netip"
)

// Offsets into the Service range. Kubernetes hands out the first 16 addresses last, so the default is not lost to
// an ordinary Service.
const (
	apiServerOffset = 1
	kubeDNSOffset   = 10
	etcdOffset      = 11
)

var defaultServiceSubnet = netip.MustParsePrefix("10.96.0.0/16")

// addresses settles the Service range and etcd's place in it.
func (r resolver) addresses(p *Profile, pods netip.Prefix) {
	ip, subnet := &p.Etcd.ClusterIP, &p.Cluster.ServiceSubnet
	if ip.IsValid() && (!ip.Is4() || !ip.IsGlobalUnicast()) {
		r.problem("etcd.clusterIP", "%s cannot be a Service's address; use an ordinary IPv4 address such as %s",
			ip, addressAt(defaultServiceSubnet, etcdOffset))
		return
	}

	subnetFrom := "cluster.serviceSubnet"
	if !subnet.IsValid() {
		*subnet = defaultServiceSubnet
		if ip.IsValid() && !subnet.Contains(*ip) {
			*subnet, subnetFrom = netip.PrefixFrom(*ip, 16).Masked(), "etcd.clusterIP"
		}
	}
	if !r.usableSubnet(subnetFrom, *subnet, pods) {
		return
	}

	if !ip.IsValid() {
		*ip = addressAt(*subnet, etcdOffset)
	}
	last := uint32(1)<<(32-subnet.Bits()) - 1
	reserved := map[netip.Addr]string{
		subnet.Addr():                       "reserved as the network's own address",
		addressAt(*subnet, apiServerOffset): "reserved for Service default/kubernetes",
		addressAt(*subnet, kubeDNSOffset):   "reserved for Service kube-system/kube-dns",
		addressAt(*subnet, last):            "reserved as the broadcast address",
	}
	fault := reserved[*ip]
	if !subnet.Contains(*ip) {
		fault = "outside the Service range"
	}
	if fault != "" {
		r.problem("etcd.clusterIP", "%s is %s; in %s use %s to %s, except %s", ip, fault, subnet,
			addressAt(*subnet, apiServerOffset+1), addressAt(*subnet, last-1), addressAt(*subnet, kubeDNSOffset))
	}
}

func (r resolver) usableSubnet(path string, subnet, pods netip.Prefix) bool {
	switch {
	case !subnet.Addr().Is4() || !subnet.Addr().IsGlobalUnicast() || subnet.Bits() < 12 || subnet.Bits() > 27:
		r.problem(path, "%s cannot be the Service range; use an ordinary IPv4 range of /12 to /27, such as %s", subnet, defaultServiceSubnet)
	case subnet != subnet.Masked():
		r.problem(path, "%s does not begin at its network's address; write %s", subnet, subnet.Masked())
	case subnet.Overlaps(pods):
		r.problem(path, "the Service range %s would overlap the pods' range %s; stay outside that, as in %s", subnet, pods, defaultServiceSubnet)
	default:
		return true
	}
	return false
}

func addressAt(subnet netip.Prefix, offset uint32) netip.Addr {
	address := subnet.Addr().As4()
	binary.BigEndian.PutUint32(address[:], binary.BigEndian.Uint32(address[:])+offset)
	return netip.AddrFrom4(address)
}
