package registry

import (
	"regexp"
	"strings"

	"github.com/distribution/reference"
)

// Fault is why a pull failed.
type Fault string

// The faults. Only a passing one is worth another try.
const (
	RateLimited Fault = "rate limited"
	Denied      Fault = "denied"
	NotFound    Fault = "not found"
	Unreachable Fault = "the registry cannot be reached"
	Passing     Fault = "the registry keeps failing"
	Unknown     Fault = "the pull failed"
)

var (
	// What a user has chosen, and so may have any word in it, and what the engine's own machine refuses.
	misleading = regexp.MustCompile(`https?://\S+|\S*[:@]\d+\S*|sha256:\w+|manifest \S+ in \S+|permission denied`)
	// An engine's words for each, the more telling first.
	symptoms = []struct {
		fault Fault
		words *regexp.Regexp
	}{
		{RateLimited, regexp.MustCompile(`toomanyrequests|too many requests|rate limit|\b429\b`)},
		{Unreachable, regexp.MustCompile(`no such host|network is unreachable|no route to host|lookup .*connection refused|x509|response to https client`)},
		{Denied, regexp.MustCompile(`denied|getting credentials|unauthorized|authentication required|no basic auth|forbidden|\b40[13]\b`)},
		{NotFound, regexp.MustCompile(`not found|(manifest|name)[ _]unknown|no match(ing)? |no image found|\b404\b`)},
		{Passing, regexp.MustCompile(`\b50[0234]\b|\beof\b|connection re(set|fused)|timeout|timed out|temporar|deadline exceeded|server misbehaving|stream error|broken pipe`)},
	}
)

// Classify reads what an engine has said of a failed pull.
func Classify(image, said string) Fault {
	if name, err := reference.ParseDockerRef(image); err == nil {
		for _, form := range []string{name.String(), name.Name(), reference.FamiliarString(name), reference.FamiliarName(name)} {
			said = strings.ReplaceAll(said, " "+form, " ")
		}
	}
	said = misleading.ReplaceAllString(strings.ToLower(said), "")
	for _, s := range symptoms {
		if s.words.MatchString(said) {
			return s.fault
		}
	}
	return Unknown
}

// Fix says what to do about a fault in pulling an image with an engine's command.
func (f Fault) Fix(program, image string) string {
	const elsewhere = "set DEVSTACK_MIRROR, or bring the images along with `devstack image save` and `image import`"
	host, _, _ := strings.Cut(image, "/")
	login := "`" + program + " login " + host + "`"
	switch f {
	case RateLimited:
		return "Raise the limit with " + login + ", or " + elsewhere
	case Denied:
		return "Log in with " + login + ". Some registries also say this of a name that does not exist, so check that, and build it if it is your own"
	case NotFound:
		return "Check its name and tag, and build it if it is your own"
	case Unreachable, Passing:
		return "Build it if it is your own. Else see to the engine's network and proxy, or " + elsewhere
	default:
		return "Check its name, and build it or see that `" + program + " pull " + image + "` works here"
	}
}
