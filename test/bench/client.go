//go:build unix

package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"devstack/internal/await"
)

const (
	// Short, so that a lost packet costs the baseline little.
	tryTimeout   = 300 * time.Millisecond
	tryPause     = 20 * time.Millisecond
	serveTimeout = 2 * time.Minute
)

var errNeverServed = errors.New("the stack has not come to work")

// serves is the outside client, the same for both sides.
func (s *subject) serves(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, serveTimeout, errNeverServed)
	defer cancel()
	return await.Every(ctx, tryPause, func() error {
		ctx, cancel := context.WithTimeout(ctx, tryTimeout)
		defer cancel()
		if err := s.resolvesNewRecord(ctx); err != nil || s.kcp == "" {
			return err
		}
		return s.kcpIsReady(ctx)
	})
}

func (s *subject) resolvesNewRecord(ctx context.Context) error {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{s.etcd}, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer client.Close()
	label := strings.ToLower(rand.Text())
	if _, err := client.Put(ctx, "/skydns/test/devstack/"+label, `{"host": "192.0.2.1"}`); err != nil {
		return err
	}
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", s.dns)
	}}
	_, err = resolver.LookupIP(ctx, "ip4", label+".devstack.test.")
	return err
}

func (s *subject) kcpIsReady(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+s.kcp+"/readyz", nil)
	if err != nil {
		return err
	}
	// The baseline's kcp makes its own certificate, and nothing is sent that needs one.
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New("kcp says " + response.Status)
	}
	return nil
}
