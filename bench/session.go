package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/connect/redisurl"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// session is one run: its server, its options and its report. It is also the
// redistest.TB that owns the server.
type session struct {
	ctx       context.Context
	folder    string
	panels    string
	feeds     string
	edges     string
	released  string
	addresses int
	followers int
	rounds    int
	paceFor   time.Duration
	alone     bool

	url string
	// prefix starts every key of the run, and no other key is touched.
	prefix    string
	monitor   redis.UniversalClient
	hasModule bool
	report    report
	cleanups  []func()
	failed    atomic.Bool
}

func (s *session) Helper()                         {}
func (s *session) Cleanup(f func())                { s.cleanups = append(s.cleanups, f) }
func (s *session) Logf(format string, args ...any) { log.Printf(format, args...) }

// Fatalf reports only the first failure, since cleaning up makes other goroutines fail too.
func (s *session) Fatalf(format string, args ...any) {
	if s.failed.Swap(true) {
		runtime.Goexit()
	}
	defer os.Exit(1)
	log.Printf(format, args...)
	s.close()
}

func (s *session) TempDir() string {
	dir, err := os.MkdirTemp("", "redoubt-bench")
	s.check(err)
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// scoped runs do, and then the cleanups that it added.
func (s *session) scoped(do func()) {
	outer := len(s.cleanups)
	do()
	s.cleanUpTo(outer)
}

func (s *session) close() { s.cleanUpTo(0) }

func (s *session) cleanUpTo(kept int) {
	kept = min(kept, len(s.cleanups))
	cleanups := slices.Clone(s.cleanups[kept:])
	s.cleanups = slices.Delete(s.cleanups, kept, len(s.cleanups)) // This frees what they hold.
	for _, f := range cleanups {
		defer f() // Last first, and even if one fails.
	}
}

func (s *session) check(err error) {
	if err != nil {
		s.Fatalf("bench: %v", err)
	}
}

func (s *session) connect(url string) {
	s.url, s.hasModule, s.prefix = url, url != "", "b"+redisx.NewToken()[:3]
	if url == "" {
		s.url = redistest.Start(s).URL()
	}
	s.monitor = s.dial()
	if n := s.monitor.DBSize(s.ctx).Val(); n > 0 {
		s.Fatalf("bench: the server has %d keys; give an empty one, so that its memory and CPU are ours alone", n)
	}
	s.Cleanup(s.removeKeys)
	if s.hasModule {
		if err := s.monitor.TSCreate(s.ctx, s.prefix+":probe").Err(); err != nil {
			s.Fatalf("bench: the server given with -timeseries lacks RedisTimeSeries: %v", err)
		}
	}
	info := s.info()
	fmt.Printf("Server: Redis %s %s, %s. Client: %s, %d cores.\n",
		info["redis_version"], info["server_name"]+info["valkey_version"], info["mem_allocator"], runtime.Version(), runtime.NumCPU())
	if !s.hasModule {
		fmt.Println("RedisTimeSeries is left out; add it with -timeseries URL.")
	}
}

// withOwnServer returns a session on a plain server of its own, which lasts until the scope ends.
func (s *session) withOwnServer() *session {
	own := &session{ctx: s.ctx, prefix: s.prefix, url: redistest.Start(s).URL()}
	own.monitor = own.dial()
	s.Cleanup(own.close)
	return own
}

func (s *session) dial() redis.UniversalClient {
	client, err := redisurl.Open(s.ctx, s.url)
	s.check(err)
	return client
}

func (s *session) info() map[string]string {
	info, err := redisx.Info(s.ctx, s.monitor)
	s.check(err)
	return info
}

func (s *session) number(info map[string]string, field string) float64 {
	n, err := strconv.ParseFloat(info[field], 64)
	s.check(err)
	return n
}

func (s *session) serverCPU() time.Duration {
	info := s.info()
	return time.Duration((s.number(info, "used_cpu_sys") + s.number(info, "used_cpu_user")) * float64(time.Second))
}

// usedMemory waits for the server to finish freeing and resizing.
func (s *session) usedMemory() float64 {
	const steadyFor = 5
	var last float64
	for steady, tries := 0, 0; steady < steadyFor && tries < 200; tries++ {
		time.Sleep(120 * time.Millisecond) // A little over the server's cron period.
		info := s.info()
		used := s.number(info, "used_memory") - s.number(info, "mem_clients_normal")
		steady++
		if used < last-512 || used > last+512 {
			steady = 0
		}
		last = used
	}
	return last
}

func (s *session) removeKeys() {
	ctx := context.WithoutCancel(s.ctx)
	for cursor := uint64(0); ; {
		keys, next, err := s.monitor.Scan(ctx, cursor, s.prefix+":*", 1000).Result()
		if err == nil && len(keys) > 0 {
			err = s.monitor.Del(ctx, keys...).Err() // Not UNLINK: its work would fall in the next measurement.
		}
		s.check(err)
		if next == 0 {
			return
		}
		cursor = next
	}
}

// withOption returns the server's URL with a go-redis option added.
func (s *session) withOption(name string, value int) string {
	separator := "?"
	if strings.Contains(s.url, "?") {
		separator = "&"
	}
	return s.url + separator + name + "=" + strconv.Itoa(value)
}
