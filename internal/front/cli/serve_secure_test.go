package cli_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/front/cli"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func createToken(t *testing.T, file, name, scope string) (secret string) {
	var out bytes.Buffer
	p := process("", "token", "create", name, "--scope", scope, "--on", "series/default", "--tokens", file)
	p.Stdout = &out
	if cli.Run(t.Context(), p) != 0 {
		t.Fatal("token create failed")
	}
	return strings.TrimSpace(out.String())
}

// send makes a request with a token, and with headers given as names and values in turn.
func send(t *testing.T, client *http.Client, secret, request, body string, headers ...string) (status int, reply string) {
	t.Helper()
	method, url, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	check(t, err)
	r.Close = true
	for r.SetBasicAuth("test", secret); len(headers) > 0; headers = headers[2:] {
		r.Header.Set(headers[0], headers[1])
	}
	response, err := client.Do(r)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(text)
}

func TestServeFollowsItsTokensAndCertificate(t *testing.T) {
	t.Parallel()
	first, second := redistest.StartTLS(t), redistest.StartTLS(t) // For their certificates.
	trusting := func(issuer *redistest.TLSServer) *http.Client {
		authority, err := os.ReadFile(issuer.CAFile)
		check(t, err)
		config := &tls.Config{RootCAs: x509.NewCertPool()}
		config.RootCAs.AppendCertsFromPEM(authority)
		return &http.Client{Transport: &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true}}
	}
	tokens := filepath.Join(t.TempDir(), "tokens.toml")
	old := createToken(t, tokens, "old", "read")
	ready := serve(t, redistest.Start(t).URL(), "--tokens", tokens, "--tls-cert", first.CertFile, "--tls-key", first.KeyFile)
	want := func(issuer *redistest.TLSServer, secret string, status int) {
		t.Helper()
		if got, reply := send(t, trusting(issuer), secret, "GET "+ready.URL+"/v1/series", ""); got != status {
			t.Errorf("got %d %s, want %d", got, reply, status)
		}
	}
	want(first, old, 200)
	want(first, "wrong", 401)

	replacement := filepath.Join(t.TempDir(), "tokens.toml")
	fresh := createToken(t, replacement, "fresh", "read")
	saved, err := os.ReadFile(tokens)
	check(t, err)
	for text, status := range map[string]int{
		string(saved) + "[mistyped": 200, "": 503, "[old": 503, strings.ReplaceAll(string(saved), "\n", "\n#"): 503,
	} {
		check(t, os.WriteFile(tokens, []byte(text), 0o600))
		want(first, old, status)
	}
	check(t, os.Rename(replacement, tokens))
	want(first, old, 401)
	want(first, fresh, 200)

	check(t, os.Rename(second.CertFile, first.CertFile))
	want(first, fresh, 200) // The key does not match yet.
	check(t, os.Rename(second.KeyFile, first.KeyFile))
	want(second, fresh, 200)

	if got, reply := send(t, http.DefaultClient, "", "GET "+ready.GateURL+"/gate/default", "", "X-Forwarded-For", "192.0.2.9", "Cookie", strings.Repeat("c", 200_000)); got != 200 {
		t.Errorf("a visitor with large cookies got %d %s", got, reply)
	}
}

func TestTwoServersActAsOne(t *testing.T) {
	t.Parallel()
	url := redistest.Start(t).URL()
	a, b := serve(t, url).URL, serve(t, url).URL
	for _, step := range []struct{ request, body, want string }{
		{"GET " + b + "/api/v1/query?query=temp&time=20", "", `"result":[]`},
		{"POST " + a + "/write?precision=s", "temp value=1 10", ""},
		{"POST " + b + "/write?precision=s", "temp value=2 20", ""},
		{"GET " + a + "/api/v1/query?query=sum_over_time(temp[1m])&time=20", "", `[20,"3"]`},
		{"PUT " + a + "/v1/series/lab", `{"duplicates":"sum"}`, "lab"},
		{"POST " + b + "/write?db=lab", "temp value=1", "duplicate policy sum"},
		{"POST " + a + "/v1/series/lab/write", `{"name":"n","time":10,"value":1}`, `"stored":1`},
		{"POST " + b + "/v1/series/lab/write", `{"name":"n","time":10,"value":1}`, `"stored":1`},
		{"GET " + b + "/stores/lab/api/v1/query?query=n&time=10", "", `[10,"1"]`},
		{"POST " + a + "/v1/graph/default/follow", `{"follower":"a","followee":"b"}`, `"changed":true`},
		{"GET " + b + "/v1/graph/default/counts?user=b", "", `"followers":1`},
		{"POST " + a + "/v1/block/default/add", `{"kind":"ip","value":"192.0.2.1"}`, `"revision":1`},
	} {
		status, reply := send(t, http.DefaultClient, "", step.request, step.body, "Idempotency-Key", "the same")
		if !strings.Contains(reply, step.want) || step.want == "" && status != http.StatusNoContent {
			t.Errorf("%s gave %d %s, want %s", step.request, status, reply, step.want)
		}
	}
	redistest.Eventually(t, "the other server's gate to deny", func() bool { return ask(t, b+"/gate/default", "192.0.2.1") == 403 })
}
