// Package firewalls_test runs other people's programs against the redoubt command.
package firewalls_test

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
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

type site struct {
	*testing.T
	dir string
	env []string
}

func newSite(t *testing.T, program string) site {
	testproc.SkipIfShort(t, program)
	if runtime.GOOS != "linux" {
		t.Skipf("%s is for Linux", program)
	}
	t.Parallel()
	dir := t.TempDir()
	return site{t, dir, []string{
		testproc.AsCommand, "GORACE=atexit_sleep_ms=0", "REDOUBT_REDIS=" + redistest.Start(t).URL(), "REDOUBT_DATA=" + dir,
		"REDOUBT_TOKENS=" + filepath.Join(dir, "tokens"),
	}}
}

func (s site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env, cmd.Dir = s.env, s.dir
	return cmd
}

// redoubt runs a command line that has no quotes.
func (s site) redoubt(line string) string {
	s.Helper()
	return s.run(s.command(strings.Fields(line)...))
}

func (s site) run(cmd *exec.Cmd) string {
	s.Helper()
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		s.Fatalf("%s: %v\n%s%s", cmd, err, out, &complaints)
	}
	return string(out)
}

func (s site) write(name, text string) string {
	s.Helper()
	path := filepath.Join(s.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		s.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		s.Fatal(err)
	}
	return path
}

func (s site) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.dir, name)) // It may not be there yet.
	return string(text)
}

func (s site) serve() (url string) {
	addr := net.JoinHostPort(testproc.Loopback, testproc.ReservePort(s))
	nginxtest.Serve(s, s.command("serve", "--listen", addr), addr)
	return "http://" + addr
}

// start runs a program until the test ends.
func (s site) start(program string, args ...string) *testproc.Process {
	s.Helper()
	process, err := testproc.StartLogged(exec.Command(program, args...), filepath.Join(s.dir, program+".log"))
	if err != nil {
		s.Fatalf("%v; make test installs it", err)
	}
	s.Cleanup(func() {
		process.Kill()
		if s.Failed() {
			s.Logf("%s said:\n%s", program, s.read(program+".log"))
		}
	})
	return process
}

func (s site) has(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		unwanted, negated := strings.CutPrefix(part, "!")
		if strings.Contains(text, unwanted) == negated {
			s.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func (s site) get(url, key string) (status int, body string) {
	s.Helper()
	request, _ := http.NewRequestWithContext(s.Context(), http.MethodGet, url, nil)
	request.Header.Set("X-Api-Key", key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}
