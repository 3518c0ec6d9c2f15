package component

import (
	"fmt"
	"strings"

	"devstack/internal/skydns"
)

const (
	corefileBegin = "# devstack: begin (devstack up rewrites what is between these lines)\n"
	corefileEnd   = "# devstack: end\n"
)

// zoneBlocks gives each zone a server block of its own, outside the reach of the cache in the main one: a cached "no
// such name" would hide a new record for 30 s. nsid lets the check see which pod answered.
func zoneBlocks(zones []string, etcdEndpoint string) string {
	var blocks strings.Builder
	for _, zone := range zones {
		fmt.Fprintf(&blocks, "%s:53 {\n    errors\n    nsid\n    etcd {\n        path %s\n        endpoint %s\n    }\n}\n", zone, skydns.Root, etcdEndpoint)
	}
	return blocks.String()
}

// aliasBlock serves one name, and forwards those below it.
func aliasBlock(name, address string) string {
	return fmt.Sprintf("%s:53 {\n    errors\n    hosts {\n        %s %[1]s\n        ttl 5\n        fallthrough\n    }\n    forward . /etc/resolv.conf\n}\n", name, address)
}

// withBlocks returns the Corefile with exactly these server blocks in devstack's marked part. The rest stays as it is.
func withBlocks(corefile, blocks string) (string, error) {
	if corefile != "" && !strings.HasSuffix(corefile, "\n") {
		corefile += "\n"
	}
	before, rest, begun := strings.Cut(corefile, corefileBegin)
	_, after, ended := strings.Cut(rest, corefileEnd)
	if begun != ended || strings.Contains(before, corefileEnd) {
		return "", fmt.Errorf("the Corefile has only one of devstack's two marks, %q and %q; remove the mark and devstack's zones "+
			"with kubectl -n kube-system edit configmap coredns", strings.TrimSpace(corefileBegin), strings.TrimSpace(corefileEnd))
	}
	if blocks == "" {
		return before + after, nil
	}
	return before + corefileBegin + blocks + corefileEnd + after, nil
}
