// Package profile reads, merges and validates descriptions of a stack.
//
// The comments on the format's fields are also the descriptions in profiles/schema.json.
package profile

import (
	"net/netip"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
)

// APIVersion is the version of the format that this package reads.
const APIVersion = "devstack/v1"

// The built-in components.
const (
	EtcdName = "etcd"
	DNSName  = "dns"
	KCPName  = "kcp"
)

// Profile describes a stack.
type Profile struct {
	// The version of the format.
	APIVersion string `json:"apiVersion" jsonschema:"required,enum=devstack/v1"`
	// The stack's name, which is also the kind cluster's.
	Name string `json:"name,omitempty"`
	// What the stack is for.
	Description string `json:"description,omitempty"`
	// Built-in names or paths of profiles that merge under this one.
	Extends []string `json:"extends,omitempty"`
	Cluster Cluster  `json:"cluster"`
	Etcd    Etcd     `json:"etcd"`
	DNS     DNS      `json:"dns"`
	KCP     KCP      `json:"kcp"`
	// Your own software, by name.
	Workloads map[string]Workload `json:"workloads,omitempty"`
	// What must pass, beside the built-in checks, before up and reset succeed.
	Checks map[string]Check `json:"checks,omitempty"`
}

func (p *Profile) setDefaults() { p.Etcd.Enabled = true }

// Cluster holds what is fixed when the kind cluster is created.
type Cluster struct {
	// Nodes beside the control plane.
	Workers int `json:"workers"`
	// A kind node image. Without one, a new default never forces a new cluster.
	Image string `json:"image,omitempty"`
	// The range of Services' addresses.
	ServiceSubnet netip.Prefix `json:"serviceSubnet"`
	// kind's own v1alpha4 fields, merged last.
	Kind v1alpha4.Cluster `json:"kind,omitzero"`
}

// Etcd describes the stack's own etcd, which is not the control plane's.
type Etcd struct {
	// On unless this is false. Without etcd there are no zones.
	Enabled bool `json:"enabled"`
	// etcd's address for pods. The default is offset 11 of the Service range.
	ClusterIP netip.Addr `json:"clusterIP"`
	// The port on 127.0.0.1. The default is a free one.
	HostPort int `json:"hostPort,omitempty"`
	// Turns on etcd's JSON API, to which any web page can post.
	Gateway bool `json:"gateway"`
	// Keys that up and reset write, with their values.
	Keys map[string]Exact `json:"keys,omitempty"`
}

// DNS describes what the cluster's CoreDNS serves from etcd.
type DNS struct {
	// The default is devstack.test.
	Zones []string `json:"zones"`
	// The port on 127.0.0.1, for UDP and TCP. The default is a free one.
	HostPort int `json:"hostPort,omitempty"`
	// Records that up and reset write.
	Records []Record `json:"records,omitempty"`
}

// Record is the values of one name and type.
type Record struct {
	// A name in one of the zones.
	Name string `json:"name"`
	// Such as A.
	Type string `json:"type"`
	// As in a zone file.
	Values []string `json:"values"`
	// In seconds.
	TTL int `json:"ttl,omitempty"`
}

// Path is written relative to the file that names it, and is absolute once loaded.
type Path string

// Exact is text whose outer spaces count.
type Exact string

// Freeform is values whose shape only their reader knows.
type Freeform map[string]any

// UnmarshalJSON keeps whole numbers whole.
func (f *Freeform) UnmarshalJSON(data []byte) error {
	return utiljson.Unmarshal(data, (*map[string]any)(f))
}
