package skydns

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// The plugin cuts a text into strings of this many bytes, counted before it reads their escapes.
	stringSize = 255
	// Leaves room in a DNS message, which has at most 65,535 bytes.
	maxTextSize = 32000
)

var (
	quotedString  = regexp.MustCompile(`(?s)"((?:[^"\\]|\\.)*)"`)
	quotedStrings = regexp.MustCompile(`^(?:` + quotedString.String() + `\s*)+$`)
	escapeForm    = regexp.MustCompile(`(?s)\\(\d{3}|.)`)
)

// parseText reads a TXT value: strings in quotes as in a zone file, which are joined, or else the text as it stands.
func parseText(value string) (string, error) {
	text := value
	if quotedStrings.MatchString(value) {
		text = ""
		for _, match := range quotedString.FindAllStringSubmatch(value, -1) {
			text += unescape(match[1])
		}
	}
	stored := escapeText(text, false)
	if text == "" {
		return "", errors.New("CoreDNS does not serve an empty TXT value from etcd; give it some text")
	}
	if len(stored) > maxTextSize {
		return "", fmt.Errorf("a TXT value has %d bytes; use at most %d", len(stored), maxTextSize)
	}
	for _, span := range escapeForm.FindAllStringIndex(stored, -1) {
		if span[0]/stringSize != (span[1]-1)/stringSize {
			return "", fmt.Errorf("CoreDNS would garble the backslash or odd byte near byte %d of this TXT value, where it cuts it; move that by a character or two", span[0])
		}
	}
	return text, nil
}

func unescape(text string) string {
	return escapeForm.ReplaceAllStringFunc(text, func(escape string) string {
		if number, err := strconv.ParseUint(escape[1:], 10, 8); err == nil && len(escape) == len(`\255`) {
			return string([]byte{byte(number)})
		}
		return escape[1:]
	})
}

// escapeText hides from the plugin what it would read as an escape, and from JSON what is not UTF-8. For people, it
// also escapes quotes and control characters.
func escapeText(text string, forPeople bool) string {
	var out strings.Builder
	for len(text) > 0 {
		character, size := utf8.DecodeRuneInString(text)
		switch {
		case character == '\\' || forPeople && character == '"':
			out.WriteString(`\` + text[:size])
		case size == 1 && (character == utf8.RuneError || forPeople && !strconv.IsPrint(character)):
			fmt.Fprintf(&out, `\%03d`, text[0])
		default:
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

func quoteText(text string) string { return `"` + escapeText(text, true) + `"` }
