package profile

import (
	"encoding/json"
	"net/netip"
)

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
	// Keys that up and reset write, each with its value or with {from: FILE}.
	Keys map[string]Value `json:"keys,omitempty"`
	// YAML or JSON files that map further keys to values. Later ones win, and keys wins over all.
	KeyFiles []Path `json:"keyFiles,omitempty"`
}

// NamesFiles reports whether some of the seeds are in files.
func (e Etcd) NamesFiles() bool {
	for _, value := range e.Keys {
		if value.From != "" {
			return true
		}
	}
	return len(e.KeyFiles) > 0
}

// Value is written as its text, or as the file that has its bytes.
type Value struct {
	Text Exact `json:"-"`
	// A file, taken as it is.
	From Path `json:"from"`
}

// valueFields is Value without its methods.
type valueFields Value

// MarshalJSON writes the value as a profile does.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.From == "" {
		return json.Marshal(v.Text)
	}
	return json.Marshal(valueFields(v))
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (v *Value) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		return json.Unmarshal(data, (*valueFields)(v))
	}
	return json.Unmarshal(data, &v.Text)
}

func (r resolver) etcd(e Etcd) {
	if !e.Enabled && len(e.Keys)+len(e.KeyFiles) > 0 {
		r.problem("etcd."+r.given("etcd", []string{"keys", "keyFiles"})[0], "etcd is off; remove the keys or set etcd.enabled to true")
	}
}
