//go:build e2e && slow

package e2e

import (
	"errors"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestExternalDNS(t *testing.T) {
	t.Parallel()
	s := newStack(t, "external")
	check(t, os.CopyFS(s.dir, os.DirFS("../../examples/external-dns")))
	s.ok(t, "up", "--set", "dns.records=[{name: '*.apps', type: A, values: [192.0.2.80]}]")
	services := s.kube(t).CoreV1().Services("default")
	shop, err := services.Get(t.Context(), "shop", metav1.GetOptions{})
	check(t, err)
	published := "A " + shop.Spec.ClusterIP + " ttl 300"
	process := s.processes(t, "app=external-dns")[0]

	for _, record := range []string{"x.shop A 192.0.2.1", "www CNAME shop", "out CNAME example.com", "@ MX 0 shop", "_http._tcp SRV 0 100 80 shop", "note TXT mine"} {
		s.ok(t, words("dns add "+record)...)
	}
	s.wantAnswers(t, map[string]string{"shop A": published, "www A": "CNAME shop, shop " + published})
	mine := s.ok(t, "dns", "ls")
	wantPhrases(t, strings.Join(strings.Fields(mine), " "), " shop.devstack.test A 300 "+shop.Spec.ClusterIP, "a-shop.devstack.test TXT 300")

	// It has then synchronised with devstack's keys in the store.
	shop.Annotations["external-dns.alpha.kubernetes.io/hostname"] = "shop.apps.devstack.test"
	_, err = services.Update(t.Context(), shop, metav1.UpdateOptions{})
	check(t, err)
	server := s.env(t)["DNS_SERVER"]
	eventually(t, "the name to move", func() error {
		if got := dig(t, server, "shop.apps A") + ", " + dig(t, server, "shop A"); got != published+", "+noRecords {
			return errors.New(got)
		}
		return nil
	})
	s.wantAnswers(t, map[string]string{
		"x.shop A": "A 192.0.2.1", "www CNAME": "CNAME shop", "note TXT": `TXT "mine"`, "_http._tcp SRV": "SRV 0 100 80 shop", "other.apps A": "A 192.0.2.80",
	})
	if log := s.ok(t, "logs", "external-dns"); s.processes(t, "app=external-dns")[0] != process || strings.Contains(log, "level=error") || strings.Contains(log, "level=warn") {
		t.Errorf("external-dns stumbled:\n%s", log)
	}

	s.ok(t, "up")
	s.ok(t, "reset")
	s.wantAnswers(t, map[string]string{"shop A": published, "www CNAME": noSuchName})
}
