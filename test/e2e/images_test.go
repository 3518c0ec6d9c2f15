//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func pulled(t *testing.T, image string) string {
	t.Helper()
	if exec.CommandContext(t.Context(), "docker", "image", "inspect", image).Run() != nil {
		docker(t, "pull", image)
	}
	return image
}

// toolsName is that of an image with a shell, sleep and getent.
func toolsName() string { return cmp.Or(os.Getenv("DEVSTACK_TEST_TOOLS_IMAGE"), "debian:12-slim") }

func toolsImage(t *testing.T) string {
	t.Helper()
	return pulled(t, toolsName())
}

type defaultImages struct{ NodeImage, KCPImage string }

func (s *stack) images(t *testing.T) defaultImages {
	t.Helper()
	builtIn := decode[defaultImages](t, s.ok(t, "version", "-o", "json"))
	return defaultImages{cmp.Or(os.Getenv("DEVSTACK_NODE_IMAGE"), builtIn.NodeImage), cmp.Or(os.Getenv("DEVSTACK_KCP_IMAGE"), builtIn.KCPImage)}
}

// loadTools puts the tools image into a node without devstack's help.
func loadTools(t *testing.T, node string) string {
	t.Helper()
	image := toolsImage(t)
	script := `docker exec "$1" crictl inspecti "$2" || docker save "$2" | docker exec -i "$1" ctr -n k8s.io images import -`
	if output, err := exec.CommandContext(t.Context(), "sh", "-c", script, "sh", node, image).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return image
}

// scriptImage builds, under the tag, an image that runs a shell script whatever its arguments.
func scriptImage(t *testing.T, tag, script string) {
	t.Helper()
	container := docker(t, "create", toolsImage(t), "true")
	id := docker(t, "commit", "--change", fmt.Sprintf(`ENTRYPOINT ["sh", "-c", %q]`, script), container, tag)
	docker(t, "rm", container)
	t.Cleanup(func() { docker(t, "rmi", "--force", id) })
}

// startRegistry returns the address of an empty registry on loopback, which engines use without TLS.
func startRegistry(t *testing.T) string {
	t.Helper()
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return strings.TrimPrefix(server.URL, "http://")
}

func saved(t *testing.T, image string) v1.Image {
	t.Helper()
	archive := filepath.Join(t.TempDir(), "image.tar")
	docker(t, "save", "--output", archive, pulled(t, image))
	content, err := tarball.ImageFromPath(archive, nil)
	check(t, err)
	return content
}

// publish copies an image into the registry behind the engine's back, and returns its name there, with a digest.
func publish(t *testing.T, image, registryAddress string) string {
	t.Helper()
	content := saved(t, image)
	tag, err := name.NewTag(registryAddress + "/team/copy:v1")
	check(t, err)
	check(t, remote.Write(tag, content, remote.WithContext(t.Context())))
	digest, err := content.Digest()
	check(t, err)
	return tag.String() + "@" + digest.String()
}
