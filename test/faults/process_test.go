package faults

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

// command is a redoubt command that can be run as a process, again and again.
type command struct {
	t *testing.T
	// program is this one if it is empty.
	program   string
	args, env []string
	logPath   string
	cmd       *exec.Cmd
	*testproc.Process
}

var adminRequests = regexp.MustCompile(`.*an admin request.*\n`)

func newCommand(t *testing.T, args ...string) *command {
	c := &command{t: t, args: args, logPath: filepath.Join(t.TempDir(), "log")}
	t.Cleanup(func() {
		if c.Process != nil {
			c.Kill()
		}
		log := c.log()
		if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			t.Errorf("redoubt %s crashed or raced:\n%s", args[0], log)
			return
		}
		log = adminRequests.ReplaceAllString(log, "")
		if t.Failed() && log != "" {
			t.Logf("the log of redoubt %s ends:\n%s", args[0], log[max(len(log)-2000, 0):])
		}
	})
	return c
}

func (c *command) start() {
	log := must(os.OpenFile(c.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))
	defer log.Close()
	cmd := exec.Command(cmp.Or(c.program, must(os.Executable())), c.args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = slices.Concat(os.Environ(), c.env, []string{testproc.AsCommand}), log, log
	c.cmd, c.Process = cmd, must(testproc.Start(cmd))
}

func (c *command) awaitExit() {
	c.t.Helper()
	redistest.Eventually(c.t, "redoubt "+c.args[0]+" to end", func() bool { return !c.Running() })
}

// run returns all that the command prints.
func (c *command) run() string {
	c.t.Helper()
	c.start()
	c.awaitExit()
	return c.log()
}

// succeed runs the command, and fails the test if it fails.
func (c *command) succeed() {
	c.t.Helper()
	c.run()
	if !c.cmd.ProcessState.Success() {
		c.t.Fatalf("redoubt %s failed", c.args[0])
	}
}

func (c *command) log() string {
	log, _ := os.ReadFile(c.logPath)
	return string(log)
}

// server is a redoubt serve, whose address outlasts its restarts.
type server struct {
	*command
	url    string
	client *http.Client
}

func newServer(t *testing.T, flags ...string) *server {
	addr := net.JoinHostPort(testproc.Loopback, testproc.ReservePort(t))
	transport := &http.Transport{MaxIdleConnsPerHost: 32}
	t.Cleanup(transport.CloseIdleConnections)
	return &server{newCommand(t, append([]string{"serve", "--listen", addr}, flags...)...), "http://" + addr, &http.Client{Transport: transport, Timeout: time.Minute}}
}

func (s *server) awaitReady() {
	s.t.Helper()
	redistest.Eventually(s.t, "redoubt serve to be ready", func() bool {
		if !s.Running() {
			s.t.Fatalf("redoubt serve ended")
		}
		return s.call(s.t.Context(), request{line: "GET /readyz"}).ok()
	})
}

// request has a method and a path in line, and a header's name and value.
type request struct {
	line, body string
	header     [2]string
}

// reply has the status 0 if none came.
type reply struct {
	status int
	body   []byte
	Error  struct {
		Kind, Message string
		Write         *struct {
			NotStored []int `json:"not_stored"`
			Unknown   []int
		}
	}
}

func (r reply) ok() bool { return r.status == http.StatusOK || r.status == http.StatusAccepted }

func (s *server) call(ctx context.Context, q request) (r reply) {
	method, path, _ := strings.Cut(q.line, " ")
	// With a body that it cannot rewind, net/http repeats no write behind our back.
	call := must(http.NewRequestWithContext(ctx, method, s.url+path, io.NopCloser(strings.NewReader(q.body))))
	if q.body == "" {
		call.Body = http.NoBody
	}
	if q.header[0] != "" {
		call.Header.Set(q.header[0], q.header[1])
	}
	response, err := s.client.Do(call)
	if err == nil {
		defer response.Body.Close()
		r.body, err = io.ReadAll(response.Body)
	}
	if err != nil {
		r.Error.Message = err.Error()
		return r
	}
	r.status = response.StatusCode
	if !r.ok() && bytes.HasPrefix(r.body, []byte("{")) {
		_ = json.Unmarshal(r.body, &r) // An error of another shape has no kind, which is then reported.
	}
	return r
}

func decode[T any](r reply) (body T) {
	if err := json.Unmarshal(r.body, &body); err != nil {
		panic(err)
	}
	return body
}
