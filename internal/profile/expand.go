package profile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	dollarForm   = regexp.MustCompile(`\$\$\(?|\$\{[^}]*\}?`)
	variableForm = regexp.MustCompile(`^\$\{([A-Za-z_][A-Za-z0-9_]*)(:-[^}]*)?\}$`)
)

// expand replaces ${VAR}, ${VAR:-default} and $$. Any other dollar sign, such as Kubernetes' $(VAR), stays.
// What it puts in goes through quote, so that a later reader of the text takes none of it for syntax.
func expand(text string, lookupEnv func(string) (string, bool), quote func(string) string) (string, error) {
	var faults []string
	expanded := dollarForm.ReplaceAllStringFunc(text, func(form string) string {
		switch form {
		case "$$":
			return "$"
		case "$$(":
			return quote("$(")
		}
		parts := variableForm.FindStringSubmatch(form)
		if parts == nil || strings.Contains(parts[2], "${") {
			faults = append(faults, fmt.Sprintf("%.40q is neither ${VAR} nor ${VAR:-default}; write $$ for a dollar sign", form))
			return form
		}
		value, isSet := lookupEnv(parts[1])
		fallback, hasFallback := strings.CutPrefix(parts[2], ":-")
		if value == "" && hasFallback {
			return fallback
		}
		if !isSet {
			faults = append(faults, fmt.Sprintf("variable %s is not set; set it, or write ${%[1]s:-default}", parts[1]))
		}
		return quote(value)
	})
	if len(faults) > 0 {
		return "", errors.New(strings.Join(faults, "; and "))
	}
	return expanded, nil
}

func asItIs(text string) string { return text }
