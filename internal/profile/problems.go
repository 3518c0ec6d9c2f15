package profile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Problems is everything found wrong with a profile, one line each.
type Problems []string

func (p Problems) Error() string {
	if len(p) == 1 {
		return p[0]
	}
	return fmt.Sprintf("the profile has %d problems:\n  %s", len(p), strings.Join(p, "\n  "))
}

func (p *Problems) add(at position, format string, args ...any) {
	problem := fmt.Sprintf(format, args...)
	if at.source != "" {
		problem = at.String() + ": " + problem
	}
	if !slices.Contains(*p, problem) {
		*p = append(*p, problem)
	}
}

// position is a place in a file or, without a line, a whole file or a --set.
type position struct {
	source       string
	line, column int
}

func (p position) String() string {
	if p.line == 0 {
		return p.source
	}
	return fmt.Sprintf("%s:%d:%d", p.source, p.line, p.column)
}

// suggest names the choice that word is a likely misspelling of, or else all of them.
func suggest(word string, choices []string) string {
	best, bestDistance := "", 3
	for _, choice := range choices {
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(choice)); d < bestDistance {
			best, bestDistance = choice, d
		}
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "the choices are " + strings.Join(choices, ", ")
}
