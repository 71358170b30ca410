package redistest

import (
	"os"
	"path/filepath"
)

// StartMonitor starts a sentinel that watches nothing until it is sent SENTINEL MONITOR.
func StartMonitor(t TB) *Server {
	t.Helper()
	s := newServer(t)
	config := filepath.Join(s.dir, "sentinel.conf")
	must(t, "configure the sentinel", os.WriteFile(config, nil, 0o600))
	s.args, s.readyLine = []string{config, "--sentinel", "--bind", loopback, "--port", s.port, "--dir", s.dir}, "Sentinel ID is"
	s.start()
	return s
}
