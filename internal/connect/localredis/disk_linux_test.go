package localredis

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

const ownMountsVariable = "LOCALREDIS_TEST_OWN_MOUNTS"

// onSmallDisk runs a test again in a user namespace, where anyone may mount a tmpfs.
func onSmallDisk(t *testing.T, test func(dir string)) {
	t.Parallel()
	if os.Getenv(ownMountsVariable) != "" {
		dir := t.TempDir()
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=4m"); err != nil {
			t.Skipf("cannot mount a small disk: %v", err)
		}
		t.Cleanup(func() { check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
		test(dir)
		return
	}
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), ownMountsVariable+"=1", "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	switch output, err := cmd.CombinedOutput(); {
	case cmd.ProcessState == nil:
		t.Skipf("a small disk needs a user namespace: %v", err)
	case err != nil:
		t.Errorf("%v:\n%s", err, output)
	case strings.Contains(string(output), "--- SKIP"):
		t.Skipf("%s", output)
	}
}

// fill takes all the room there is, until empty is called.
func fill(t *testing.T, dir string) (empty func()) {
	filler := filepath.Join(dir, "filler")
	if err := os.WriteFile(filler, make([]byte, 4<<20), 0o600); !fault.IsDiskFull(err) {
		t.Fatalf("filling the disk gave %v", err)
	}
	return func() { check(t, os.Remove(filler)) }
}

func saysFull(err error, dir string) bool {
	return errors.Is(err, fault.ErrTryAgain) && strings.Contains(err.Error(), "the disk of "+filepath.Join(dir, "redis")+" is full")
}

func acquireAsCommandsDo(t *testing.T, dir string) (*Lease, redis.UniversalClient) {
	lease, client := acquire(t, dir, Options{SyncEveryWrite: true, Revived: func(error) {}})
	client.AddHook(lease.Hook())
	return lease, client
}

func TestAFullDiskRefusesWritesAndLosesNone(t *testing.T) {
	onSmallDisk(t, func(dir string) {
		ctx, large := t.Context(), strings.Repeat("x", 64<<10)
		lease, client := acquireAsCommandsDo(t, dir)
		awaitRefusal := func(value string) {
			t.Helper()
			redistest.Eventually(t, "a refusal that names the disk", func() bool { return saysFull(client.Set(ctx, "refused", value, 0).Err(), dir) })
			wantValue(t, client, "kept", "v")
		}
		check(t, client.Set(ctx, "kept", "v", 0).Err())

		empty := fill(t, dir)
		awaitRefusal(large)
		for range 3 {
			check(t, lease.Release())
			empty()
			empty = fill(t, dir)
			lease, client = acquireAsCommandsDo(t, dir)
			awaitRefusal(large)
		}
		empty()
		redistest.Eventually(t, "writes to be taken again", func() bool { return client.Set(ctx, "later", "v", 0).Err() == nil })
		wantSetting(t, client, "appendfsync", "always")

		// Here the disk has room, but not for this write.
		awaitRefusal(strings.Repeat("x", 5<<20))
		wantValue(t, client, "later", "v")
	})
}

func TestAServerIsNotStoppedWithWritesThatItCannotStore(t *testing.T) {
	onSmallDisk(t, func(dir string) {
		ctx, large := t.Context(), strings.Repeat("x", 64<<10)
		weak, err := Acquire(ctx, dir, Options{})
		check(t, err)
		client := redis.NewClient(&redis.Options{Network: "unix", Addr: weak.Socket()})
		t.Cleanup(func() { client.ShutdownNoSave(context.Background()); client.Close() })
		empty, acknowledged := fill(t, dir), 0
		for client.Set(ctx, strconv.Itoa(acknowledged), large, 0).Err() == nil {
			acknowledged++
		}
		if err := weak.Release(); acknowledged == 0 || !saysFull(err, dir) {
			t.Fatalf("after %d writes, the stop gave %v", acknowledged, err)
		}

		// A lease that needs syncs must not end the server by asking for them too soon.
		careful, err := Acquire(ctx, dir, Options{SyncEveryWrite: true, Revived: func(error) { t.Error("the server died") }})
		check(t, err)
		empty()
		redistest.Eventually(t, "writes to be taken again", func() bool { return client.Set(ctx, "later", "v", 0).Err() == nil })
		wantSetting(t, client, "appendfsync", "always")
		check(t, careful.Release())
		wantRunning(t, dir, false)

		_, again := acquire(t, dir, Options{})
		wantValue(t, again, strconv.Itoa(acknowledged-1), large)
	})
}
