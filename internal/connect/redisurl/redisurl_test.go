package redisurl

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// mustOpen opens url, and proves that the client can write to any slot.
func mustOpen(t *testing.T, url string) redis.UniversalClient {
	t.Helper()
	client, err := Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	for i := range 10 {
		if err := client.Set(t.Context(), fmt.Sprint("key", i), i, 0).Err(); err != nil {
			t.Fatalf("write through %s: %v", url, err)
		}
	}
	return client
}

func wantRefusal(t *testing.T, url string, kind error, cure string) {
	t.Helper()
	_, err := Open(t.Context(), url)
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), cure) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("Open(%q) = %v; want %q, mentioning %q and no password", url, err, kind, cure)
	}
}

func addUser(t *testing.T, server *redistest.Server, name, password string) {
	t.Helper()
	if err := server.Client().ACLSetUser(t.Context(), name, "on", ">"+password, "~*", "&*", "+@all").Err(); err != nil {
		t.Fatal(err)
	}
}

func TestStandalone(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(t.TempDir(), "a b")
	server := redistest.Start(t, "--unixsocket", socket)
	for _, address := range []string{
		server.Addr, server.URL(), server.URL() + "/3?protocol=2",
		socket, (&url.URL{Scheme: "unix", Path: socket}).String(),
	} {
		mustOpen(t, address)
	}
	info := server.Client().Info(t.Context(), "keyspace", "errorstats", "commandstats").Val()
	if !strings.Contains(info, "db3:keys=10") || strings.Contains(info, "errorstat_") || strings.Contains(info, "setinfo") {
		t.Errorf("want keys in database 3, and no refused or needless commands, in:\n%s", info)
	}

	wantRefusal(t, server.URL()+"/99", fault.ErrInvalid, "no such database")
	wantRefusal(t, "redis+cluster://"+server.Addr, fault.ErrInvalid, "not in a Cluster")
}

func TestDeadlinesAreHonoured(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client := mustOpen(t, server.URL()+"?read_timeout=30s&context_timeout_enabled=false")
	server.Pause()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	start := time.Now()
	if err := client.Ping(ctx).Err(); err == nil || time.Since(start) > 10*time.Second {
		t.Errorf("PING ended with %v after %v", err, time.Since(start))
	}
}

func TestACLUser(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--user", "default", "off", "--user", "app", "on", ">hunter2/@", "~*", "+set")
	mustOpen(t, "redis://app:hunter2%2F%40@"+server.Addr)
	wantRefusal(t, "redis://app:hunter2@"+server.Addr, fault.ErrInvalid, "USER:PASSWORD@")
	wantRefusal(t, server.URL(), fault.ErrInvalid, "USER:PASSWORD@")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	server := redistest.StartTLS(t)
	trusting := "rediss://" + server.Addr + "?tls_ca=" + url.QueryEscape(server.CAFile)
	mustOpen(t, trusting)
	mustOpen(t, "rediss://"+server.Addr+"?skip_verify=true")
	wantRefusal(t, "rediss://"+server.Addr, fault.ErrInvalid, "tls_ca")
	wantRefusal(t, trusting+"&tls_server_name=other", fault.ErrInvalid, "tls_server_name")
	wantRefusal(t, "redis://"+server.Addr, fault.ErrTryAgain, "rediss")

	mutual := redistest.StartTLS(t, "--tls-auth-clients", "yes")
	mustOpen(t, mutual.URL())
	if _, err := Open(t.Context(), "rediss://"+mutual.Addr+"?skip_verify=true"); err == nil || !strings.Contains(err.Error(), "tls_cert") {
		t.Errorf("with no client certificate: %v; want a mention of tls_cert", err)
	}
}

func TestSentinel(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t)
	mustOpen(t, group.URL())
	wantRefusal(t, group.URL()+"-typo", fault.ErrInvalid, "no master named")
	wantRefusal(t, group.Monitor.URL(), fault.ErrInvalid, "this is a sentinel")
	wantRefusal(t, group.Replica.URL(), fault.ErrInvalid, "this is a replica")

	addUser(t, group.Primary, "app", "hunter2a")
	addUser(t, group.Monitor, "watcher", "hunter2b")
	down := redistest.Start(t)
	down.Kill()
	base := "redis+sentinel://app:hunter2a@" + down.Addr + "," + group.Monitor.Addr + "/" + redistest.MasterName
	client := mustOpen(t, base+"?sentinel_username=watcher&sentinel_password=hunter2b")
	if user := client.Do(t.Context(), "acl", "whoami").Val(); user != "app" {
		t.Errorf("logged in as %v; want app", user)
	}
	wantRefusal(t, group.URL()+"?sentinel_username=watcher&sentinel_password=hunter2x", fault.ErrInvalid, "sentinel_password")
}

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 3, 0, "--user", "app", "on", ">hunter2", "~*", "+@all")
	for _, url := range []string{cluster.URL(), "redis://app:hunter2@" + cluster.Nodes[1].Addr + "/0"} {
		if _, ok := mustOpen(t, url).(*redis.ClusterClient); !ok {
			t.Errorf("%s did not open a cluster client", url)
		}
	}
	wantRefusal(t, "redis+cluster://app:hunter2x@"+cluster.Nodes[0].Addr, fault.ErrInvalid, "USER:PASSWORD@")
}

func TestUnreachableServerIsLoggedAtDebugLevel(t *testing.T) {
	server := redistest.Start(t)
	server.Kill()
	logPath := filepath.Join(t.TempDir(), "log")
	log, err := os.Create(logPath)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	LogTo(slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	defer LogTo(slog.Default())

	wantRefusal(t, "redis://:hunter2@"+server.Addr+"?dialer_retries=1", fault.ErrTryAgain, "is running")
	if logged, _ := os.ReadFile(logPath); !bytes.Contains(logged, []byte("level=DEBUG")) {
		t.Errorf("logged %q; want the failed dial", logged)
	}
}
