package gate_test

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/redoubt/redoubt/internal/testkit/nginxtest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

// startHAProxy runs the shipped configuration, with each old text replaced by the new one after it.
func startHAProxy(t *testing.T, gate, application string, edits ...string) string {
	t.Helper()
	const folder = "../../../deploy/gateways/"
	shipped, err := os.ReadFile(folder + "haproxy.cfg")
	if err != nil {
		t.Fatal(err)
	}
	addr, path := net.JoinHostPort(testproc.Loopback, testproc.ReservePort(t)), filepath.Join(t.TempDir(), "haproxy.cfg")
	edits = append(edits, "/etc/haproxy/redoubt.lua", folder+"redoubt.lua", ":8080", addr, "127.0.0.1:7379", gate, "127.0.0.1:3000", application,
		"global\n", "global\n    maxconn 50\n")
	if err := os.WriteFile(path, []byte(strings.NewReplacer(edits...).Replace(string(shipped))), 0o600); err != nil {
		t.Fatal(err)
	}
	nginxtest.Serve(t, exec.Command("haproxy", "-db", "-f", path), addr)
	return addr
}

func TestHAProxy(t *testing.T) {
	testproc.SkipIfShort(t, "haproxy")
	gateAddr, process := startGate(t)
	application := startApplication(t)
	// The query stands in for a login that HAProxy has verified.
	open := startHAProxy(t, gateAddr, application, "    # To check ids too", "    http-request set-var(txn.redoubt_user) url_param(user),url_dec\n#",
		"200 }", "200 down }")
	closed := startHAProxy(t, gateAddr, application)
	misspelt := startHAProxy(t, gateAddr, application, "/gate/default", "/gate/no-such-list", "200 }", "200 down }")

	for _, request := range []struct{ message, body string }{
		{post("a=1"), "a=1"},
		{message("GET /", "X-Forwarded-For: "+innocentIP, "X-User-Id: user-1"), ""},
		{message("GET /", "X-Forwarded-For: "+bannedIP, "X-User-Id: "+bannedUser), ""},
		{message("GET //a/../gate/other?b=%zz", "X-Forwarded-For: unknown", "X-Padding: "+strings.Repeat("x", 7000)), ""},
	} {
		wantStatus(t, send(t, bannedIP, open, request.message), http.StatusForbidden)
		wantApplication(t, send(t, innocentIP, open, request.message), request.body)
	}
	wantStatus(t, send(t, innocentIP, open, message("GET /?user="+bannedUser)), http.StatusForbidden)
	wantStatus(t, send(t, bannedIP, open, message("GET /?user=a%0D%0AX-Forwarded-For:"+innocentIP)), http.StatusInternalServerError)
	wantApplication(t, send(t, innocentIP, closed, message("GET /")), "")
	wantStatus(t, send(t, innocentIP, misspelt, message("GET /")), http.StatusInternalServerError)

	if err := process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	wantApplication(t, send(t, innocentIP, open, message("GET /")), "")
	process.Kill()
	wantApplication(t, send(t, bannedIP, open, post("a=1")), "a=1")
	wantStatus(t, send(t, innocentIP, closed, post("a=1")), http.StatusInternalServerError)
}
