// Package nginxtest runs a real nginx with deploy/gateways/nginx.conf.
package nginxtest

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

// Config is what differs from the shipped file.
type Config struct {
	// Gate and Application are each a host:port.
	Gate, Application string
	// List, unless empty, is asked instead of default.
	List string
	// FailOpen makes the edit that the file describes.
	FailOpen bool
}

// mainConfig stands in for a system's nginx.conf. Its paths are relative to the
// test's folder. A single process keeps the test's user, even if that is root.
const mainConfig = `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    include site.conf;
}
`

// Start runs nginx until the test ends, and returns its host:port. Under -short it
// skips the test.
func Start(t testing.TB, config Config) string {
	t.Helper()
	testproc.SkipIfShort(t, "nginx")
	dir, addr := t.TempDir(), net.JoinHostPort(testproc.Loopback, testproc.ReservePort(t))
	for name, text := range map[string]string{"nginx.conf": mainConfig, "site.conf": site(t, config, addr)} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	Serve(t, exec.Command(program(t), "-p", dir, "-c", "nginx.conf", "-e", "stderr"), addr)
	return addr
}

// Serve starts cmd, which may be nginx or the gate behind it, and waits until it
// accepts connections at addr. Its output is logged if the test fails.
func Serve(t testing.TB, cmd *exec.Cmd, addr string) *testproc.Process {
	t.Helper()
	logPath := filepath.Join(t.TempDir(), "log")
	process, err := testproc.StartLogged(cmd, logPath)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			log, _ := os.ReadFile(logPath)
			t.Logf("%s said:\n%s", cmd.Path, log)
		}
	})
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
			return process
		}
		if !process.Running() || time.Now().After(deadline) {
			t.Fatalf("%s did not start: %v", cmd.Path, err)
		}
	}
}

func program(t testing.TB) string {
	t.Helper()
	for _, name := range []string{"nginx", "/usr/sbin/nginx"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatal("nginx is not on PATH or in /usr/sbin; install it, or run make test")
	return ""
}

func site(t testing.TB, config Config, addr string) string {
	t.Helper()
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		t.Fatalf("find the module: %v", err)
	}
	shipped, err := os.ReadFile(filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), "deploy", "gateways", "nginx.conf"))
	if err != nil {
		t.Fatal(err)
	}
	edits := []string{"listen 8080", "listen " + addr, "127.0.0.1:7379", config.Gate, "127.0.0.1:3000", config.Application}
	if config.List != "" {
		edits = append(edits, "/gate/default", "/gate/"+config.List)
	}
	if config.FailOpen {
		edits = append(edits, "# error_page", "error_page")
	}
	for i := 0; i < len(edits); i += 2 {
		if n := strings.Count(string(shipped), edits[i]); n != 1 {
			t.Fatalf("nginx.conf has %q %d times, want once", edits[i], n)
		}
	}
	return strings.NewReplacer(edits...).Replace(string(shipped))
}
