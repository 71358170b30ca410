package localredis

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/connect/localredis/serverbin"
)

// silenceLimit is how long a live server may go without answering.
const silenceLimit = 30 * time.Second

// server controls the server process in one folder, whoever started it. Its
// methods are for the holder of the turn.
type server struct {
	dir    string
	socket socket
	client *redis.Client
}

func newServer(dir string) (*server, error) {
	socket, err := reachSocket(dir)
	if err != nil {
		return nil, err
	}
	return &server{dir, socket, redis.NewClient(&redis.Options{
		Network: "unix", Addr: socket.path,
		Protocol: 2, DisableIdentity: true, ContextTimeoutEnabled: true,
		MaxRetries: -1, DialerRetries: 1,
	})}, nil
}

func (s *server) close() {
	s.client.Close()
	s.socket.close()
}

func (s *server) lockPath() string { return filepath.Join(s.dir, "server.lock") }
func (s *server) logPath() string  { return filepath.Join(s.dir, "redis.log") }

// ensureServing starts the server unless it is running, and waits for as long
// as it is loading its data.
func (s *server) ensureServing(ctx context.Context, t terms) error {
	started := false
	for lastHeard := time.Now(); time.Since(lastHeard) < silenceLimit; time.Sleep(pollInterval) {
		if err := ctx.Err(); err != nil {
			return fmt.Errorf("wait for the server in %s: %w", s.dir, err)
		}
		alive, err := isHeld(s.lockPath())
		switch {
		case err != nil:
			return err
		case !alive && started:
			return s.startFailure()
		case !alive:
			if err := s.start(ctx, t); err != nil {
				return err
			}
			started = true
		case s.listening():
			// Any other refusal, such as for a full disk, still allows reads.
			if err := s.client.Ping(ctx).Err(); redis.IsLoadingError(err) {
				lastHeard = time.Now()
			} else if err == nil || redisx.FromRedis(err) {
				return nil
			}
		}
	}
	return s.failure(fault.ErrTryAgain, "is running but does not answer")
}

func (s *server) start(ctx context.Context, t terms) error {
	program, err := serverbin.Find(ctx)
	if err != nil {
		return fmt.Errorf("no server was named with --redis, and %w", err)
	}
	s.makeRoomToStart()
	// The last run's log is kept, since it may tell of a crash.
	_ = os.Rename(s.logPath(), s.logPath()+".1")
	log, err := os.OpenFile(s.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if fault.IsDiskFull(err) {
		return fault.DiskFull(s.dir, err)
	} else if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.Command(program,
		"--port", "0", "--unixsocket", socketName, "--unixsocketperm", "600",
		"--appendonly", "yes", "--appendfsync", t.appendfsync(), "--save", "",
		"--min-replicas-to-write", t.minReplicas(),
		"--maxmemory-policy", "noeviction")
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, log, log
	// Redis 7.2 and later refuse to start under a locale that is not installed.
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	if err := startDetached(cmd, s.lockPath()); err != nil {
		return fmt.Errorf("start %s: %w", program, err)
	}
	go cmd.Wait() //nolint:errcheck // This only reaps it; its lock and its log tell how it ended.
	return nil
}

// terms are how the server treats writes.
type terms struct{ syncEveryWrite, refuseWrites bool }

func (t terms) appendfsync() string {
	if t.syncEveryWrite {
		return "always"
	}
	return "everysec"
}

func (t terms) minReplicas() string {
	if t.refuseWrites {
		return "1"
	}
	return "0"
}

// setTerms reports false if the server must refuse writes until it is called again.
func (s *server) setTerms(ctx context.Context, t terms) (settled bool, err error) {
	// Told to sync what it cannot write, the server would exit and lose it.
	syncing := s.client.ConfigGet(ctx, "appendfsync").Val()["appendfsync"] == "always"
	settled = !t.syncEveryWrite || syncing || s.awaitWritten(ctx)
	if !settled {
		t = terms{refuseWrites: true}
	}
	if err := s.client.Do(ctx, "config", "set", "appendfsync", t.appendfsync(), "min-replicas-to-write", t.minReplicas()).Err(); err != nil {
		return false, fault.TryAgainf("configure the server in %s: %w", s.dir, err)
	}
	return settled, nil
}

// stop ends the server, if it is running, and waits until it has gone.
func (s *server) stop() error {
	ctx := context.Background()
	if s.listening() {
		// SHUTDOWN would drop what it cannot write, and report success.
		if !s.awaitWritten(ctx) {
			return s.unwritten()
		}
		s.compact(ctx)
	}
	for asked, since := false, time.Now(); time.Since(since) < silenceLimit; time.Sleep(pollInterval) {
		if alive, err := isHeld(s.lockPath()); err != nil || !alive {
			return err
		}
		if !asked && s.listening() {
			// NOSAVE skips only the snapshot: the AOF is flushed and synced.
			// Success is a closed connection, so any reply is a refusal.
			if err := s.client.Do(ctx, "shutdown", "nosave").Err(); redisx.FromRedis(err) {
				return s.failure(fault.ErrTryAgain, "refused to stop ("+err.Error()+")")
			}
			asked = true
		}
	}
	return s.failure(fault.ErrTryAgain, "has not stopped")
}

// listening spares the client dials that would fail, which it logs and backs off from.
func (s *server) listening() bool {
	conn, err := net.Dial("unix", s.socket.path)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func (s *server) startFailure() error {
	// The server names its repair tool when it cannot read its AOF.
	if strings.Contains(serverbin.LogTail(s.logPath()), "-check-aof") {
		return s.failure(fault.ErrDamaged, "cannot read its data")
	}
	if freeBytes(s.dir) < leastRoom {
		return fault.DiskFull(s.dir, errors.New("the private server did not start"))
	}
	return s.failure(fault.ErrTryAgain, "did not start")
}

func (s *server) failure(kind error, what string) error {
	return fault.Newf(kind, "the private Redis server %s; %s ends:\n%s", what, s.logPath(), serverbin.LogTail(s.logPath()))
}
