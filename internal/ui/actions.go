package ui

import (
	"errors"
	"fmt"
	"html"
	"io"
	"os"
	"strings"
)

var (
	messageEscapes  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	propertyEscapes = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// Actions speaks to a GitHub Actions runner. The zero value is for anywhere else, and says nothing.
type Actions struct {
	out     io.Writer
	summary string
}

// ForActions returns the zero value unless a runner has started this process. A runner reads stderr as well as stdout.
func ForActions(stderr io.Writer, getenv func(string) string) Actions {
	if getenv("GITHUB_ACTIONS") != "true" {
		return Actions{}
	}
	return Actions{stderr, getenv("GITHUB_STEP_SUMMARY")}
}

func (a Actions) command(name, message string) {
	if a.out != nil {
		fmt.Fprintf(a.out, "::%s::%s\n", name, messageEscapes.Replace(message))
	}
}

// Group folds the log until end is called.
func (a Actions) Group(title string) (end func()) {
	a.command("group", title)
	return func() { a.command("endgroup", "") }
}

// Annotation is an error that shows on the job's page and, with a File, on that line of a pull request.
type Annotation struct {
	Title, Message     string
	File, Line, Column string
}

// Annotate reports an error.
func (a Actions) Annotate(e Annotation) {
	properties := "title=" + propertyEscapes.Replace(e.Title)
	if e.File != "" {
		properties += fmt.Sprintf(",file=%s,line=%s,col=%s", propertyEscapes.Replace(e.File), e.Line, e.Column)
	}
	a.command("error "+properties, e.Message)
}

// Summary is one section of a job's summary.
type Summary struct {
	Heading string
	// Detail is shown as it is.
	Detail string
	// Table begins with its head.
	Table [][]string
}

// Summarise adds to the job's summary.
func (a Actions) Summarise(s Summary) error {
	if a.summary == "" {
		return nil
	}
	text := "\n### " + s.Heading + "\n\n"
	if s.Detail != "" {
		text += "<pre>" + html.EscapeString(s.Detail) + "</pre>\n\n"
	}
	cell := strings.NewReplacer("|", `\|`, "\n", "<br>")
	var table strings.Builder
	for i, row := range s.Table {
		for _, value := range row {
			table.WriteString("| " + cell.Replace(html.EscapeString(value)) + " ")
		}
		if table.WriteString("|\n"); i == 0 {
			table.WriteString(strings.Repeat("| --- ", len(row)) + "|\n")
		}
	}
	file, err := os.OpenFile(a.summary, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text + table.String())
	return errors.Join(err, file.Close())
}
