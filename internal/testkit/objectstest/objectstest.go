// Package objectstest starts an S3 server on loopback for tests.
//
// The server is gofakes3, a tool of this module, which Go builds on first use and
// caches. It verifies checksums but not logins. It ends at the test's cleanup, and
// on Linux also when the test process dies.
package objectstest

import (
	"net"
	"path/filepath"
	"testing"

	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

const bucket = "redoubt"

// S3 is a server process with one bucket, empty at first.
type S3 struct {
	t       testing.TB
	addr    string
	backend []string          // arguments
	process *testproc.Process // nil while stopped
}

// StartS3 starts a server, and returns once it accepts connections.
func StartS3(t testing.TB) *S3 {
	t.Helper()
	return start(t, "-backend", "bolt", "-bolt.db", filepath.Join(t.TempDir(), "objects.db"))
}

// StartMemoryS3 starts a server that forgets its objects at Stop. It is for tests
// that read while they overwrite: StartS3's may then send a mixture of versions.
func StartMemoryS3(t testing.TB) *S3 {
	t.Helper()
	return start(t, "-backend", "memory")
}

func start(t testing.TB, backend ...string) *S3 {
	t.Helper()
	s := &S3{t: t, addr: net.JoinHostPort(testproc.Loopback, testproc.ReservePort(t)), backend: backend}
	t.Cleanup(s.Stop)
	s.Start()
	return s
}

// URL returns the bucket's location, in the form that --objects takes.
func (s *S3) URL() string {
	return "s3://test-key:test-secret@" + bucket + "?endpoint=http://" + s.addr + "&region=us-east-1&path_style=true"
}

// Addr returns the server's host:port.
func (s *S3) Addr() string { return s.addr }

// Stop kills the server, if it is running, and returns once it is gone.
func (s *S3) Stop() {
	if s.process != nil {
		s.process.Kill()
		s.process = nil
	}
}

// Start brings a stopped server back, with the same URL and objects.
func (s *S3) Start() {
	s.t.Helper()
	if s.process != nil {
		return
	}
	var err error
	s.process, err = spawn(append([]string{"-host", s.addr, "-initialbucket", bucket, "-quiet"}, s.backend...)...)
	if err != nil {
		s.t.Fatalf("objectstest: start the S3 server: %v", err)
	}
}
