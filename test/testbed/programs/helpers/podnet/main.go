// Podnet is the test bed's pod network: it gives its node a CNI configuration and routes to the other nodes' pods.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"
)

const (
	credentials = "/var/run/secrets/kubernetes.io/serviceaccount/"
	cniFile     = "/etc/cni/net.d/10-podnet.conflist"
	cniTemplate = `{"cniVersion": "0.3.1", "name": "podnet", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "dataDir": "/run/podnet",
    "ranges": [%s], "routes": [%s]}},
  {"type": "portmap", "capabilities": {"portMappings": true}}]}
`
)

type node struct {
	Metadata struct{ Name string }
	Spec     struct{ PodCIDRs []string }
	Status   struct {
		Addresses []struct{ Type, Address string }
	}
}

func main() {
	ctx := context.Background()
	for podSubnet := range strings.SplitSeq(os.Getenv("POD_SUBNET"), ",") {
		if err := masquerade(ctx, podSubnet); err != nil {
			log.Fatal(err)
		}
	}
	for {
		log.Print(watchNodes(ctx))
		time.Sleep(500 * time.Millisecond)
	}
}

// masquerade lets pods reach the engine's network, and keeps their addresses among themselves.
func masquerade(ctx context.Context, podSubnet string) error {
	tables := "iptables"
	if isIPv6(podSubnet) {
		tables = "ip6tables"
	}
	rule := []string{"POSTROUTING", "-t", "nat", "-s", podSubnet, "!", "-d", podSubnet, "-j", "MASQUERADE"}
	if run(ctx, tables, append([]string{"-C"}, rule...)...) == nil {
		return nil
	}
	return run(ctx, tables, append([]string{"-A"}, rule...)...)
}

// watchNodes dials the control plane by name, because its Service works only once kube-proxy does.
func watchNodes(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	ca, err := os.ReadFile(credentials + "ca.crt")
	if err != nil {
		return err
	}
	token, err := os.ReadFile(credentials + "token")
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	client := http.Client{Transport: &http.Transport{
		TLSClientConfig:   &tls.Config{RootCAs: roots},
		DialContext:       (&net.Dialer{Timeout: 2 * time.Second}).DialContext,
		DisableKeepAlives: true,
	}}
	url := "https://" + os.Getenv("CONTROL_PLANE_ENDPOINT") + "/api/v1/nodes?watch=true"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+string(token))
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("watching nodes: %s", response.Status)
	}

	for events := json.NewDecoder(response.Body); ; {
		var event struct{ Object node }
		if err := events.Decode(&event); err != nil {
			return err
		}
		if err := connect(ctx, event.Object); err != nil {
			log.Print(err)
		}
	}
}

func isIPv6(address string) bool { return strings.Contains(address, ":") }

func connect(ctx context.Context, n node) error {
	if len(n.Spec.PodCIDRs) > 0 && n.Metadata.Name == os.Getenv("NODE_NAME") {
		return configure(n.Spec.PodCIDRs)
	}
	for _, pods := range n.Spec.PodCIDRs {
		for _, address := range n.Status.Addresses {
			if address.Type != "InternalIP" || isIPv6(address.Address) != isIPv6(pods) {
				continue
			}
			if err := run(ctx, "ip", "route", "replace", pods, "via", address.Address); err != nil {
				return err
			}
		}
	}
	return nil
}

func configure(podRanges []string) error {
	var ranges, routes []string
	for _, pods := range podRanges {
		everything := "0.0.0.0/0"
		if isIPv6(pods) {
			everything = "::/0"
		}
		ranges, routes = append(ranges, fmt.Sprintf(`[{"subnet": %q}]`, pods)), append(routes, fmt.Sprintf(`{"dst": %q}`, everything))
	}
	if err := os.WriteFile(cniFile+".new", fmt.Appendf(nil, cniTemplate, strings.Join(ranges, ", "), strings.Join(routes, ", ")), 0o600); err != nil {
		return err
	}
	return os.Rename(cniFile+".new", cniFile)
}

func run(ctx context.Context, program string, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if output, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %v: %w: %s", program, args, err, output)
	}
	return nil
}
