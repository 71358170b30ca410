package redisurl

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	neturl "net/url"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const (
	contactPatience = 3 * time.Second
	// Each mirror of a blocklist holds a connection, and must not starve other work.
	// Connections are made only as they are needed.
	roomyPool = "1000"
)

// OpenAnyway is [Open] for a process that has work to do while Redis is down. If
// the server does not answer within a few seconds, it says why in outage, and
// returns a client that connects once it can. A plain address is then taken for a
// single server.
func OpenAnyway(ctx context.Context, url string) (client redis.UniversalClient, outage, err error) {
	addr, err := parse(url)
	if err == nil {
		options := neturl.Values{"pool_size": {roomyPool}}
		maps.Copy(options, addr.query)
		addr.query = options
		contact, cancel := context.WithTimeout(ctx, contactPatience)
		defer cancel()
		client, err = connect(contact, addr)
	}
	if errors.Is(err, fault.ErrTryAgain) {
		outage = fmt.Errorf("open %s: %w", Redact(url), err)
		client, err = unconnected(addr)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("open %s: %w", Redact(url), err)
	}
	return client, outage, nil
}

func unconnected(addr *address) (redis.UniversalClient, error) {
	switch addr.topology {
	case cluster:
		return newClient(addr.clusterOptions, redis.NewClusterClient)
	case sentinel:
		return newClient(addr.sentinelOptions, redis.NewFailoverClient)
	default:
		return newClient(addr.serverOptions, redis.NewClient)
	}
}

func newClient[Options any, Client redis.UniversalClient](configure func() (Options, error), build func(Options) Client) (redis.UniversalClient, error) {
	options, err := configure()
	if err != nil {
		return nil, err
	}
	return build(options), nil
}

// GiveUp makes each of a client's commands fail at once with outage, so that a
// short-lived process waits for a dead server only once.
func GiveUp(client redis.UniversalClient, outage error) { client.AddHook(givenUp{outage}) }

type givenUp struct{ outage error }

func (g givenUp) DialHook(redis.DialHook) redis.DialHook {
	return func(context.Context, string, string) (net.Conn, error) { return nil, g.outage }
}

func (g givenUp) ProcessHook(redis.ProcessHook) redis.ProcessHook {
	return func(context.Context, redis.Cmder) error { return g.outage }
}

func (g givenUp) ProcessPipelineHook(redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(_ context.Context, cmds []redis.Cmder) error {
		for _, cmd := range cmds {
			cmd.SetErr(g.outage)
		}
		return g.outage
	}
}
