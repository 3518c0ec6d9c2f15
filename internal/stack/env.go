package stack

import "devstack/internal/component"

// The variables that a stack gives.
const (
	NameVariable             = "DEVSTACK_NAME"
	KubeconfigVariable       = "KUBECONFIG"
	EtcdEndpointVariable     = "ETCD_ENDPOINT"
	EtcdctlEndpointsVariable = "ETCDCTL_ENDPOINTS"
	EtcdClusterIPVariable    = "ETCD_CLUSTER_IP"
	DNSServerVariable        = "DNS_SERVER"
	KCPKubeconfigVariable    = "KCP_KUBECONFIG"
)

// Env is a stack's variables. They stay valid until down.
type Env map[string]string

// Env returns the stack's variables from its files alone.
func (s Stack) Env() (Env, error) {
	rec, err := s.createdRecord()
	if err != nil {
		return nil, err
	}
	return s.env(rec), nil
}

func (s Stack) env(rec *record) Env {
	p, ports := rec.Given.Profile, rec.Cluster.Ports
	env := Env{NameVariable: s.name, KubeconfigVariable: s.dir.Path(kubeconfigFile), DNSServerVariable: ports.DNS.Address()}
	if p.Etcd.Enabled {
		endpoint := component.Etcd{Port: ports.Etcd}.Endpoint()
		env[EtcdEndpointVariable], env[EtcdctlEndpointsVariable] = endpoint, endpoint
		env[EtcdClusterIPVariable] = p.Etcd.ClusterIP.String()
	}
	if p.KCP.Enabled {
		env[KCPKubeconfigVariable] = s.dir.Path(kcpKubeconfigFile)
	}
	return env
}

// OptionalVariables are those that only some stacks give.
func OptionalVariables() []string {
	return []string{EtcdEndpointVariable, EtcdctlEndpointsVariable, EtcdClusterIPVariable, KCPKubeconfigVariable}
}
