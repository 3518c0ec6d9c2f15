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
	"time"
)

const (
	credentials = "/var/run/secrets/kubernetes.io/serviceaccount/"
	cniFile     = "/etc/cni/net.d/10-podnet.conflist"
	cniTemplate = `{"cniVersion": "0.3.1", "name": "podnet", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "dataDir": "/run/podnet",
    "ranges": [[{"subnet": %q}]], "routes": [{"dst": "0.0.0.0/0"}]}},
  {"type": "portmap", "capabilities": {"portMappings": true}}]}
`
)

type node struct {
	Metadata struct{ Name string }
	Spec     struct{ PodCIDR string }
	Status   struct {
		Addresses []struct{ Type, Address string }
	}
}

func main() {
	ctx := context.Background()
	if err := masquerade(ctx, os.Getenv("POD_SUBNET")); err != nil {
		log.Fatal(err)
	}
	for {
		log.Print(watchNodes(ctx))
		time.Sleep(500 * time.Millisecond)
	}
}

// masquerade lets pods reach the engine's network, and keeps their addresses among themselves.
func masquerade(ctx context.Context, podSubnet string) error {
	rule := []string{"POSTROUTING", "-t", "nat", "-s", podSubnet, "!", "-d", podSubnet, "-j", "MASQUERADE"}
	if run(ctx, "iptables", append([]string{"-C"}, rule...)...) == nil {
		return nil
	}
	return run(ctx, "iptables", append([]string{"-A"}, rule...)...)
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

func connect(ctx context.Context, n node) error {
	if n.Spec.PodCIDR == "" {
		return nil
	}
	if n.Metadata.Name == os.Getenv("NODE_NAME") {
		if err := os.WriteFile(cniFile+".new", fmt.Appendf(nil, cniTemplate, n.Spec.PodCIDR), 0o600); err != nil {
			return err
		}
		return os.Rename(cniFile+".new", cniFile)
	}
	for _, address := range n.Status.Addresses {
		if address.Type == "InternalIP" {
			return run(ctx, "ip", "route", "replace", n.Spec.PodCIDR, "via", address.Address)
		}
	}
	return nil
}

func run(ctx context.Context, program string, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if output, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %v: %w: %s", program, args, err, output)
	}
	return nil
}
