package redisurl

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// OpenToInspect is [Open] for a caller that goes on to each node by itself. It
// accepts a replica, and a Sentinel set-up or Cluster of which some nodes are down.
func OpenToInspect(ctx context.Context, url string) (client redis.UniversalClient, err error) {
	addr, err := parse(url)
	if err == nil {
		addr.anyRole = true
		contact, cancel := context.WithTimeout(ctx, contactPatience)
		defer cancel()
		if addr.topology == standalone {
			contact = ctx
		}
		client, err = connect(contact, addr)
		if errors.Is(err, fault.ErrTryAgain) && addr.topology != standalone {
			client, err = unconnected(addr)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", Redact(url), err)
	}
	return client, nil
}

// Sentinel returns the options behind the client of a URL that has been opened, or
// nil if it names no Sentinels.
func Sentinel(url string) (*redis.FailoverOptions, error) {
	if url == "" {
		return nil, nil
	}
	addr, err := parse(url)
	if err != nil || addr.topology != sentinel {
		return nil, err
	}
	return addr.sentinelOptions()
}
