package gate_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/front/cli"
	"github.com/redoubt/redoubt/internal/testkit/nginxtest"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

// TestMain lets the test binary be the redoubt command.
func TestMain(m *testing.M) {
	testproc.RunIfCommand(cli.Main)
	m.Run()
}

// startGate runs a redoubt serve that reads X-User-Id, and whose default list bans
// bannedIP and bannedUser.
func startGate(t *testing.T, trustedProxies ...string) (addr string, process *testproc.Process) {
	t.Helper()
	env := []string{
		testproc.AsCommand, "GORACE=atexit_sleep_ms=0", "REDOUBT_REDIS=" + redistest.Start(t).URL(), "REDOUBT_DATA=" + t.TempDir(),
		"REDOUBT_TRUSTED_PROXY=" + strings.Join(trustedProxies, ","),
	}
	redoubt := func(args ...string) *exec.Cmd {
		cmd := exec.Command(os.Args[0], args...)
		cmd.Env = env
		return cmd
	}
	for kind, value := range map[string]string{"ip": bannedIP, "user": bannedUser} {
		if out, err := redoubt("block", "add", kind, value).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	addr = net.JoinHostPort(testproc.Loopback, testproc.ReservePort(t))
	process = nginxtest.Serve(t, redoubt("serve", "--listen", addr, "--gate-user-header", "X-User-Id"), addr)
	// The port is bound before the lists are loaded, and nginx would not wait.
	wantStatus(t, send(t, bannedIP, addr, message("GET /gate/default", "X-Forwarded-For: "+bannedIP)), http.StatusForbidden)
	return addr, process
}

// startApplication runs a server that replies with the user header and the body
// that reached it.
func startApplication(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "application:%s%s", r.Header.Get("X-User-Id"), body)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func post(body string, headers ...string) string {
	return message("POST /orders", append(headers, fmt.Sprint("Content-Length: ", len(body)))...) + body
}

func wantApplication(t *testing.T, got reply, body string) {
	t.Helper()
	if got.status != http.StatusOK || got.body != "application:"+body {
		t.Errorf("got %d %.80q, want the application's echo of %.80q", got.status, got.body, body)
	}
}

func wantStatus(t *testing.T, got reply, status int) {
	t.Helper()
	if got.status != status {
		t.Errorf("got %d %.80q, want %d", got.status, got.body, status)
	}
}

func TestNginxTellsVisitorsApart(t *testing.T) {
	upload, padding := strings.Repeat("x", 500_000), "X-Padding: "+strings.Repeat("x", 7000)
	requests := []struct{ name, message, body string }{
		{"plain", message("GET /"), ""},
		{"form", post("a=1"), "a=1"},
		{"upload", post(upload, "Expect: 100-continue"), upload},
		{"chunked", message("POST /", "Transfer-Encoding: chunked") + "3\r\na=1\r\n0\r\n\r\n", "a=1"},
		{"posing as the innocent", message("GET /", "X-Forwarded-For: "+innocentIP, "X-User-Id: user-1"), ""},
		{"posing as the banned", message("GET /", "X-Forwarded-For: "+bannedIP, "X-User-Id: "+bannedUser), ""},
		{"junk hops", message("GET /", "X-Forwarded-For: unknown", "X-Forwarded-For: 192.0.2.1,"), ""},
		{"no hops", message("GET /", "X-Forwarded-For:", "X-Real-IP: "+innocentIP, "Forwarded: for=unknown"), ""},
		{"long path", message("GET /" + strings.Repeat("x", 7000)), ""},
		{"hop-by-hop", message("GET /", "Connection: X-Forwarded-For"), ""},
		{"unclean path", message("GET //a/../gate/other?b=%zz"), ""},
		{"unknown expectation", message("GET /", "Connection: close", "Expect: tea"), ""},
		{"large headers", message("GET /", padding, padding, padding), ""},
	}
	for name, trusted := range map[string][]string{"default trust": nil, "one proxy": {"127.0.0.1/32"}} {
		t.Run(name, func(t *testing.T) {
			gateAddr, _ := startGate(t, trusted...)
			nginx := nginxtest.Start(t, nginxtest.Config{Gate: gateAddr, Application: startApplication(t), FailOpen: true})
			for _, request := range requests {
				t.Run(request.name, func(t *testing.T) {
					wantStatus(t, send(t, bannedIP, nginx, request.message), http.StatusForbidden)
					wantApplication(t, send(t, innocentIP, nginx, request.message), request.body)
				})
			}
			// The forged header would have counted, had nginx passed it on.
			wantStatus(t, send(t, testproc.Loopback, gateAddr, message("GET /gate/default", "X-Forwarded-For: "+innocentIP, "X-User-Id: "+bannedUser)), http.StatusForbidden)
			// A visitor at the gateway's own address is named like any other.
			wantApplication(t, send(t, testproc.Loopback, nginx, message("GET /", "X-Forwarded-For: unknown")), "")
			wantStatus(t, send(t, bannedIP, nginx, message("GET /", "X-Padding: "+strings.Repeat("x", 20_000))), http.StatusBadRequest)
			// net/http would refuse these itself, so they must never reach the gate.
			wantStatus(t, send(t, bannedIP, nginx, message("GET /", "X-Note: \x01")), http.StatusForbidden)
			wantStatus(t, send(t, bannedIP, nginx, "GET / HTTP/1.1\r\nHost: odd\"host\r\n\r\n"), http.StatusForbidden)
		})
	}
}

func TestNginxStaysShutWhenItIsSetUpWrongly(t *testing.T) {
	for name, c := range map[string]struct{ list, trusted string }{
		"a misspelt list":               {"no-such-list", "127.0.0.1"},
		"a gateway that is not trusted": {"default", "10.0.0.1"},
	} {
		t.Run(name, func(t *testing.T) {
			gateAddr, _ := startGate(t, c.trusted)
			nginx := nginxtest.Start(t, nginxtest.Config{Gate: gateAddr, Application: startApplication(t), List: c.list, FailOpen: true})
			wantStatus(t, send(t, bannedIP, nginx, message("GET /")), http.StatusInternalServerError)
		})
	}
}

func TestNginxWhenTheGateIsKilled(t *testing.T) {
	gateAddr, process := startGate(t)
	application := startApplication(t)
	open := nginxtest.Start(t, nginxtest.Config{Gate: gateAddr, Application: application, FailOpen: true})
	closed := nginxtest.Start(t, nginxtest.Config{Gate: gateAddr, Application: application})
	for _, nginx := range []string{open, closed} {
		wantStatus(t, send(t, bannedIP, nginx, post("a=1")), http.StatusForbidden)
		wantApplication(t, send(t, innocentIP, nginx, post("a=1")), "a=1")
	}

	process.Kill()
	for _, visitor := range []string{bannedIP, innocentIP} {
		wantApplication(t, send(t, visitor, open, post("a=1")), "a=1")
		wantStatus(t, send(t, visitor, closed, post("a=1")), http.StatusInternalServerError)
	}
}
