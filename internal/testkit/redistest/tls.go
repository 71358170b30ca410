package redistest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"time"
)

// TLSServer is a Server that speaks only TLS.
type TLSServer struct {
	*Server
	// CAFile holds the authority, made for this test, that signed CertFile.
	CAFile string
	// CertFile and KeyFile identify both the server, as 127.0.0.1, and a client.
	CertFile, KeyFile string
}

// StartTLS starts a TLSServer. It demands a client certificate only if args
// include "--tls-auth-clients", "yes".
func StartTLS(t TB, args ...string) *TLSServer {
	t.Helper()
	s := &TLSServer{Server: newServer(t)}
	authority := issue(t, nil, &x509.Certificate{
		Subject:               pkix.Name{CommonName: "redistest authority"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	})
	identity := issue(t, authority, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "redistest"},
		IPAddresses: []net.IP{net.ParseIP(loopback)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	key, err := x509.MarshalPKCS8PrivateKey(identity.PrivateKey)
	must(t, "encode a key", err)
	s.CAFile = s.writePEM("ca.pem", "CERTIFICATE", authority.Leaf.Raw)
	s.CertFile = s.writePEM("cert.pem", "CERTIFICATE", identity.Leaf.Raw)
	s.KeyFile = s.writePEM("key.pem", "PRIVATE KEY", key)

	s.tls = &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{*identity}}
	s.tls.RootCAs.AddCert(authority.Leaf)
	s.start(append([]string{
		"--port", "0", "--tls-port", s.port, "--tls-auth-clients", "no",
		"--tls-ca-cert-file", s.CAFile, "--tls-cert-file", s.CertFile, "--tls-key-file", s.KeyFile,
	}, args...)...)
	return s
}

// URL returns the server's address, with its authority and a client
// certificate, in the form that --redis takes.
func (s *TLSServer) URL() string {
	files := url.Values{"tls_ca": {s.CAFile}, "tls_cert": {s.CertFile}, "tls_key": {s.KeyFile}}
	return "rediss://" + s.Addr + "?" + files.Encode()
}

// issue makes a key and its certificate, signed by issuer or, if that is nil,
// by itself.
func issue(t TB, issuer *tls.Certificate, template *x509.Certificate) *tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, "make a key", err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	must(t, "make a certificate", err)
	leaf, err := x509.ParseCertificate(der)
	must(t, "read a certificate", err)
	return &tls.Certificate{Certificate: [][]byte{der}, Leaf: leaf, PrivateKey: key}
}

func (s *TLSServer) writePEM(name, kind string, der []byte) string {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	must(s.t, "write "+name, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}
