// Package kubeconfig writes kubeconfigs, and adds a stack's entries to the user's own or takes them out again.
package kubeconfig

import (
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"devstack/internal/pki"
)

// New returns a self-contained kubeconfig whose one cluster, user and context all have the name.
func New(name, server, authority string, user pki.Pair) ([]byte, error) {
	return clientcmd.Write(api.Config{
		Clusters:       map[string]*api.Cluster{name: {Server: server, CertificateAuthorityData: []byte(authority)}},
		AuthInfos:      map[string]*api.AuthInfo{name: {ClientCertificateData: []byte(user.Cert), ClientKeyData: []byte(user.Key)}},
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}
