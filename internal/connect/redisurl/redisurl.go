// Package redisurl turns the value of --redis into a connected client.
//
// The forms are:
//
//	HOST:PORT
//	redis://[USER:PASSWORD@]HOST[:PORT][/DB]
//	redis+cluster://[USER:PASSWORD@]HOST[:PORT],...
//	redis+sentinel://[USER:PASSWORD@]HOST[:PORT],.../MASTER[/DB]
//	unix://[USER:PASSWORD@]/PATH[?db=DB]
//	/PATH
//
// A plain address that turns out to be a Cluster node opens the whole Cluster.
// In a Sentinel URL the user and password are the primary's; the sentinels' own
// are the options sentinel_username and sentinel_password.
//
// Spelling redis as rediss turns on TLS, with the options tls_ca, tls_cert and
// tls_key (PEM files), tls_server_name and skip_verify. Other options, such as
// pool_size and read_timeout, are go-redis's.
package redisurl

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
)

// Open returns a client that has reached its server, honours context deadlines,
// and talks only to primaries. It is a *redis.ClusterClient for a Cluster, and
// otherwise a *redis.Client.
//
// A URL that cannot work gives fault.ErrInvalid, and a server that does not
// answer gives fault.ErrTryAgain. No error shows a password.
func Open(ctx context.Context, url string) (redis.UniversalClient, error) {
	client, err := open(ctx, url)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", Redact(url), err)
	}
	return client, nil
}

func open(ctx context.Context, url string) (redis.UniversalClient, error) {
	addr, err := parse(url)
	if err != nil {
		return nil, err
	}
	return connect(ctx, addr)
}

func connect(ctx context.Context, addr *address) (redis.UniversalClient, error) {
	switch addr.topology {
	case cluster:
		return openCluster(ctx, addr)
	case sentinel:
		return openSentinel(ctx, addr)
	default:
		return openServer(ctx, addr)
	}
}

func openServer(ctx context.Context, addr *address) (redis.UniversalClient, error) {
	options, err := addr.serverOptions()
	if err != nil {
		return nil, err
	}
	client := redis.NewClient(options)

	// HELLO tells what the server is, and unlike INFO no ACL can deny it.
	hello := redis.NewMapStringInterfaceCmd(ctx, "hello")
	if err := client.Process(ctx, hello); err != nil {
		if redis.HasErrorPrefix(err, "unknown command") {
			return ping(ctx, client)
		}
		client.Close()
		return nil, explain(err)
	}
	mode, role := hello.Val()["mode"], hello.Val()["role"]
	if mode != "cluster" && mode != "sentinel" && (role != "replica" || addr.anyRole) {
		return client, nil
	}
	client.Close()
	switch {
	case mode == "cluster" && addr.socket == "":
		return openCluster(ctx, addr)
	case mode == "cluster":
		return nil, fault.Invalidf("this is a Cluster node; reach it by TCP, as %s", cluster.form())
	case mode == "sentinel":
		return nil, fault.Invalidf("this is a sentinel; write %s", sentinel.form())
	default:
		return nil, fault.Invalidf("this is a replica; give its primary's address, or the sentinels' as %s", sentinel.form())
	}
}

func openCluster(ctx context.Context, addr *address) (redis.UniversalClient, error) {
	options, err := addr.clusterOptions()
	if err != nil {
		return nil, err
	}
	return ping(ctx, redis.NewClusterClient(options))
}

func openSentinel(ctx context.Context, addr *address) (redis.UniversalClient, error) {
	options, err := addr.sentinelOptions()
	if err != nil {
		return nil, err
	}
	client, err := ping(ctx, redis.NewFailoverClient(options))
	if errors.Is(err, redis.Nil) {
		return nil, fault.Invalidf("the sentinels watch no master named %q; SENTINEL MASTERS lists the names", options.MasterName)
	}
	return client, err
}

// ping returns the client if it reaches its server, and otherwise closes it.
func ping(ctx context.Context, client redis.UniversalClient) (redis.UniversalClient, error) {
	// A user who may not PING has logged in all the same.
	if err := redisx.Ping(ctx, client); err != nil && !redis.IsPermissionError(err) {
		client.Close()
		return nil, explain(err)
	}
	return client, nil
}

// explain gives a failure to connect its kind and its cure.
func explain(err error) error {
	var (
		untrusted *tls.CertificateVerificationError
		notTLS    tls.RecordHeaderError
	)
	// Errors from several sentinels arrive joined, so replies are matched by text.
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case says("NOAUTH"), says("WRONGPASS"):
		return fault.Invalidf("the login is missing or wrong; write USER:PASSWORD@ or :PASSWORD@ before the host, " +
			"and give a sentinel's as the options sentinel_username and sentinel_password")
	case errors.As(err, &untrusted):
		return fault.Invalidf("%w; give the server's authority as tls_ca=FILE, or the name in its certificate as tls_server_name=NAME", err)
	case errors.As(err, &notTLS):
		return fault.Invalidf("the server does not speak TLS; write redis instead of rediss")
	case says("tls: certificate required"):
		return fault.Invalidf("the server wants a client certificate; give tls_cert=FILE and tls_key=FILE")
	case says("cluster support disabled"):
		return fault.Invalidf("this server is not in a Cluster; write %s", standalone.form())
	case says("DB index is out of range"), says("SELECT is not allowed"):
		return fault.Invalidf("the server has no such database; leave the number out")
	default:
		return fault.TryAgainf("%w; check that the server is running at that address, and whether it expects TLS (rediss)", err)
	}
}

// LogTo sends the messages of go-redis, which by default go to standard error,
// to logger at debug level. It affects the whole process, so it is for main
// programs to call.
func LogTo(logger *slog.Logger) { redis.SetLogger(debugLogger{logger}) }

type debugLogger struct{ *slog.Logger }

func (l debugLogger) Printf(ctx context.Context, format string, args ...any) {
	l.DebugContext(ctx, fmt.Sprintf(format, args...))
}
