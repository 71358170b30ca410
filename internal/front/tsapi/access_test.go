package tsapi_test

import (
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/front/tsapi"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

const (
	adminToken  = "[admin]\nscopes = ['admin']\nsecret = 'the-secret-of-the-admin'\n"
	otherTokens = `
[writer]
scopes = ["write"]
on = ["series/ts"]
secret = "the-secret-of-the-writer"
[reader]
scopes = ["read"]
secret = "the-secret-of-the-reader"
[outsider]
scopes = ["admin"]
on = ["series/other"]
secret = "the-secret-of-the-outsider"
`
)

func followTokens(t *testing.T) (tokens func() auth.Tokens, rewrite func(string)) {
	path := filepath.Join(t.TempDir(), "tokens.toml")
	rewrite = func(text string) { check(t, os.WriteFile(path, []byte(text), 0o600)) }
	rewrite(adminToken + otherTokens)
	tokens, err := auth.Follow(path, slog.New(slog.DiscardHandler))
	check(t, err)
	return tokens, rewrite
}

func TestATokenHasItsScopeAndReachUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	tokens, rewrite := followTokens(t)
	addr, _ := listen(t, tsapi.Config{DB: openDB(t, redistest.Start(t).Client(), 0), Tokens: tokens})
	c := dial(t, addr)
	c.pipeline(`
		PING => -NOAUTH …
		MULTI => -NOAUTH …
		HELLO 3 => -NOAUTH HELLO must be called …
		AUTH wrong => -WRONGPASS …
		TS.ADD k 1 1 => -NOAUTH …
		AUTH the-secret-of-the-writer => +OK
		ECHO ` + strings.Repeat("a", 9000) + ` => "aaa…
		TS.ADD k 1 1 => :1
		TS.GET k => -NOPERM token writer lacks the scope read; …
		INFO keyspace => ""
		FLUSHALL => -NOPERM token writer lacks the scope admin; …
		HELLO 2 AUTH anyone the-secret-of-the-reader => ["server" …
		TS.GET k => [:1 +1]
		DEL k => -NOPERM …
		AUTH anyone the-secret-of-the-outsider => +OK
		KEYS * => -NOPERM this token reaches only series/other; …
		INFO keyspace clients => ""
		RESET => +RESET
		DBSIZE => -NOAUTH …
		AUTH the-secret-of-the-writer => +OK`)
	rewrite(adminToken + "[broken")
	c.talk(`
		TS.ADD k 2 2 => -TRYAGAIN …
		PING => +PONG`)
	rewrite(adminToken + otherTokens)
	c.talk(`
		MULTI => +OK
		DEL k => +QUEUED`)
	rewrite(adminToken)
	c.talk(`
		EXEC => -NOAUTH …
		AUTH the-secret-of-the-admin => +OK
		TS.RANGE k - + => [[:1 +1]]
		FLUSHALL => +OK`)
}

func TestStrangersTakeLittleAndCannotKeepOthersOut(t *testing.T) {
	t.Parallel()
	tokens, _ := followTokens(t)
	memory := budget.New(32<<20, 1)
	addr, _ := listen(t, tsapi.Config{DB: noDB, Tokens: tokens, Budget: memory})
	for _, start := range []string{"*1000\r\n", "*2\r\n$4\r\nAUTH\r\n$5000\r\n"} {
		c := dial(t, addr)
		c.send(start)
		c.expect(start, "-NOAUTH …")
		c.expect(start, "closed")
	}
	oldest := dial(t, addr)
	for range 512 {
		dial(t, addr)
	}
	oldest.expect("nothing", "closed")
	if memory.Held() != 0 {
		t.Errorf("strangers hold %d bytes", memory.Held())
	}
	dial(t, addr).talk("AUTH the-secret-of-the-admin => +OK")
}

func TestABrowsersPostRunsNothing(t *testing.T) {
	t.Parallel()
	addr, _ := listen(t, tsapi.Config{DB: openDB(t, redistest.Start(t).Client(), 0)})
	c := dial(t, addr)
	c.send("POST / HTTP/1.1\r\nHost: " + addr + "\r\nContent-Type: text/plain\r\nContent-Length: 14\r\n\r\nTS.ADD k 1 1\r\n")
	c.expect("POST", "-ERR Protocol error: …not HTTP")
	c.expect("POST", "closed")
	dial(t, addr).talk("EXISTS k => :0")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	issued := redistest.StartTLS(t) // For its certificate.
	certificate, err := tls.LoadX509KeyPair(issued.CertFile, issued.KeyFile)
	check(t, err)
	authority, err := os.ReadFile(issued.CAFile)
	check(t, err)
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(authority)
	addr, _ := listen(t, tsapi.Config{DB: noDB, Certificate: func() tls.Certificate { return certificate }})

	conn, err := tls.Dial("tcp", addr, trust)
	check(t, err)
	// The first reply follows a read that times out, which TLS must outlive.
	newClient(t, conn).talk(`
		DBSIZE => -TRYAGAIN …
		PING => +PONG`)
	plain := dial(t, addr)
	plain.send("PING\r\n")
	plain.expect("PING", "closed")
}
