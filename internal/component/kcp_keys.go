package component

import "devstack/internal/pki"

// KCPKeys outlive kcp's pod, which is what keeps its kubeconfig working after a reset.
type KCPKeys struct {
	Authority         pki.Pair `json:"authority"`
	Server            pki.Pair `json:"server"`
	Admin             pki.Pair `json:"admin"`
	ServiceAccountKey string   `json:"serviceAccountKey"`
}

// NewKCPKeys makes the keys of one stack's kcp.
func NewKCPKeys() (keys KCPKeys, err error) {
	if keys.Authority, err = pki.NewAuthority("devstack kcp"); err != nil {
		return keys, err
	}
	service := KCPName + "." + Namespace
	if keys.Server, err = keys.Authority.Server(kcpHost, service+".svc", service, KCPName, "localhost", "127.0.0.1"); err != nil {
		return keys, err
	}
	// Not system:masters, whose workspaces get no owner and can stay Initializing.
	if keys.Admin, err = keys.Authority.Client("devstack-admin", "system:kcp:admin"); err != nil {
		return keys, err
	}
	keys.ServiceAccountKey, err = pki.NewKey()
	return keys, err
}
