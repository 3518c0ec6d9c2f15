package cli

import (
	"errors"
	"fmt"
	"regexp"

	"devstack/internal/problem"
	"devstack/internal/ui"
)

// A problem that begins with its file, line and column.
var placed = regexp.MustCompile(`(?s)^(.+?):(\d+):(\d+): (.*)`)

// group folds what work prints in a CI log. Its failure is worth an annotation there, which a missing key is not.
func (a *app) group(title string, work func() error) error {
	a.annotated = true
	if !a.quiet {
		defer a.actions.Group(title)()
	}
	return work()
}

func (a *app) printError(err error) {
	fmt.Fprintf(a.mask.Writer(a.stderr), "Error: %v\n", err)
	if !a.annotated {
		return
	}
	problems, listed := errors.AsType[problem.List](err)
	if !listed {
		problems = problem.List{err.Error()}
	}
	for _, text := range problems {
		annotation := ui.Annotation{Title: a.command, Message: a.mask.Hide(text)}
		if parts := placed.FindStringSubmatch(annotation.Message); listed && parts != nil {
			annotation.File, annotation.Line, annotation.Column, annotation.Message = parts[1], parts[2], parts[3], parts[4]
		}
		a.actions.Annotate(annotation)
	}
}

// summarise only warns, since the job's outcome does not hang on its summary.
func (a *app) summarise(heading string, failure error, table [][]string) {
	summary := ui.Summary{Heading: heading, Table: table}
	if failure != nil {
		summary.Detail = a.mask.Hide(failure.Error())
	}
	if err := a.actions.Summarise(summary); err != nil {
		a.report.Warnf("the job's summary cannot be written: %v", err)
	}
}

// reportPhases follows an up.
func (a *app) reportPhases(name string, failure error) {
	rows := [][]string{{"Phase", "From", "Took"}}
	for _, phase := range a.report.Phases() {
		rows = append(rows, []string{a.mask.Hide(phase.Name), fmt.Sprintf("%.1f s", phase.Start), fmt.Sprintf("%.1f s", phase.Seconds)})
	}
	if len(rows) == 1 {
		rows = nil
	}
	for _, row := range rows {
		a.report.Debugf("%8s %8s  %s", row[1], row[2], row[0])
	}
	outcome := "was ready"
	if failure != nil {
		outcome = "failed"
	}
	a.summarise(fmt.Sprintf("Stack %s %s after %.1f s", name, outcome, a.report.Seconds()), failure, rows)
}
