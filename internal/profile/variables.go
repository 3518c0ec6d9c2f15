package profile

import (
	"maps"
	"slices"
)

// The variables that a stack gives, beside those under expose.
const (
	NameVariable             = "DEVSTACK_NAME"
	KubeconfigVariable       = "KUBECONFIG"
	EtcdEndpointVariable     = "ETCD_ENDPOINT"
	EtcdctlEndpointsVariable = "ETCDCTL_ENDPOINTS"
	EtcdClusterIPVariable    = "ETCD_CLUSTER_IP"
	DNSServerVariable        = "DNS_SERVER"
	DNSHostVariable          = "DNS_HOST"
	DNSPortVariable          = "DNS_PORT"
	KCPKubeconfigVariable    = "KCP_KUBECONFIG"
	KCPURLVariable           = "KCP_URL"
	RegistryVariable         = "REGISTRY"
)

// Variables lists those that a stack with this profile gives.
func (p Profile) Variables() []string {
	names := []string{NameVariable, KubeconfigVariable, DNSServerVariable, DNSHostVariable, DNSPortVariable}
	if p.Etcd.Enabled {
		names = append(names, EtcdEndpointVariable, EtcdctlEndpointsVariable, EtcdClusterIPVariable)
	}
	if p.KCP.Enabled {
		names = append(names, KCPKubeconfigVariable, KCPURLVariable)
	}
	names = append(names, sortedKeys(p.addOnVariables())...)
	for _, name := range sortedKeys(p.Workloads) {
		names = append(names, sortedKeys(p.Workloads[name].Expose)...)
	}
	return names
}

// addOnVariables has the add-on that gives each. A workload may expose one of these names only while that add-on is off.
func (p Profile) addOnVariables() map[string]string {
	all, on := map[string]string{RegistryVariable: RegistryName}, p.addOns()
	maps.DeleteFunc(all, func(_, addOn string) bool { return !on[addOn] })
	return all
}

// exposable reports whether a profile may take a variable's name for a Service. It may take those that profiles
// had in use before stacks gave them.
func exposable(name string) bool {
	return name == DNSHostVariable || name == DNSPortVariable || name == KCPURLVariable || !slices.Contains(BuiltInVariables(), name)
}

// BuiltInVariables lists those that any stack may give, and that no user sets. Many Makefiles take a REGISTRY of their own.
func BuiltInVariables() []string {
	return Profile{Etcd: Etcd{Enabled: true}, KCP: KCP{Enabled: true}}.Variables()
}
