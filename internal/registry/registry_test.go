package registry

import (
	"strings"
	"testing"
)

const digest = "sha256:a1ed56cfb0e7b93589bdf97c8cd566405a265939e3620fc4f5de89adff580ae5"

func TestWhereAMirrorHasAnImage(t *testing.T) {
	for _, c := range [][3]string{
		{"", "debian", "docker.io/library/debian:latest"},
		{"m.example", "debian", "m.example/library/debian:latest"},
		{"https://m.example:8443/all/", "ghcr.io/kcp-dev/kcp:v1", "m.example:8443/all/kcp-dev/kcp:v1"},
		{"m.example/{registry}", "kindest/node:v1@" + digest, "m.example/docker.io/kindest/node@" + digest},
		{"m.example/{registry}", "r.example:5000/a:v1", "m.example/r.example-5000/a:v1"},
		{"m.example/all", "m.example/own/a:v1", "m.example/own/a:v1"},
		{"m.example", "localhost:5000/a:v1", "localhost:5000/a:v1"},
	} {
		if m, err := ParseMirror(c[0]); err != nil || m.Source(c[1]) != c[2] {
			t.Errorf("%q: got %s, %v", c, m.Source(c[1]), err)
		}
	}
	for _, text := range []string{"mirror", "ftp://m.example", "m.example/Upper", "{registry}.m.example", "user:secret@m.example", "m.example/a b"} {
		if _, err := ParseMirror(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestEachFaultIsKnownByAnEnginesWords(t *testing.T) {
	// The name has the words of other faults in it.
	const image = "r.example:429/forbidden/timeout:503"
	for said, want := range map[string]Fault{
		"toomanyrequests: You have reached your pull rate limit":                                                 RateLimited,
		"unexpected status from HEAD request to https://r.example/v2/a/manifests/1: 429 Too Many Requests":       RateLimited,
		"pull access denied for r.example:429/forbidden/timeout, repository does not exist":                      Denied,
		`Head "https://r.example/v2/a/manifests/1": no basic auth credentials`:                                   Denied,
		"manifest for " + image + " not found: manifest unknown":                                                 NotFound,
		`failed to resolve reference "` + image + `": ` + image + ": not found":                                  NotFound,
		"initializing source docker://" + image + ": reading manifest 503 in r.example:429/x: manifest unknown":  NotFound,
		"no matching manifest for linux/arm64 in the manifest list entries":                                      NotFound,
		`Head "https://ghcr.io/v2/a/manifests/1": denied`:                                                        Denied,
		`error getting credentials - err: exec: "docker-credential-desktop": executable file not found`:          Denied,
		"reading manifest 1.429.0 in r.example/a: manifest unknown":                                              NotFound,
		"open /var/lib/docker/tmp/x: permission denied":                                                          Unknown,
		"received unexpected HTTP status: 502 Bad Gateway":                                                       Passing,
		`Get "https://r.example/v2/": net/http: TLS handshake timeout`:                                           Passing,
		`Get "https://r.example/v2/": dial tcp: lookup r.example on 127.0.0.1:53: read: connection refused`:      Unreachable,
		`Get "https://r.example/v2/": tls: failed to verify certificate: x509: certificate signed by an unknown`: Unreachable,
		"write /var/lib/docker/tmp/x: no space left on device":                                                   Unknown,
	} {
		if got := Classify(image, said); got != want {
			t.Errorf("%s: got %q, want %q", said, got, want)
		}
	}
}
