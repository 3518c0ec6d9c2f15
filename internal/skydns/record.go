// Package skydns lays DNS records out as the etcd keys that CoreDNS's etcd plugin reads, reads such keys back, and
// knows where the plugin would answer wrongly. docs/dns.md gives the layout and its reasons.
package skydns

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// The record types.
const (
	A     = "A"
	AAAA  = "AAAA"
	CNAME = "CNAME"
	MX    = "MX"
	PTR   = "PTR"
	SRV   = "SRV"
	TXT   = "TXT"
)

// DefaultTTL is short, so that clients which cache notice a reset soon.
const DefaultTTL = 5

// Record is one value of one name.
type Record struct {
	Name, Type string
	Data
	TTL uint32
}

// Data is a record's value.
type Data struct {
	// Host is an address, or a name without the last dot.
	Host string
	// Text is a TXT record's bytes.
	Text                   string
	Priority, Weight, Port uint16
}

// Value writes the record's data as a zone file does.
func (r Record) Value() string {
	switch r.Type {
	case A, AAAA:
		return r.Host
	case TXT:
		return quoteText(r.Text)
	case MX:
		return fmt.Sprintf("%d %s.", r.Priority, r.Host)
	case SRV:
		return fmt.Sprintf("%d %d %d %s.", r.Priority, r.Weight, r.Port, r.Host)
	}
	return r.Host + "."
}

func (r Record) String() string { return r.Name + " " + r.Type + " " + r.Value() }

// ParseType takes a type's name in any case.
func ParseType(typed string) (string, error) {
	types := []string{A, AAAA, CNAME, MX, PTR, SRV, TXT}
	if !slices.Contains(types, strings.ToUpper(typed)) {
		return "", fmt.Errorf("%q is not a type that CoreDNS serves from etcd; use one of %s", typed, strings.Join(types, ", "))
	}
	return strings.ToUpper(typed), nil
}

// CheckTTL says whether CoreDNS would serve a TTL as it is.
func CheckTTL(seconds int) error {
	if seconds < 1 || seconds > math.MaxInt32 {
		return fmt.Errorf("a TTL is 1 to %d seconds, not %d (CoreDNS would serve 0 as %d)", math.MaxInt32, seconds, pluginTTL)
	}
	return nil
}

// Parse reads records as people type them, without a TTL.
func (z Zones) Parse(name, recordType string, values []string) ([]Record, error) {
	recordType, err := ParseType(recordType)
	if err != nil {
		return nil, err
	}
	name = z.Qualify(name)
	if err := z.checkOwner(name, recordType); err != nil {
		return nil, err
	}
	if len(values) == 0 {
		return nil, fmt.Errorf("%s %s needs a value", name, recordType)
	}
	all, err := z.ParseValues(recordType, values)
	var records []Record
	for _, data := range all {
		if recordType == CNAME && Within(data.Host, name) {
			return nil, fmt.Errorf("%s cannot be a CNAME for %s: CoreDNS does not follow one to the name itself or below it", name, data.Host)
		}
		records = append(records, Record{Name: name, Type: recordType, Data: data})
	}
	return records, err
}

// ParseValues reads values as in a zone file. One that is given twice counts once.
func (z Zones) ParseValues(recordType string, values []string) ([]Data, error) {
	var all []Data
	seen := map[Data]bool{}
	for _, value := range regroup(recordType, values) {
		data, err := z.ParseValue(recordType, value)
		if err != nil {
			return nil, err
		}
		if !seen[data] {
			all, seen[data] = append(all, data), true
		}
	}
	return all, nil
}

// numbersIn counts the fields before the target in a type's values.
func numbersIn(recordType string) int { return map[string]int{MX: 1, SRV: 3}[recordType] }

// regroup joins the fields of MX and SRV values that were given without quotes.
func regroup(recordType string, words []string) []string {
	size := numbersIn(recordType) + 1
	if len(words)%size != 0 || slices.ContainsFunc(words, func(word string) bool { return len(strings.Fields(word)) != 1 }) {
		return words
	}
	var values []string
	for fields := range slices.Chunk(words, size) {
		values = append(values, strings.Join(fields, " "))
	}
	return values
}

// ParseValue reads one value, as in a zone file.
func (z Zones) ParseValue(recordType, value string) (Data, error) {
	switch recordType {
	case TXT:
		text, err := parseText(value)
		return Data{Text: text}, err
	case A, AAAA:
		return parseAddress(recordType, strings.TrimSpace(value))
	}
	form := map[string]string{MX: `PREFERENCE HOST, such as "10 mail"`, SRV: `PRIORITY WEIGHT PORT TARGET, such as "10 5 8080 web"`}[recordType]
	fields, count := strings.Fields(value), numbersIn(recordType)
	if len(fields) != count+1 && count == 0 {
		return Data{}, fmt.Errorf("a %s value is one name, not %q", recordType, value)
	}
	var numbers [3]uint16
	for i := range count {
		var number uint64
		var err error
		if i < len(fields) {
			number, err = strconv.ParseUint(fields[i], 10, 16)
		}
		if numbers[i] = uint16(number); err != nil || len(fields) != count+1 {
			return Data{}, fmt.Errorf("an %s value is %s, with numbers from 0 to 65535; %q is not", recordType, form, value)
		}
	}
	target, err := z.parseTarget(recordType, fields[count])
	return Data{Host: target, Priority: numbers[0], Weight: numbers[1], Port: numbers[2]}, err
}

// parseAddress is strict because the plugin serves whatever is not an address as a CNAME.
func parseAddress(recordType, value string) (Data, error) {
	address, err := netip.ParseAddr(value)
	switch {
	case recordType == A && !address.Is4():
		return Data{}, fmt.Errorf("%q is not an IPv4 address such as 192.0.2.1", value)
	case recordType == AAAA && (err != nil || address.Is4() || address.Zone() != ""):
		return Data{}, fmt.Errorf("%q is not an IPv6 address such as 2001:db8::1", value)
	case address.Is4In6():
		return Data{}, fmt.Errorf("CoreDNS would serve %s as an A record; add %s as one", value, address.Unmap())
	}
	return Data{Host: address.String()}, nil
}

func (z Zones) parseTarget(recordType, typed string) (string, error) {
	if typed == "." {
		return "", fmt.Errorf("CoreDNS cannot serve the target \".\" from etcd; leave the %s record out", recordType)
	}
	if _, err := netip.ParseAddr(typed); err == nil || looksLikeIPv4(typed) {
		return "", fmt.Errorf("the target of a %s record is a name, and %s looks like an address; give the address a name with an A or AAAA record", recordType, typed)
	}
	target := z.Qualify(typed)
	if recordType == CNAME && slices.Contains(strings.Split(target, "."), "any") && z.Of(target) != "" {
		return "", fmt.Errorf("%s would lead to other names' records: CoreDNS reads the label \"any\" as a wildcard", target)
	}
	return target, checkSpelling(target)
}

func looksLikeIPv4(text string) bool {
	return strings.Count(text, ".") > 1 && strings.Trim(text, "0123456789.") == ""
}
