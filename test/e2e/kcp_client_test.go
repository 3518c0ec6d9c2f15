//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

const (
	workspacesPath = "/apis/tenancy.kcp.io/v1alpha1/workspaces"
	configMapsPath = "/api/v1/namespaces/default/configmaps"
	widgetsPath    = "/apis/example.com/v1/namespaces/default/widgets"
)

// kcpClient is one user in one workspace, by a kubeconfig that devstack printed.
type kcpClient struct {
	kubeconfig string
	rest       rest.Interface
}

func (s *stack) kcpAs(t *testing.T, user, workspace string) kcpClient {
	t.Helper()
	kubeconfig := s.ok(t, "kubeconfig", "--kcp", "--user="+user, "--workspace="+workspace)
	return kcpClient{kubeconfig, kubernetes.NewForConfigOrDie(restConfig(t, kubeconfig)).Discovery().RESTClient()}
}

type kcpObject map[string]any

func (o kcpObject) text(t *testing.T, fields ...string) string {
	t.Helper()
	value, _, err := unstructured.NestedString(o, fields...)
	check(t, err)
	return value
}

func (c kcpClient) try(t *testing.T, verb, path, body string) (kcpObject, error) {
	t.Helper()
	request := c.rest.Verb(verb).AbsPath(path)
	if body != "" {
		asJSON, err := yaml.YAMLToJSON([]byte(body))
		check(t, err)
		request.SetHeader("Content-Type", "application/json").Body(asJSON)
	}
	result := request.Do(t.Context())
	if err := result.Error(); err != nil {
		return nil, err
	}
	answer, _ := result.Raw()
	return decode[kcpObject](t, string(answer)), nil
}

func (c kcpClient) must(t *testing.T, verb, path, body string) kcpObject {
	t.Helper()
	object, err := c.try(t, verb, path, body)
	if err != nil {
		t.Fatalf("%s %s: %v", verb, path, err)
	}
	return object
}

func (c kcpClient) wantForbidden(t *testing.T, verb, path, body string) {
	t.Helper()
	if _, err := c.try(t, verb, path, body); !apierrors.IsForbidden(err) {
		t.Errorf("%s %s should be forbidden, and gave %v", verb, path, err)
	}
}

func (c kcpClient) wantGone(t *testing.T, path string) {
	t.Helper()
	if _, err := c.try(t, "GET", path, ""); !apierrors.IsNotFound(err) {
		t.Errorf("%s should be gone, and gave %v", path, err)
	}
}

// makeWorkspace returns it once it is Ready.
func (c kcpClient) makeWorkspace(t *testing.T, name, workspaceType string) (live kcpObject) {
	t.Helper()
	i := strings.LastIndex(workspaceType, ":")
	c.must(t, "POST", workspacesPath, fmt.Sprintf("{apiVersion: tenancy.kcp.io/v1alpha1, kind: Workspace, metadata: {name: %s}, spec: {type: {path: %q, name: %s}}}",
		name, cmp.Or(workspaceType[:max(i, 0)], "root"), workspaceType[i+1:]))
	eventually(t, "workspace "+name, func() error {
		if live = c.must(t, "GET", workspacesPath+"/"+name, ""); live.text(t, "status", "phase") != "Ready" {
			return fmt.Errorf("%v", live["status"])
		}
		return nil
	})
	return live
}

func configMap(name string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}"
}
