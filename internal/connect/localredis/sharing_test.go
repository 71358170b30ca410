//go:build unix

package localredis

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/connect/redisurl"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

const userDirVariable = "LOCALREDIS_TEST_USER_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(userDirVariable); dir == "" {
		m.Run()
	} else if err := runUser(context.Background(), dir); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runUser is a process that counts its visit, says so, and holds its lease
// until its standard input ends.
func runUser(ctx context.Context, dir string) (err error) {
	lease, err := Acquire(ctx, dir, Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lease.Release()) }()
	client, err := redisurl.Open(ctx, lease.URL())
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.Incr(ctx, "visits").Err(); err != nil {
		return err
	}
	fmt.Println("arrived")
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

type user struct {
	*exec.Cmd
	stdin  io.Closer
	stdout io.Reader
}

func startUser(t *testing.T, dir string) user {
	t.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), userDirVariable+"="+dir, "GORACE=atexit_sleep_ms=0")
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // as a shell starts a job
	stdin, err := cmd.StdinPipe()
	check(t, err)
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		stdin.Close()
		_ = cmd.Wait() // Most have been waited for.
	})
	return user{cmd, stdin, stdout}
}

func (u user) awaitArrival(t *testing.T) user {
	t.Helper()
	_, err := bufio.NewReader(u.stdout).ReadString('\n')
	check(t, err)
	return u
}

// signalJob signals the user's whole process group, as Ctrl-C does.
func (u user) signalJob(t *testing.T, sig syscall.Signal) {
	t.Helper()
	check(t, syscall.Kill(-u.Process.Pid, sig))
	if u.Wait() == nil {
		t.Fatalf("the user survived %v", sig)
	}
}

func serverPID(t *testing.T, client redis.UniversalClient) int {
	t.Helper()
	pid, err := strconv.Atoi(client.InfoMap(t.Context(), "server").Item("Server", "process_id"))
	check(t, err)
	return pid
}

func TestServerOutlivesItsStarter(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*testing.T, user){
		"exit":   func(t *testing.T, u user) { check(t, errors.Join(u.stdin.Close(), u.Wait())) },
		"Ctrl-C": func(t *testing.T, u user) { u.signalJob(t, syscall.SIGINT) },
		"kill":   func(t *testing.T, u user) { u.signalJob(t, syscall.SIGKILL) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			starter := startUser(t, dir).awaitArrival(t)
			lease, client := acquire(t, dir, Options{})
			end(t, starter)
			wantValue(t, client, "visits", "1")
			check(t, lease.Release())
			wantRunning(t, dir, false)
		})
	}
}

func TestAbandonedServerIsAdopted(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	startUser(t, dir).awaitArrival(t).signalJob(t, syscall.SIGKILL)
	wantRunning(t, dir, true)
	lease, client := acquire(t, dir, Options{})
	wantValue(t, client, "visits", "1")
	check(t, lease.Release())
	wantRunning(t, dir, false)
}

func TestKilledServerIsReplacedOnItsUsersTerms(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	lease, client := acquire(t, dir, Options{SyncEveryWrite: true})
	check(t, client.Incr(t.Context(), "visits").Err())
	check(t, syscall.Kill(serverPID(t, client), syscall.SIGKILL))
	redistest.Eventually(t, "the server to die", func() bool { return !lease.server.listening() })

	startUser(t, dir).awaitArrival(t)
	wantValue(t, client, "visits", "2")
	wantSetting(t, client, "appendfsync", "always")
}

func TestKilledServerIsRevivedWithNoNewcomer(t *testing.T) {
	t.Parallel()
	revived := make(chan error, 1)
	_, client := acquire(t, t.TempDir(), Options{SyncEveryWrite: true, Revived: func(err error) { revived <- err }})
	check(t, client.Incr(t.Context(), "visits").Err())
	check(t, syscall.Kill(serverPID(t, client), syscall.SIGKILL))

	check(t, <-revived)
	wantValue(t, client, "visits", "1")
	wantSetting(t, client, "appendfsync", "always")
}

func TestCrowdLosesNoWrite(t *testing.T) {
	t.Parallel()
	const rounds, crowd = 4, 6
	dir := t.TempDir()
	for range rounds {
		var users []user
		for range crowd {
			u := startUser(t, dir)
			check(t, u.stdin.Close())
			users = append(users, u)
		}
		for _, u := range users {
			check(t, u.Wait())
		}
		wantRunning(t, dir, false)
	}
	_, client := acquire(t, dir, Options{})
	wantValue(t, client, "visits", strconv.Itoa(rounds*crowd))
}
