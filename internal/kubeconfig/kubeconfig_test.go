package kubeconfig

import (
	"bytes"
	"testing"

	"devstack/internal/pki"
)

func TestAKubeconfigFromANodeKeepsOnlyItsCertificates(t *testing.T) {
	const start = `
apiVersion: v1
kind: Config
current-context: kind-a
contexts: [{name: kind-a, context: {cluster: kind-a, user: kind-a}}]
clusters:
  - name: kind-a
    cluster: {server: "https://127.0.0.1:1", certificate-authority-data: Y2E=, certificate-authority: /ca, proxy-url: "http://127.0.0.1:2"}
users:
  - name: kind-a
    user:
      tokenFile: /token
      exec: {apiVersion: client.authentication.k8s.io/v1, command: id, interactiveMode: Never}
`
	got, err := OnlyCertificates([]byte(start + "      client-certificate-data: Y2VydA==\n      client-key-data: a2V5\n"))
	want, _ := New("kind-a", "https://127.0.0.1:1", "ca", pki.Pair{Cert: "cert", Key: "key"})
	if err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %v:\n%s", err, got)
	}
	for _, useless := range []string{start, ""} {
		if got, err := OnlyCertificates([]byte(useless)); err == nil {
			t.Errorf("accepted as:\n%s", got)
		}
	}
}
