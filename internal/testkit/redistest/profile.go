package redistest

import (
	"fmt"
	"os"
	"path/filepath"
)

// Profile starts servers from a configuration file, with none of Start's defaults.
type Profile struct {
	// Config is the file's text. An address and a folder are added to it.
	Config string
	// User and Password are the login of the servers' clients.
	User, Password string
}

// Start starts a server. The file is its own, and it may rewrite it.
func (p Profile) Start(t TB, args ...string) *Server {
	t.Helper()
	s := p.newServer(t)
	s.start(args...)
	return s
}

// StartSentinel starts a sentinel.
func (p Profile) StartSentinel(t TB) *Server {
	t.Helper()
	s := p.newServer(t)
	s.readyLine = "+monitor"
	s.start("--sentinel")
	return s
}

// StartCluster is the function of that name, for a Config that enables a Cluster.
func (p Profile) StartCluster(t TB, primaries, replicasEach int) *Cluster {
	t.Helper()
	return startCluster(t, primaries, replicasEach, func(busPort string) *Server { return p.Start(t, "--cluster-port", busPort) })
}

func (p Profile) newServer(t TB) *Server {
	t.Helper()
	s := newServer(t)
	s.user, s.password, s.args = p.User, p.Password, []string{filepath.Join(s.dir, "server.conf")}
	config := fmt.Appendf(nil, "%s\nbind %s\nport %s\ndir %q\n", p.Config, loopback, s.port, s.dir)
	must(t, "configure a server", os.WriteFile(s.args[0], config, 0o600))
	return s
}

// Log returns what the server has logged since it last started.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "server.log"))
	return string(log)
}
