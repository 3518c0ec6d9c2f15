// Package secret keeps the values of a profile's variables out of what devstack prints.
package secret

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A shorter value is a count or a switch, and hiding it would garble every message.
const shortest = 4

// Mask replaces each value that it has been told of with ${NAME}. The zero Mask is ready, for any goroutine.
type Mask struct {
	mu       sync.Mutex
	names    map[string]string
	replacer *strings.Replacer
}

// Add takes variables by name.
func (m *Mask) Add(variables map[string]string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.names == nil {
		m.names = map[string]string{}
	}
	for name, value := range variables {
		if len(value) < shortest {
			continue
		}
		// The forms in which messages, URLs and Secrets carry it.
		quoted := strconv.Quote(value)
		inJSON, _ := json.Marshal(value) // a string always can be
		forms := []string{
			quoted[1 : len(quoted)-1], string(inJSON[1 : len(inJSON)-1]),
			url.QueryEscape(value), url.PathEscape(value), base64.StdEncoding.EncodeToString([]byte(value)),
		}
		for _, form := range append(forms, strings.Split(value, "\n")...) {
			if form = strings.TrimSpace(form); len(form) >= shortest {
				m.names[form] = name
			}
		}
	}
	var pairs []string
	for _, form := range slices.SortedFunc(maps.Keys(m.names), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, form, "${"+m.names[form]+"}")
	}
	m.replacer = strings.NewReplacer(pairs...)
}

// Hide returns text without the values.
func (m *Mask) Hide(text string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.replacer == nil {
		return text
	}
	return m.replacer.Replace(text)
}

// Also one whose end was cut off, and one in base64, as in a kubeconfig.
var keyForm = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?-----END [A-Z ]*PRIVATE KEY-----|[^-]*)|LS0tLS1CRUdJTi[A-Za-z0-9+/=]{100,}`)

var loginForm = regexp.MustCompile(`(://[^/\s:@]*:)[^/\s@]+@`)

// HideKeys returns text without private keys and the passwords in URLs, whoever's they are.
func HideKeys(text string) string {
	return loginForm.ReplaceAllString(keyForm.ReplaceAllString(text, "(a key, hidden)"), "$1(hidden)@")
}

var secretName = regexp.MustCompile(`(?i)pass|pwd|secret|token|credential|auth|key$`)

// Suspect reports whether a setting's name says that its value is a secret.
func Suspect(name string) bool { return secretName.MatchString(name) }

// Writer hides the values in each write, which must therefore hold whole lines.
func (m *Mask) Writer(out io.Writer) io.Writer { return writer{m, out} }

type writer struct {
	mask *Mask
	out  io.Writer
}

func (w writer) Write(text []byte) (int, error) {
	if _, err := io.WriteString(w.out, w.mask.Hide(string(text))); err != nil {
		return 0, err
	}
	return len(text), nil
}
