// Package ui shows progress to a person at a terminal or in a log.
package ui

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	frameTime = 100 * time.Millisecond
	green     = "32"
	red       = "31"
	cyan      = "36"
	faint     = "2"
)

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// Options say how much to show, and how.
type Options struct {
	Quiet, Verbose bool
	// Width returns the terminal's width. Without it the output is plain lines.
	Width func() int
	Color bool
}

// ForOutput returns the options that suit out.
func ForOutput(out io.Writer, getenv func(string) string) Options {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || getenv("TERM") == "dumb" {
		return Options{}
	}
	width := func() int {
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
			return columns
		}
		return 80
	}
	return Options{Width: width, Color: getenv("NO_COLOR") == ""}
}

// Progress is a progress.Reporter. On a terminal, running steps are redrawn below the finished ones.
type Progress struct {
	out     io.Writer
	options Options

	mu      sync.Mutex
	running []*step
	drawn   int
	timer   *time.Timer
}

type step struct {
	title   string
	started time.Time
}

// NewProgress returns a Progress that writes to out.
func NewProgress(out io.Writer, options Options) *Progress {
	return &Progress{out: out, options: options}
}

// Start begins a step.
func (p *Progress) Start(title string) func(error) {
	if p.options.Quiet {
		return func(error) {}
	}
	s := &step{title, time.Now()}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = append(p.running, s)
	if p.live() {
		p.print("")
	} else {
		p.print("start  " + title)
	}
	return func(err error) { p.finish(s, err) }
}

func (p *Progress) finish(s *step, err error) {
	word, mark := "done   ", p.paint(green, "✓ ")
	if errors.Is(err, context.Canceled) {
		word, mark = "ended  ", p.paint(faint, "- ")
	} else if err != nil {
		word, mark = "failed ", p.paint(red, "✗ ")
	}
	if !p.live() {
		mark = word
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = slices.DeleteFunc(p.running, func(other *step) bool { return other == s })
	p.print(mark + s.title + p.paint(faint, s.elapsed()))
}

// Notef prints a line unless the user asked for quiet.
func (p *Progress) Notef(format string, args ...any) {
	if !p.options.Quiet {
		p.line(fmt.Sprintf(format, args...))
	}
}

// Warnf always prints a line.
func (p *Progress) Warnf(format string, args ...any) {
	p.line("Warning: " + fmt.Sprintf(format, args...))
}

// Debugf prints a line if the user asked for detail.
func (p *Progress) Debugf(format string, args ...any) {
	if p.options.Verbose {
		p.line(p.paint(faint, fmt.Sprintf(format, args...)))
	}
}

func (p *Progress) line(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.print(text)
}

func (p *Progress) live() bool { return p.options.Width != nil }

// print writes a lasting line, if any, and draws the running steps again. The caller holds the lock.
func (p *Progress) print(line string) {
	var frame strings.Builder
	if p.drawn > 0 {
		fmt.Fprintf(&frame, "\r\x1b[%dA\x1b[J", p.drawn)
	}
	if line != "" {
		frame.WriteString(line + "\n")
	}
	if p.live() {
		for _, s := range p.running {
			frame.WriteString(p.runningLine(s) + "\n")
		}
		p.drawn = len(p.running)
		if p.timer != nil {
			p.timer.Stop()
		}
		if p.drawn > 0 {
			p.timer = time.AfterFunc(frameTime, func() { p.line("") })
		}
	}
	fmt.Fprint(p.out, frame.String())
}

// A line that wrapped would take more rows than the next frame erases.
func (p *Progress) runningLine(s *step) string {
	elapsed, title := s.elapsed(), []rune(s.title)
	room := max(p.options.Width()-len(elapsed)-3, 0)
	mark := spinner[int(time.Since(s.started)/frameTime)%len(spinner)]
	return p.paint(cyan, string(mark)) + " " + string(title[:min(room, len(title))]) + p.paint(faint, elapsed)
}

func (s *step) elapsed() string {
	return fmt.Sprintf(" (%.1fs)", time.Since(s.started).Seconds())
}

func (p *Progress) paint(style, text string) string {
	if !p.options.Color {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}
