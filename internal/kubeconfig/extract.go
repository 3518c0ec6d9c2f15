package kubeconfig

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"devstack/internal/problem"
)

// Contexts names those in the user's kubeconfig, wherever kubectl would find that.
func Contexts() []string {
	config, err := clientcmd.NewDefaultClientConfigLoadingRules().Load()
	if err != nil {
		return nil
	}
	return slices.Sorted(maps.Keys(config.Contexts))
}

// Extract returns a kubeconfig that has one of the user's contexts and no other, with its certificates in it.
func Extract(name string) ([]byte, error) {
	config, err := clientcmd.NewDefaultClientConfigLoadingRules().Load()
	if err != nil {
		return nil, err
	}
	if config.Contexts[name] == nil {
		return nil, fmt.Errorf("your kubeconfig has no context %q; %s", name, problem.Suggest(name, Contexts()))
	}
	config.CurrentContext = name
	if err := api.MinifyConfig(config); err != nil {
		return nil, err
	}
	for _, user := range config.AuthInfos {
		// Refreshing a copy of its token could spend the one in the user's own file.
		if user.AuthProvider != nil {
			return nil, fmt.Errorf("context %s logs in by the auth-provider %s, which devstack does not use; give it an exec plugin such as kubelogin", name, user.AuthProvider.Name)
		}
	}
	if err := api.FlattenConfig(config); err != nil {
		return nil, err
	}
	return clientcmd.Write(*config)
}
