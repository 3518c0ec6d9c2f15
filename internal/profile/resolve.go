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
	// Leaves room for names in the zone, within DNS's 253 characters.
	maxZoneLength = 200
	// kind adds "-control-plane" to make a host name, which has at most 63 characters.
	maxNameLength = 49
)

func resolve(p *Profile, d *decoder) {
	r := resolver{d}
	if p.APIVersion != APIVersion {
		r.problem("apiVersion", "must be %q", APIVersion)
	}
	r.addresses(p, r.kind(p))
	if p.Cluster.Workers < 0 || p.Cluster.Workers > maxWorkers {
		r.problem("cluster.workers", "must be between 0 and %d", maxWorkers)
	}
	r.optional("name", p.Name, CheckName)
	r.optional("cluster.image", p.Cluster.Image, CheckImage)
	r.zones(p)
	r.kcp(&p.KCP)
	r.workloads(p)
	r.hostPorts(p)
	r.checks(p)
}

// Unbuilt lists the fields given that belong to the format, but on which this version cannot act.
func (p Profile) Unbuilt() []string {
	given := map[string]bool{"etcd.keys": len(p.Etcd.Keys) > 0, "dns.records": len(p.DNS.Records) > 0}
	return slices.DeleteFunc(sortedKeys(given), func(field string) bool { return !given[field] })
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
	for i, written := range p.DNS.Zones {
		path := itemPath("dns.zones", i)
		zone := strings.TrimSuffix(strings.ToLower(written), ".")
		if len(validation.IsDNS1123Subdomain(zone)) > 0 || slices.ContainsFunc(strings.Split(zone, "."), unusableLabel) {
			r.problem(path, "%q cannot be a zone; use a DNS name such as %s, without the label \"any\"", written, defaultZone)
			continue
		}
		if len(zone) > maxZoneLength {
			r.problem(path, "a zone has %d characters; use at most %d", len(zone), maxZoneLength)
		}
		for _, taken := range []string{"cluster.local", "in-addr.arpa", "ip6.arpa"} {
			if strings.HasSuffix("."+zone, "."+taken) || strings.HasSuffix(taken, "."+zone) {
				r.problem(path, "%s would shadow the cluster's own names under %s; use a zone such as %s", zone, taken, defaultZone)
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
