package skydns

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/publicsuffix"
)

const maxNameLength = 253

var labelForm = regexp.MustCompile(`^[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9_])?$`)

// Most top-level domains, such as app and shop, are likelier to be the end of a short name. These are not.
var topLevel = []string{"com", "net", "org", "edu", "gov", "info", "arpa", "example", "test", "invalid", "local", "localhost", "internal"}

// Zones are those that CoreDNS serves from etcd, in lower case and without the last dot.
type Zones []string

// Qualify returns a name as people type it in the form that keys need: lower case, without the last dot, and in the
// first zone if it is short. An address stands for its reverse name, and @ for the first zone.
func (z Zones) Qualify(name string) string {
	if address, err := netip.ParseAddr(name); err == nil && address.Zone() == "" {
		return ReverseName(netip.PrefixFrom(address, address.BitLen()))
	}
	name = strings.ToLower(name)
	first := slices.IndexFunc(z, func(zone string) bool { return !IsReverse(zone) })
	switch {
	case first < 0 || z.isFull(name):
		return strings.TrimSuffix(name, ".")
	case name == "@":
		return z[first]
	}
	return name + "." + z[first]
}

func (z Zones) isFull(name string) bool {
	dot := strings.LastIndexByte(name, '.')
	if dot < 0 {
		return slices.Contains(z, name)
	}
	last := name[dot+1:]
	_, delegated := publicsuffix.PublicSuffix(last)
	return last == "" || len(last) == 2 && delegated || slices.Contains(topLevel, last) ||
		slices.ContainsFunc(z, func(zone string) bool { return Within(zone, last) })
}

// Of returns the zone that serves a name, or nothing.
func (z Zones) Of(name string) (nearest string) {
	for _, zone := range z {
		if Within(name, zone) && len(zone) > len(nearest) {
			nearest = zone
		}
	}
	return nearest
}

// Within reports whether name is domain or is below it.
func Within(name, domain string) bool { return name == domain || strings.HasSuffix(name, "."+domain) }

// Parent returns a name without its first label.
func Parent(name string) string {
	_, parent, _ := strings.Cut(name, ".")
	return parent
}

// IsReverse reports whether a name stands for an address or a range.
func IsReverse(name string) bool { return Within(name, "in-addr.arpa") || Within(name, "ip6.arpa") }

// IsWildcard reports whether a name begins with the label *.
func IsWildcard(name string) bool { return strings.HasPrefix(name, "*.") }

// ReverseName returns the reverse zone around a range. A label holds 8 bits of an IPv4 address, or 4 of an IPv6 one.
func ReverseName(prefix netip.Prefix) string {
	name, bytes := "in-addr.arpa", prefix.Addr().AsSlice()
	if prefix.Addr().Is4() {
		for _, b := range bytes[:prefix.Bits()/8] {
			name = strconv.Itoa(int(b)) + "." + name
		}
		return name
	}
	name = "ip6.arpa"
	for _, digit := range fmt.Sprintf("%x", bytes)[:prefix.Bits()/4] {
		name = string(digit) + "." + name
	}
	return name
}

// ReverseRange returns the addresses that a reverse name stands for.
func ReverseRange(name string) (prefix netip.Prefix, ok bool) {
	size, labelBits, base := 4, 8, 10
	if Within(name, "ip6.arpa") {
		size, labelBits, base = 16, 4, 16
	}
	labels := reversedLabels(name)
	if !IsReverse(name) || (len(labels)-2)*labelBits > size*8 {
		return prefix, false
	}
	bytes, bits := make([]byte, size), 0
	for _, label := range labels[2:] {
		number, _ := strconv.ParseUint(label, base, labelBits) // a bad one does not come back below
		bytes[bits/8] |= byte(number << (8 - labelBits - bits%8))
		bits += labelBits
	}
	address, _ := netip.AddrFromSlice(bytes)
	prefix = netip.PrefixFrom(address, bits)
	return prefix, ReverseName(prefix) == name
}

func reversedLabels(name string) []string {
	labels := strings.Split(name, ".")
	slices.Reverse(labels)
	return labels
}

func checkSpelling(name string) error {
	if len(name) > maxNameLength {
		return fmt.Errorf("the name has %d characters, and DNS allows %d", len(name), maxNameLength)
	}
	for label := range strings.SplitSeq(name, ".") {
		if !labelForm.MatchString(label) {
			return fmt.Errorf("%q is not a DNS name: between dots go 1 to 63 letters, digits, hyphens or underscores, with no hyphen at either end", name)
		}
	}
	return nil
}

// Serves says why a qualified name is in none of the zones.
func (z Zones) Serves(name string) error {
	switch {
	case len(z) == 0:
		return fmt.Errorf("the stack serves no zone for %s; name one under dns.zones, with etcd on, and run up", name)
	case z.Of(name) != "":
		return nil
	case IsReverse(name):
		return fmt.Errorf("%s is in none of the stack's zones (%s); add %s under dns.zones and run up", name, strings.Join(z, ", "), Parent(name))
	}
	return fmt.Errorf("%s is in none of the stack's zones (%s); write a name there in full, or add the zone under dns.zones and run up",
		name, strings.Join(z, ", "))
}

// checkOwner says why a qualified name cannot have records of a type.
func (z Zones) checkOwner(name, recordType string) error {
	plain := strings.TrimPrefix(name, "*.")
	if strings.Contains(plain, "*") {
		return fmt.Errorf("%s would never match: in wildcards, * is the whole first label, as in *.apps", name)
	}
	if slices.Contains(strings.Split(name, "."), "any") {
		return fmt.Errorf("%s would answer with other names' records: CoreDNS reads the label \"any\" as a wildcard; choose another", name)
	}
	if strings.Contains(name, WildcardLabel) {
		return fmt.Errorf("devstack keeps wildcards under the label %s; choose another", WildcardLabel)
	}
	if err := checkSpelling(plain); err != nil {
		return err
	}
	zone := z.Of(name)
	addresses, valid := ReverseRange(name)
	switch {
	case IsReverse(name) && recordType != PTR:
		return fmt.Errorf("%s stands for an address, and can have a PTR record only", name)
	case recordType == PTR && (!valid || !addresses.IsSingleIP()):
		return fmt.Errorf("a PTR record belongs to an address, not to %s; give one such as 192.0.2.1", name)
	case zone == "":
		return z.Serves(name)
	case recordType == CNAME && name == zone:
		return fmt.Errorf("%s is a zone, whose own name cannot be a CNAME; give it A or AAAA records", name)
	case Within(name, apexLabels+zone):
		return fmt.Errorf("CoreDNS keeps the addresses of %s itself at %s; choose another name", zone, apexLabels+zone)
	case Within(name, serverLabels+zone) && (recordType != A && recordType != AAAA || plain != name):
		return fmt.Errorf("CoreDNS takes all at %s for the addresses of the zone's name servers; choose another name", serverLabels+zone)
	}
	return nil
}
