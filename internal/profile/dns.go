package profile

import (
	"cmp"
	"slices"

	"devstack/internal/skydns"
)

// DNS describes what the cluster's CoreDNS serves from etcd.
type DNS struct {
	// The default is devstack.test. A range such as 192.0.2.0/24 stands for its reverse zone.
	Zones []string `json:"zones"`
	// The port on 127.0.0.1, for UDP and TCP. The default is a free one.
	HostPort int `json:"hostPort,omitempty"`
	// Records that up and reset write.
	Records []Record `json:"records,omitempty"`
	// Further server blocks for the Corefile.
	Corefile string `json:"corefile,omitempty"`
}

// Record is the values of one name and type.
type Record struct {
	// A name in one of the zones, or short for the first. It may be a wildcard, or for PTR an address.
	Name string `json:"name"`
	// A, AAAA, CNAME, MX, PTR, SRV or TXT.
	Type string `json:"type"`
	// As in a zone file.
	Values []string `json:"values"`
	// In seconds. The default is 5.
	TTL int `json:"ttl,omitempty"`
}

func (r Record) parse(zones skydns.Zones) ([]skydns.Record, error) {
	records, err := zones.Parse(r.Name, r.Type, r.Values)
	for i := range records {
		records[i].TTL = uint32(cmp.Or(r.TTL, skydns.DefaultTTL))
	}
	return records, err
}

// Seeds returns the records, one for each value.
func (d DNS) Seeds() []skydns.Record {
	var all []skydns.Record
	for _, record := range d.Records {
		values, _ := record.parse(d.Zones) // loading has reported a bad one
		all = append(all, values...)
	}
	return all
}

// Wildcards lists the names of the wildcard records.
func (d DNS) Wildcards() []string {
	var names []string
	for _, record := range d.Records {
		if skydns.IsWildcard(record.Name) {
			names = append(names, record.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
