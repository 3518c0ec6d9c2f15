package profile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	defaultZone = "devstack.test"
	maxWorkers  = 20
	// Leaves room for names in the zone, within DNS's 253 characters.
	maxZoneLength = 200
	// kind adds "-control-plane" to make a host name, which has at most 63 characters.
	maxNameLength = 49
)

// resolver fills in defaults and checks values. A problem points at the place where the value was written.
type resolver struct {
	tree     *node
	problems *Problems
}

func resolve(p *Profile, tree *node, problems *Problems) {
	r := resolver{tree, problems}
	if p.APIVersion != APIVersion {
		r.problem("apiVersion", "must be %q", APIVersion)
	}
	if p.Cluster.Workers < 0 || p.Cluster.Workers > maxWorkers {
		r.problem("cluster.workers", "must be between 0 and %d", maxWorkers)
	}
	r.optional("name", p.Name, CheckName)
	r.optional("cluster.image", p.Cluster.Image, CheckImage)
	r.optional("kcp.image", p.KCP.Image, CheckImage)
	r.addresses(p)
	r.hostPorts(p)
	r.zones(p)
}

func (r resolver) problem(path, format string, args ...any) {
	var at position
	if n := r.tree.find(path); n != nil {
		at = n.at
	}
	r.problems.add(at, "%s: %s", path, fmt.Sprintf(format, args...))
}

func (r resolver) optional(path, value string, check func(string) error) {
	if value == "" {
		return
	}
	if err := check(value); err != nil {
		r.problem(path, "%v", err)
	}
}

// CheckName says whether name can be a stack's, and so a kind cluster's and a folder's.
func CheckName(name string) error {
	if len(name) > maxNameLength || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%q cannot be a stack's name: use at most %d lower-case letters, digits, hyphens and dots, "+
			"with a letter or digit at each end", name, maxNameLength)
	}
	return nil
}

// CheckImage says whether image is an image reference.
func CheckImage(image string) error {
	if _, err := reference.ParseNormalizedNamed(image); err != nil {
		return fmt.Errorf("%q is not an image name such as example.com/team/app:v1 (%w)", image, err)
	}
	return nil
}

func (r resolver) hostPorts(p *Profile) {
	paths := []string{"etcd.hostPort", "dns.hostPort", "kcp.hostPort"}
	ports := []int{p.Etcd.HostPort, p.DNS.HostPort, p.KCP.HostPort}
	for i, port := range ports {
		if port < 0 || port > 65535 {
			r.problem(paths[i], "%d is not a port; use 1 to 65535, or leave it out to get a free one", port)
		} else if first := slices.Index(ports, port); port != 0 && first < i {
			r.problem(paths[i], "%d is also %s; give each its own port", port, paths[first])
		}
	}
}

func (r resolver) zones(p *Profile) {
	if !p.Etcd.Enabled {
		if len(p.DNS.Zones) > 0 {
			r.problem("dns.zones", "zones are served from etcd, which is off; remove them or set etcd.enabled to true")
		}
		return
	}
	if p.DNS.Zones == nil {
		p.DNS.Zones = []string{defaultZone}
	}
	var zones []string
	for _, written := range p.DNS.Zones {
		zone := strings.TrimSuffix(strings.ToLower(written), ".")
		if len(validation.IsDNS1123Subdomain(zone)) > 0 || slices.ContainsFunc(strings.Split(zone, "."), unusableLabel) {
			r.problem("dns.zones", "%q cannot be a zone; use a DNS name such as %s, without the label \"any\"", written, defaultZone)
			continue
		}
		if len(zone) > maxZoneLength {
			r.problem("dns.zones", "a zone has %d characters; use at most %d", len(zone), maxZoneLength)
		}
		for _, taken := range []string{"cluster.local", "in-addr.arpa", "ip6.arpa"} {
			if strings.HasSuffix("."+zone, "."+taken) || strings.HasSuffix(taken, "."+zone) {
				r.problem("dns.zones", "%s would shadow the cluster's own names under %s; use a zone such as %s", zone, taken, defaultZone)
			}
		}
		if !slices.Contains(zones, zone) {
			zones = append(zones, zone)
		}
	}
	p.DNS.Zones = zones
}

// CoreDNS's etcd plugin reads the label "any" as a wildcard.
func unusableLabel(label string) bool {
	return label == "any" || len(label) > validation.DNS1123LabelMaxLength
}
