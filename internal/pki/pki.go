// Package pki makes the keys and certificates that devstack keeps for a stack.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"
)

const (
	validYears = 10
	// An engine in a virtual machine may have a clock that is behind the host's.
	backdate = 24 * time.Hour
)

// Pair is a certificate and its private key, in PEM.
type Pair struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
}

// NewAuthority makes a self-signed certificate authority.
func NewAuthority(name string) (Pair, error) {
	return issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}, nil)
}

// Server has an authority issue a serving certificate for host names and addresses.
func (p Pair) Server(hosts ...string) (Pair, error) {
	template := leaf(pkix.Name{CommonName: hosts[0]}, x509.ExtKeyUsageServerAuth)
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return issue(template, &p)
}

// Client has an authority issue a certificate that Kubernetes-style servers read as a user and its groups.
func (p Pair) Client(user string, groups ...string) (Pair, error) {
	return issue(leaf(pkix.Name{CommonName: user, Organization: groups}, x509.ExtKeyUsageClientAuth), &p)
}

// Serves reports whether the certificate is good for a host name.
func (p Pair) Serves(host string) bool {
	parsed, err := tls.X509KeyPair([]byte(p.Cert), []byte(p.Key))
	return err == nil && parsed.Leaf.VerifyHostname(host) == nil
}

// NewKey makes a private key without a certificate, in PEM.
func NewKey() (string, error) {
	_, encoded, err := newKey()
	return encoded, err
}

func leaf(subject pkix.Name, usage x509.ExtKeyUsage) *x509.Certificate {
	return &x509.Certificate{Subject: subject, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{usage}}
}

func newKey() (*ecdsa.PrivateKey, string, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, "", err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return key, encode("EC PRIVATE KEY", der), err
}

// issue signs template with ca or, without one, with its own new key.
func issue(template *x509.Certificate, ca *Pair) (Pair, error) {
	key, encodedKey, err := newKey()
	if err != nil {
		return Pair{}, err
	}
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if ca != nil {
		if signer, err = tls.X509KeyPair([]byte(ca.Cert), []byte(ca.Key)); err != nil {
			return Pair{}, fmt.Errorf("reading the certificate authority: %w", err)
		}
	}
	template.NotBefore = time.Now().Add(-backdate)
	template.NotAfter = time.Now().AddDate(validYears, 0, 0)
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return Pair{}, err
	}
	return Pair{Cert: encode("CERTIFICATE", der), Key: encodedKey}, nil
}

func encode(blockType string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der}))
}

// NewTokenKey makes the RSA key with which a stock cluster signs its tokens, and its public part, in PEM.
func NewTokenKey() (private, public string, err error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", "", err
	}
	der, err := x509.MarshalPKIXPublicKey(key.Public())
	return encode("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)), encode("PUBLIC KEY", der), err
}
