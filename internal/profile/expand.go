package profile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	dollarForm   = regexp.MustCompile(`\$\$|\$\{[^}]*\}?`)
	variableForm = regexp.MustCompile(`^\$\{([A-Za-z_][A-Za-z0-9_]*)(:-[^}]*)?\}$`)
)

// expand replaces ${VAR}, ${VAR:-default} and $$. Any other dollar sign, such as Kubernetes' $(VAR), stays.
func expand(text string, lookupEnv func(string) (string, bool)) (string, error) {
	var errs []error
	expanded := dollarForm.ReplaceAllStringFunc(text, func(form string) string {
		if form == "$$" {
			return "$"
		}
		parts := variableForm.FindStringSubmatch(form)
		if parts == nil {
			errs = append(errs, fmt.Errorf("%q is neither ${VAR} nor ${VAR:-default}; write $$ for a dollar sign", form))
			return form
		}
		value, isSet := lookupEnv(parts[1])
		fallback, hasFallback := strings.CutPrefix(parts[2], ":-")
		if value == "" && hasFallback {
			return fallback
		}
		if !isSet {
			errs = append(errs, fmt.Errorf("variable %s is not set; set it, or write ${%[1]s:-default}", parts[1]))
		}
		return value
	})
	return expanded, errors.Join(errs...)
}
