// Package problem gathers what is wrong with a user's files, so that all of it is reported at once and with its place.
package problem

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const maxListed = 100

// List is everything found wrong, one entry each.
type List []string

func (l List) Error() string {
	switch {
	case len(l) == 1:
		return l[0]
	case len(l) > maxListed:
		return fmt.Sprintf("the profile has over %d problems, first these:\n  %s", maxListed, strings.Join(l[:maxListed], "\n  "))
	}
	return fmt.Sprintf("the profile has %d problems:\n  %s", len(l), strings.Join(l, "\n  "))
}

// Add notes a problem, unless it is already there.
func (l *List) Add(at Position, format string, args ...any) {
	if len(*l) > maxListed {
		return
	}
	problem := fmt.Sprintf(format, args...)
	if at.Source != "" {
		problem = at.String() + ": " + problem
	}
	if !slices.Contains(*l, problem) {
		*l = append(*l, problem)
	}
}

// Err returns nil for an empty list.
func (l List) Err() error {
	if len(l) == 0 {
		return nil
	}
	return l
}

// Position is a place in a file or, without a line, a whole file or a flag.
type Position struct {
	Source       string
	Line, Column int
}

// In returns the position of a whole file, with a short path if it is below the working folder.
func In(path string) Position {
	if dir, err := os.Getwd(); err == nil {
		if relative, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(relative) {
			path = relative
		}
	}
	return Position{Source: path}
}

// At returns a place in the same source.
func (p Position) At(line, column int) Position { return Position{p.Source, line, column} }

func (p Position) String() string {
	if p.Line == 0 {
		return p.Source
	}
	return fmt.Sprintf("%s:%d:%d", p.Source, p.Line, p.Column)
}

// Nearest returns the choice that word is a likely misspelling of, or nothing.
func Nearest(word string, choices []string) string {
	best, bestDistance := "", 3
	for _, choice := range choices {
		if len(word) >= len(choice)+bestDistance {
			continue
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(choice)); d < bestDistance {
			best, bestDistance = choice, d
		}
	}
	return best
}

// Suggest names the choice that word is a likely misspelling of, or else all of them.
func Suggest(word string, choices []string) string {
	if nearest := Nearest(word, choices); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	if len(choices) == 0 {
		return "there is none"
	}
	return "the choices are " + strings.Join(choices, ", ")
}
