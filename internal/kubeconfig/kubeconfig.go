// Package kubeconfig writes kubeconfigs, and adds a stack's entries to the user's own or takes them out again.
package kubeconfig

import (
	"errors"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"devstack/internal/pki"
)

// Context is a further way to the same server.
type Context struct {
	Name, Server string
	User         pki.Pair
}

// New returns a self-contained kubeconfig whose current context, with its cluster and user, has the name.
func New(name, server, authority string, user pki.Pair, others ...Context) ([]byte, error) {
	config := api.NewConfig()
	config.CurrentContext = name
	for i, c := range append([]Context{{name, server, user}}, others...) {
		entry := name
		if i > 0 {
			entry += "/" + c.Name // sorts after the current one, which scripts take as .clusters[0] and .users[0]
		}
		config.Clusters[entry] = &api.Cluster{Server: c.Server, CertificateAuthorityData: []byte(authority)}
		config.AuthInfos[entry] = &api.AuthInfo{ClientCertificateData: []byte(c.User.Cert), ClientKeyData: []byte(c.User.Key)}
		config.Contexts[c.Name] = &api.Context{Cluster: entry, AuthInfo: entry}
	}
	return clientcmd.Write(*config)
}

// OnlyCertificates is for a kubeconfig that comes from a node. It keeps the server and the inline certificates of the
// current context, and so drops whatever would make a client run a program, read a file or use a proxy.
func OnlyCertificates(content []byte) ([]byte, error) {
	config, err := clientcmd.Load(content)
	if err != nil {
		return nil, err
	}
	if current := config.Contexts[config.CurrentContext]; current != nil {
		cluster, user := config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo]
		if cluster != nil && user != nil && len(user.ClientKeyData) > 0 {
			pair := pki.Pair{Cert: string(user.ClientCertificateData), Key: string(user.ClientKeyData)}
			return New(config.CurrentContext, cluster.Server, string(cluster.CertificateAuthorityData), pair)
		}
	}
	return nil, errors.New("it has no inline client certificate")
}
