package stack

import (
	"strings"

	"devstack/internal/component"
	"devstack/internal/profile"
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
	env := Env{profile.NameVariable: s.name, profile.KubeconfigVariable: s.dir.Path(kubeconfigFile), profile.DNSServerVariable: ports.DNS.Address()}
	if p.Etcd.Enabled {
		endpoint := component.Etcd{Port: ports.Etcd}.Endpoint()
		env[profile.EtcdEndpointVariable], env[profile.EtcdctlEndpointsVariable] = endpoint, endpoint
		env[profile.EtcdClusterIPVariable] = p.Etcd.ClusterIP.String()
	}
	if p.KCP.Enabled {
		env[profile.KCPKubeconfigVariable] = s.dir.Path(kcpKubeconfigFile)
	}
	for variable, exposed := range rec.Exposed {
		var addresses []string
		for _, port := range exposed {
			addresses = append(addresses, port.Address())
		}
		env[variable] = strings.Join(addresses, ",")
	}
	return env
}
