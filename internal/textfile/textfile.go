// Package textfile reads YAML text in the forms in which people save it.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"devstack/internal/problem"
)

// Where YAML needs a space: in the indentation, and after a key or a list's hyphen.
var noBreakSpace = regexp.MustCompile(`(?m)^ *(-|\w+:)?\x{a0}`)

// Read returns a file's bytes, and refuses one that has more than limitMiB without reading it all.
func Read(path string, limitMiB int) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, missingError{path}
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limitMiB)<<20+1))
	if err == nil && len(data) > limitMiB<<20 {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", problem.In(path), limitMiB)
	}
	return data, err
}

type missingError struct{ path string }

func (e missingError) Error() string { return "there is no file " + problem.In(e.path).Source }
func (missingError) Unwrap() error   { return fs.ErrNotExist }

// Decode turns UTF-8, or UTF-16 with a byte order mark, into UTF-8 with plain line ends.
func Decode(source problem.Position, data []byte, problems *problem.List) (text string, ok bool) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil || !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		problems.Add(source, "this is not UTF-8 or UTF-16 text; save it as UTF-8")
		return "", false
	}
	// Joining files with cat leaves their marks at the start of a line.
	return strings.NewReplacer("\r\n\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n", "\r", "\n").Replace(text), true
}

// NoBreakSpace reports one that stands where YAML needs an ordinary space.
func NoBreakSpace(source problem.Position, text string, problems *problem.List) (found bool) {
	match := noBreakSpace.FindStringIndex(text)
	if match != nil {
		lines := strings.Split(text[:match[1]], "\n")
		problems.Add(source.At(len(lines), utf8.RuneCountInString(lines[len(lines)-1])),
			"this is a no-break space, as in text copied from a web page; type an ordinary one")
	}
	return match != nil
}

// Bool reads true and false, and the words that YAML 1.1 has for them.
func Bool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

// Unquoted gives a value without quotes its type, where no field says what that is. A number stays text unless it would
// be printed as it was written, so that the version 1.30 does not become 1.3.
func Unquoted(text string) any {
	if value, ok := Bool(text); ok {
		return value
	}
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil && strconv.FormatInt(whole, 10) == text {
		return whole
	}
	if number, err := strconv.ParseFloat(text, 64); err == nil && strings.Contains(text, ".") && strconv.FormatFloat(number, 'f', -1, 64) == text {
		return number
	}
	return text
}
