//go:build e2e

package e2e

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// kind drops a patch for the wrong version of kubeadm without a word, so this asks the processes themselves.
func (s *stack) testTuningArrives(t *testing.T) {
	const script = `for id in $(pgrep -f "^[^ ]*$0 .*$1"); do tr '\0' ' ' </proc/$id/cmdline; tr '\0' ' ' </proc/$id/environ; done`
	for process, settings := range map[[2]string][]string{
		{"etcd", "/var/lib/etcd"}:       words("--unsafe-no-fsync=true --heartbeat-interval=10 --election-timeout=100 GOGC=50"),
		{"kube-apiserver", ""}:          words("GOGC=45"),
		{"kube-controller-manager", ""}: words("--leader-elect=false --kube-api-qps=500 --kube-api-burst=1000 --node-monitor-period=500ms GOGC=60"),
		{"kube-scheduler", ""}:          words("--leader-elect=false GOGC=60"),
		{"kubelet", "--config"}:         words("GOGC=50"),
		{"kube-proxy", ""}:              words("GOGC=40"),
	} {
		wantPhrases(t, docker(t, "exec", s.controlPlane(), "bash", "-c", script, process[0], process[1]), settings...)
	}
	const askProxy = `exec 3<>/dev/tcp/127.0.0.1/10249; printf 'GET /configz HTTP/1.0\r\n\r\n' >&3; cat <&3`
	wantPhrases(t, strings.ToLower(docker(t, "exec", s.controlPlane(), "bash", "-c", askProxy)), `"minsyncperiod":"10ms"`)

	block, _ := pem.Decode(restConfig(t, readFile(t, s.kubeconfigPath())).CertData)
	certificate, err := x509.ParseCertificate(block.Bytes)
	if check(t, err); certificate.PublicKeyAlgorithm != x509.ECDSA {
		t.Errorf("the admin's key is %s", certificate.PublicKeyAlgorithm)
	}
	if pods := s.pods(t, coreDNSPods); len(pods) != 1 {
		t.Errorf("CoreDNS has %d pods", len(pods))
	}
}

// What the other tests do not already lean on: they use admission, garbage collection, storage and Services.
func (s *stack) testTunedIsFaithful(t *testing.T) {
	kube := s.kube(t)
	token, err := kube.CoreV1().ServiceAccounts("default").CreateToken(t.Context(), "default", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	check(t, err)
	header, err := base64.RawURLEncoding.DecodeString(strings.Split(token.Status.Token, ".")[0])
	check(t, err)
	wantPhrases(t, string(header), `"alg":"RS256"`)

	review, err := kube.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: "system:serviceaccount:default:default", ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "list", Resource: "secrets"},
	}}, metav1.CreateOptions{})
	if check(t, err); review.Status.Allowed {
		t.Error("any service account may list Secrets")
	}
	s.wantObjects(t, true, "configmaps kube-system/kubeadm-config", "configmaps kube-system/kubelet-config", "configmaps kube-public/cluster-info")
	node, err := kube.CoreV1().Nodes().Get(t.Context(), s.controlPlane(), metav1.GetOptions{})
	check(t, err)
	_, marked := node.Labels["node-role.kubernetes.io/control-plane"]
	if _, excluded := node.Labels["node.kubernetes.io/exclude-from-external-load-balancers"]; !marked || excluded || len(node.Spec.Taints) > 0 {
		t.Errorf("the node has the labels %v and the taints %v", node.Labels, node.Spec.Taints)
	}
}
