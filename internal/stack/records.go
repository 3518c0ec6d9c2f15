package stack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"devstack/internal/component"
	"devstack/internal/skydns"
)

// RecordChange is what a command did to one name.
type RecordChange struct {
	Name    string
	Records []skydns.Record
	// Warnings say where CoreDNS will not answer as the user would expect.
	Warnings []string
}

func (r *Running) readRecords(ctx context.Context) (skydns.Store, error) {
	entries, err := r.etcd.List(ctx, skydns.Root+"/", true)
	return r.dns.Zones().Read(entries), err
}

func messages(problems []skydns.Problem) []string {
	var all []string
	for _, found := range problems {
		all = append(all, found.Message)
	}
	return all
}

// AddRecord adds values to a name. With a TTL of zero, the name's own or else the default applies.
func (r *Running) AddRecord(ctx context.Context, name, recordType string, values []string, ttl uint32) (RecordChange, error) {
	records, err := r.dns.Zones().Parse(name, recordType, values)
	if err != nil {
		return RecordChange{}, Refusal{err}
	}
	result := RecordChange{Name: records[0].Name, Records: records}
	if skydns.IsWildcard(result.Name) {
		return result, refuse("wildcards need rules in the Corefile, so they come from the profile alone; put {name: %q, type: %s, values: [...]} "+
			"under dns.records and run up", result.Name, records[0].Type)
	}
	before, after, err := r.etcd.EditRecords(ctx, r.dns.Zones(), func(store skydns.Store) (skydns.Change, error) {
		change, err := store.Add(records, ttl)
		if err != nil {
			return change, Refusal{err}
		}
		return change, nil
	})
	if err != nil {
		return result, err
	}
	result.Warnings = messages(after.NewProblems(before))
	if err := r.dns.Serves(ctx, records...); err != nil {
		result.Warnings = append(result.Warnings, fmt.Sprintf("the record is stored, but %v; %s and %s may say why", err, r.command("dns ls"), r.command("status")))
	}
	return result, nil
}

// RemoveRecords removes a name's records, whoever wrote them: all, those of a type, or only some values of it.
func (r *Running) RemoveRecords(ctx context.Context, name, recordType string, values []string) (result RecordChange, err error) {
	zones := r.dns.Zones()
	result.Name = zones.Qualify(name)
	if recordType != "" {
		recordType, err = skydns.ParseType(recordType)
	}
	var only []skydns.Data
	if err == nil {
		only, err = zones.ParseValues(recordType, values)
	}
	if err != nil {
		return result, Refusal{err}
	}
	if slices.Contains(r.dns.Config.Wildcards(), result.Name) {
		return result, refuse("wildcards come from the profile alone; take %s out of dns.records and run up", result.Name)
	}
	if !r.etcd.Config.Enabled {
		return result, Refusal{zones.Serves(result.Name)}
	}
	before, after, err := r.etcd.EditRecords(ctx, zones, func(store skydns.Store) (change skydns.Change, err error) {
		// A zone that has left the profile may have left records behind.
		if change, result.Records = store.Remove(result.Name, recordType, only); len(result.Records) == 0 && zones.Serves(result.Name) != nil {
			return change, Refusal{zones.Serves(result.Name)}
		}
		return change, nil
	})
	if err != nil {
		return result, err
	}
	result.Warnings = messages(after.NewProblems(before))
	if keys := after.AnsweringFromBelow(result.Name, recordType); len(keys) > 0 && len(values) == 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("%s still answers, with %d keys below it that have no group, such as %q; they count as names of their own",
			result.Name, len(keys), keys[0]))
	}
	return result, nil
}

// Records lists what etcd holds at and below a name, or everywhere if that is empty, with what is wrong there.
func (r *Running) Records(ctx context.Context, domain string) ([]skydns.Stored, []skydns.Problem, error) {
	if _, err := r.part(component.EtcdName); err != nil {
		return nil, nil, err
	}
	store, err := r.readRecords(ctx)
	records, problems := store.Records(), store.Problems()
	if domain != "" {
		domain = r.dns.Zones().Qualify(domain)
		records = slices.DeleteFunc(records, func(r skydns.Stored) bool { return !skydns.Within(r.Name, domain) })
		problems = slices.DeleteFunc(problems, func(p skydns.Problem) bool { return !skydns.Within(p.Name, domain) })
	}
	return records, problems, err
}

// Lookup asks the cluster's CoreDNS, and returns the name in full with its values. No value is an error.
func (r *Running) Lookup(ctx context.Context, typed, recordType string) (string, []string, error) {
	name := r.dns.Zones().Qualify(typed)
	answer, err := r.ask(ctx, name, recordType)
	// A name with a dot that is not short for one in the zone may be one outside.
	if asTyped := strings.ToLower(typed); err == nil && answer.Status == component.NoSuchName && strings.Contains(typed, ".") && strings.HasPrefix(name, asTyped+".") {
		if outside, err := r.ask(ctx, asTyped, recordType); err == nil && len(outside.Values) > 0 {
			return asTyped, outside.Values, nil
		}
	}
	switch {
	case err != nil:
		return "", nil, err
	case answer.Status != component.NoError && answer.Status != component.NoSuchName:
		return "", nil, fmt.Errorf("CoreDNS answered %s for %s; %s or %s may say why", answer.Status, name, r.command("dns ls"), r.command("logs dns"))
	case len(answer.Values) == 0:
		return "", nil, fmt.Errorf("%s has no %s record (%s)", name, strings.ToUpper(recordType), answer.Status)
	}
	return name, answer.Values, nil
}

func (r *Running) ask(ctx context.Context, name, recordType string) (component.Answer, error) {
	question, err := component.NewQuestion(name, recordType)
	if err != nil {
		return component.Answer{}, Refusal{err}
	}
	return r.dns.Lookup(ctx, question)
}
