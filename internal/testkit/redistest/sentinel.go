package redistest

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

// MasterName is the name under which a Sentinel knows its primary.
const MasterName = "redoubt"

// Sentinel is a primary and a replica under one sentinel, which promotes the
// replica once the primary has been silent for a second.
type Sentinel struct {
	// Primary and Replica are named for the roles in which they start.
	Primary, Replica *Server
	// Monitor is the sentinel process.
	Monitor *Server
}

// StartSentinel starts a Sentinel, and returns once it is able to fail over.
// args go to the primary and the replica, as for Start.
func StartSentinel(t TB, args ...string) *Sentinel {
	t.Helper()
	testproc.SkipIfShort(t, "Sentinel")
	primary := Start(t, args...)
	replica := StartReplica(t, primary.Addr, args...)

	monitor := newServer(t)
	config := filepath.Join(monitor.dir, "sentinel.conf")
	must(t, "configure the sentinel", os.WriteFile(config, fmt.Appendf(nil, `
bind %[1]s
port %[2]s
dir %[3]q
sentinel monitor %[4]s %[1]s %[5]s 1
sentinel down-after-milliseconds %[4]s 1000
sentinel failover-timeout %[4]s 5000
`, loopback, monitor.port, monitor.dir, MasterName, primary.port), 0o600))
	monitor.args, monitor.readyLine = []string{config, "--sentinel"}, "+monitor"
	monitor.start()

	client := redis.NewSentinelClient(&redis.Options{Addr: monitor.Addr})
	defer client.Close()
	Eventually(t, "the sentinel to find the replica", func() bool {
		replicas := client.Replicas(ctx, MasterName).Val()
		return len(replicas) == 1 && replicas[0]["flags"] == "slave" && replicas[0]["master-link-status"] == "ok"
	})
	return &Sentinel{Primary: primary, Replica: replica, Monitor: monitor}
}

// URL returns the address in the form that --redis takes.
func (s *Sentinel) URL() string { return "redis+sentinel://" + s.Monitor.Addr + "/" + MasterName }

// Client returns a new client that follows failovers, honours context deadlines
// and is closed at cleanup.
func (s *Sentinel) Client() *redis.Client {
	client := redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName:            MasterName,
		SentinelAddrs:         []string{s.Monitor.Addr},
		ContextTimeoutEnabled: true,
		DisableIdentity:       true,
	})
	s.Monitor.t.Cleanup(func() { client.Close() })
	limitArguments(s.Monitor.t, client)
	return client
}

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
