// Package skydns lays DNS records out as the etcd keys that CoreDNS's etcd plugin reads.
package skydns

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// Root is the prefix of all records' keys. external-dns uses the same.
const Root = "/skydns"

const (
	// Short, so that clients which cache notice a reset soon.
	ttlSeconds    = 5
	maxNameLength = 253
)

var labelForm = regexp.MustCompile(`^[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9_])?$`)

// Entry is one key in etcd.
type Entry struct {
	Key, Value string
}

type value struct {
	Host string `json:"host"`
	TTL  int    `json:"ttl"`
	// TargetStrip keeps the key's last part, which is only an ID, out of names that CoreDNS makes from the key.
	TargetStrip int `json:"targetstrip"`
	// Group keeps the records of names below this one out of its answers.
	Group string `json:"group"`
}

// Qualify returns a name as people type it in the form that keys need: lower case, without the last dot, and in the
// first zone if it is a single label.
func Qualify(name string, zones []string) string {
	name = strings.ToLower(name)
	if len(zones) > 0 && !strings.Contains(name, ".") && !slices.Contains(zones, name) {
		return name + "." + zones[0]
	}
	return strings.TrimSuffix(name, ".")
}

// A returns the entries that give a qualified name these IPv4 addresses. An address always has the same key, so adding
// it twice is adding it once.
func A(name string, zones, addresses []string) ([]Entry, error) {
	if err := checkName(name, zones); err != nil {
		return nil, err
	}
	owner := name
	if slices.Contains(zones, name) {
		// Asked for a zone's own name, the plugin looks here, and otherwise answers with the whole zone.
		owner = "apex.dns." + name
	}
	labels := strings.Split(owner, ".")
	slices.Reverse(labels)

	var entries []Entry
	for _, address := range addresses {
		// The plugin would serve a mistyped address as a CNAME.
		if ip, err := netip.ParseAddr(address); err != nil || !ip.Is4() {
			return nil, fmt.Errorf("%q is not an IPv4 address such as 192.0.2.1", address)
		}
		content, err := json.Marshal(value{Host: address, TTL: ttlSeconds, TargetStrip: 1, Group: name})
		if err != nil {
			return nil, err
		}
		id := sha256.Sum256([]byte("A " + address))
		entry := Entry{fmt.Sprintf("%s/%s/%x", Root, strings.Join(labels, "/"), id[:8]), string(content)}
		if !slices.Contains(entries, entry) {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

func checkName(name string, zones []string) error {
	if len(zones) == 0 {
		return fmt.Errorf("the stack serves no zone for %s; name one under dns.zones, with etcd on, and run up", name)
	}
	if len(name) > maxNameLength {
		return fmt.Errorf("the name has %d characters, and DNS allows %d", len(name), maxNameLength)
	}
	for label := range strings.SplitSeq(name, ".") {
		switch {
		case label == "*":
			return fmt.Errorf("%s would never match: CoreDNS does not serve wildcards from etcd; add each name", name)
		case label == "any":
			return fmt.Errorf("%s would answer with other names' records: CoreDNS reads the label \"any\" as a wildcard; choose another", name)
		case !labelForm.MatchString(label):
			return fmt.Errorf("%q is not a DNS name: between dots go 1 to 63 letters, digits, hyphens or underscores, with no hyphen at either end", name)
		}
	}
	if !slices.ContainsFunc(zones, func(zone string) bool { return strings.HasSuffix("."+name, "."+zone) }) {
		return fmt.Errorf("%s is in none of the stack's zones (%s); use a name there, or add the zone under dns.zones and run up",
			name, strings.Join(zones, ", "))
	}
	return nil
}
