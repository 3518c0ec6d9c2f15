// Package profile reads, merges and validates descriptions of a stack.
package profile

import "net/netip"

// APIVersion is the version of the format that this package reads.
const APIVersion = "devstack/v1"

// Profile describes a stack. A field's JSON name is also its key in a profile file.
type Profile struct {
	APIVersion  string  `json:"apiVersion"`
	Name        string  `json:"name,omitempty"`
	Description string  `json:"description,omitempty"`
	Cluster     Cluster `json:"cluster"`
	Etcd        Etcd    `json:"etcd"`
	DNS         DNS     `json:"dns"`
	KCP         KCP     `json:"kcp"`
}

// Cluster holds what is fixed when the kind cluster is created.
type Cluster struct {
	Workers int `json:"workers"`
	// Image stays empty unless a profile names it, so that a new default never forces a new cluster.
	Image         string       `json:"image,omitempty"`
	ServiceSubnet netip.Prefix `json:"serviceSubnet"`
}

// Etcd describes the stack's own etcd, which is not the control plane's.
type Etcd struct {
	Enabled   bool       `json:"enabled"`
	ClusterIP netip.Addr `json:"clusterIP"`
	HostPort  int        `json:"hostPort,omitempty"`
	// Gateway turns on etcd's JSON API, to which any web page can post.
	Gateway bool `json:"gateway"`
}

// DNS describes what the cluster's CoreDNS serves from etcd.
type DNS struct {
	Zones    []string `json:"zones"`
	HostPort int      `json:"hostPort,omitempty"`
}

// KCP describes the stack's kcp.
type KCP struct {
	Enabled  bool   `json:"enabled"`
	Image    string `json:"image,omitempty"`
	HostPort int    `json:"hostPort,omitempty"`
}
