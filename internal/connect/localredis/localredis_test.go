package localredis

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/connect/redisurl"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// acquire returns a lease and a client, both of which end at cleanup.
func acquire(t testing.TB, dir string, opts Options) (*Lease, redis.UniversalClient) {
	t.Helper()
	lease, err := Acquire(t.Context(), dir, opts)
	check(t, err)
	t.Cleanup(func() { check(t, lease.Release()) })
	client, err := redisurl.Open(t.Context(), lease.URL())
	check(t, err)
	t.Cleanup(func() { client.Close() })
	return lease, client
}

func wantRunning(t *testing.T, dir string, want bool) {
	t.Helper()
	got, err := isHeld(filepath.Join(dir, "redis", "server.lock"))
	if err != nil || got != want {
		t.Fatalf("server running = %v, %v; want %v", got, err, want)
	}
}

func wantSetting(t *testing.T, client redis.UniversalClient, name, want string) {
	t.Helper()
	if got, err := client.ConfigGet(t.Context(), name).Result(); got[name] != want {
		t.Errorf("%s = %q, %v; want %q", name, got[name], err, want)
	}
}

func wantValue(t *testing.T, client redis.UniversalClient, key, want string) {
	t.Helper()
	if got, err := client.Get(t.Context(), key).Result(); got != want {
		t.Errorf("GET %s = %q, %v; want %q", key, got, err, want)
	}
}

func aofFiles(t *testing.T, dir, pattern string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "redis", "appendonlydir", pattern))
	if len(files) == 0 {
		t.Fatalf("no AOF file matches %s: %v", pattern, err)
	}
	return files
}

func aofSize(t *testing.T, dir string) (size int64) {
	t.Helper()
	for _, file := range aofFiles(t, dir, "*") {
		info, err := os.Stat(file)
		check(t, err)
		size += info.Size()
	}
	return size
}

func TestDataOutlivesTheServer(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"data", `a "b" 100%?#@`, strings.Repeat("long ", 40)} {
		dir := filepath.Join(t.TempDir(), name)
		lease, client := acquire(t, dir, Options{})
		wantSetting(t, client, "port", "0")
		wantSetting(t, client, "maxmemory-policy", "noeviction")
		check(t, client.Set(t.Context(), "k", "v", 0).Err())
		check(t, lease.Release())
		wantRunning(t, dir, false)
		if _, err := os.Lstat(lease.Socket()); err == nil {
			t.Errorf("%s was left behind", lease.Socket())
		}
		if info, err := os.Stat(filepath.Join(dir, "redis")); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("the server's folder is %v, %v; want it private", info, err)
		}

		_, client = acquire(t, dir, Options{})
		wantValue(t, client, "k", "v")
	}
}

func TestWritesAreSyncedWhileAnyLeaseAsks(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, client := acquire(t, dir, Options{})
	wantSetting(t, client, "appendfsync", "everysec")
	careful, _ := acquire(t, dir, Options{SyncEveryWrite: true})
	wantSetting(t, client, "appendfsync", "always")
	acquire(t, dir, Options{})
	wantSetting(t, client, "appendfsync", "always")
	check(t, careful.Release())
	wantSetting(t, client, "appendfsync", "everysec")
}

func TestStoppingCompactsTheAOF(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// Several short runs must add up to a rewrite.
	for range 3 {
		lease, client := acquire(t, dir, Options{})
		check(t, client.Set(t.Context(), "k", strings.Repeat("x", 400<<10), 0).Err())
		check(t, client.Set(t.Context(), "k", "v", 0).Err())
		check(t, lease.Release())
	}
	if size := aofSize(t, dir); size > 1<<10 {
		t.Errorf("the AOF of one small key takes %d bytes", size)
	}
	_, client := acquire(t, dir, Options{})
	wantValue(t, client, "k", "v")
}

func TestStoppingLetsARewriteFinish(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	lease, client := acquire(t, dir, Options{})
	check(t, client.ConfigSet(t.Context(), "rdb-key-save-delay", "300000").Err())
	check(t, client.Set(t.Context(), "before", "v", 0).Err())
	check(t, client.BgRewriteAOF(t.Context()).Err())
	check(t, client.Set(t.Context(), "during", "v", 0).Err())
	check(t, lease.Release())
	wantRunning(t, dir, false)
	aofFiles(t, dir, "*.2.base.rdb")

	_, client = acquire(t, dir, Options{})
	wantValue(t, client, "before", "v")
	wantValue(t, client, "during", "v")
}

// seedAOF leaves a stopped server in dir whose AOF holds text.
func seedAOF(t *testing.T, dir, text string) {
	t.Helper()
	lease, _ := acquire(t, dir, Options{})
	check(t, lease.Release())
	check(t, os.WriteFile(aofFiles(t, dir, "*.incr.aof")[0], []byte(text), 0o600))
}

func TestAcquireWaitsForTheLoad(t *testing.T) {
	t.Parallel()
	const writes = 500_000
	dir := t.TempDir()
	seedAOF(t, dir, strings.Repeat("*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n", writes))

	brief, cancel := context.WithTimeout(t.Context(), 40*time.Millisecond)
	defer cancel()
	if lease, err := Acquire(brief, dir, Options{}); err == nil {
		check(t, lease.Release()) // This machine loaded it all in time.
	}
	wantRunning(t, dir, false)

	_, client := acquire(t, dir, Options{})
	wantValue(t, client, "n", fmt.Sprint(writes))
}

func TestDamagedAOFShowsTheLog(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	seedAOF(t, dir, "not a command\r\n")
	_, err := Acquire(t.Context(), dir, Options{})
	if !errors.Is(err, fault.ErrDamaged) || !strings.Contains(err.Error(), "Bad file format") {
		t.Errorf("Acquire = %v; want damaged data, with the server's complaint", err)
	}
}

func TestMissingOrOldServerGivesTheInstallLine(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	install := func(name, script string) {
		check(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script), 0o700))
	}
	wantRefusal := func(problem string) {
		_, err := Acquire(t.Context(), t.TempDir(), Options{})
		if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), problem) || !strings.HasSuffix(err.Error(), "sudo dnf install valkey") {
			t.Errorf("Acquire = %v; want %q and the install line", err, problem)
		}
	}
	install("dnf", "exit 1")
	wantRefusal("on PATH")
	install("redis-server", "echo Redis server v=6.2.14 sha=00000000:0")
	wantRefusal("version 6.2.14")
}

func BenchmarkStartAndStop(b *testing.B) {
	dir := b.TempDir()
	for b.Loop() {
		lease, err := Acquire(b.Context(), dir, Options{})
		check(b, err)
		check(b, lease.Release())
	}
}
