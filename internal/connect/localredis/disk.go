package localredis

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/connect/localredis/serverbin"
)

// A server that syncs every write exits when it cannot, and takes its readers with it.
// So while its disk is full, it is made to refuse writes: it is told to want a replica.

const (
	// leastRoom is the free space below which the disk counts as full.
	leastRoom = 256 << 10
	// After a write has not fitted, the disk counts as full until it has more room, or
	// for this long, since smaller writes may fit.
	overflowTerm = 15 * time.Second
	// reserveBytes are kept for a start on a full disk, at which the server writes its
	// log and its list of files.
	reserveBytes = 64 << 10
)

// overflow is a write that did not fit on the disk, and how much room there was then.
type overflow struct {
	at   time.Time
	room uint64
}

// noteOverflow looks at why the server has died.
func (l *Lease) noteOverflow() {
	if strings.Contains(serverbin.LogTail(l.server.logPath()), "recover from AOF write error") {
		l.overflow = overflow{time.Now(), freeBytes(l.server.dir)}
	}
}

func (l *Lease) diskIsFull() bool {
	room := freeBytes(l.server.dir)
	return room < leastRoom || time.Since(l.overflow.at) < overflowTerm && room-leastRoom < l.overflow.room
}

func (s *server) reservePath() string { return filepath.Join(s.dir, "reserve") }

// keepReserve takes as much of the reserve as there is room for.
func (s *server) keepReserve() {
	if info, err := os.Stat(s.reservePath()); err != nil || info.Size() < reserveBytes {
		filling := make([]byte, reserveBytes)
		_, _ = rand.Read(filling) // A file system may compress anything else.
		_ = os.WriteFile(s.reservePath(), filling, 0o600)
	}
}

// makeRoomToStart gives up the reserve on a full disk or, if there is none, the logs.
func (s *server) makeRoomToStart() {
	if freeBytes(s.dir) < leastRoom && os.Remove(s.reservePath()) != nil {
		_, _ = os.Remove(s.logPath()), os.Remove(s.logPath()+".1")
	}
}

// awaitWritten returns once the server's file has all that it has acknowledged, which
// it may lack only under "appendfsync everysec". It reports false if it cannot be written.
func (s *server) awaitWritten(ctx context.Context) bool {
	for since := time.Now(); time.Since(since) < silenceLimit; time.Sleep(pollInterval) {
		info := s.client.InfoMap(ctx, "persistence")
		if info.Item("Persistence", "aof_last_write_status") == "err" {
			return false
		}
		if buffered := info.Item("Persistence", "aof_buffer_length"); buffered == "" || buffered == "0" {
			return true
		}
	}
	return false
}

// unwritten is the error of a server that must not stop.
func (s *server) unwritten() error {
	const kept = "the private server stays up, since it has acknowledged writes that are only in its memory"
	if freeBytes(s.dir) < leastRoom || fault.IsDiskFull(s.client.Ping(context.Background()).Err()) {
		return fault.DiskFull(s.dir, errors.New(kept))
	}
	return s.failure(fault.ErrTryAgain, "cannot write its file, and stays up so as to lose nothing")
}

// diskRefusal is a reply of the server's in other words.
type diskRefusal string

func (r diskRefusal) Error() string { return string(r) }
func (diskRefusal) RedisError()     {}

// Hook returns what a client of the server needs for its errors to name a full disk.
func (l *Lease) Hook() redis.Hook { return fullDiskHook(l.server.dir) }

// fullDiskHook is the server's folder.
type fullDiskHook string

func (dir fullDiskHook) explain(err error) error {
	if redis.HasErrorPrefix(err, "NOREPLICAS") || redis.HasErrorPrefix(err, "MISCONF") && fault.IsDiskFull(err) {
		return fault.DiskFull(string(dir), diskRefusal("MISCONF the private server takes no writes"))
	}
	return err
}

func (fullDiskHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (dir fullDiskHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error { return dir.explain(next(ctx, command)) }
}

func (dir fullDiskHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		err := next(ctx, commands)
		if err == nil {
			return nil
		}
		for _, command := range commands {
			command.SetErr(dir.explain(command.Err()))
		}
		return dir.explain(err)
	}
}
