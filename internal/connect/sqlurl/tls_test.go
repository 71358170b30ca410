package sqlurl_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

// selfSigned returns a file with a key and its certificate for 127.0.0.1.
func selfSigned(t *testing.T) string {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "server.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(file, both, 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestMySQLOverTLS(t *testing.T) {
	t.Parallel()
	ca := selfSigned(t)
	address := sqltest.Start(t, sqlx.MySQL, "--ssl-cert="+ca, "--ssl-key="+ca).New(t).URL + "?"
	otherName := strings.Replace(address, "127.0.0.1", "localhost", 1)

	const encrypted = "SELECT variable_value <> '' FROM information_schema.session_status WHERE variable_name = 'SSL_CIPHER'"
	wantAnswer(t, address+"ssl-mode=DISABLED", encrypted, "0")
	wantAnswer(t, address+"ssl-mode=REQUIRED", encrypted, "1")
	wantAnswer(t, address+"ssl-ca="+ca, encrypted, "1")
	wantAnswer(t, otherName+"ssl-mode=VERIFY_CA&ssl-ca="+ca, encrypted, "1")
	for _, untrusted := range []string{address + "tls=true", address + "ssl-mode=VERIFY_CA", otherName + "ssl-ca=" + ca} {
		if _, err := ask(untrusted, encrypted); err == nil || !strings.Contains(err.Error(), "certificate") {
			t.Errorf("%s: %v", untrusted, err)
		}
	}
}
