package plan

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
)

const (
	patience = 10 * time.Second
	// A run that has not renewed its claim for claimTerm is taken for killed.
	claimTerm = 30 * time.Second
	// scratchName is that of a sample's store, list or graph.
	scratchName = "s"
)

// scratch is the keys of one measurement. They are spelled here.
type scratch struct {
	client *redisx.Client
	// base is PREFIX:plan:, and prefix is that and the run's token.
	base, token, prefix string
}

// runs is a sorted set of the tokens that may have keys, scored by when their claims lapse.
func (s *scratch) runs() string { return s.base + "{runs}" }

// page is as long as the key of a blocklist's page.
func (s *scratch) page(id int64) string {
	return s.prefix + ":block:{" + scratchName + "}:p:" + strconv.FormatInt(id, 10)
}

// newScratch checks the server and removes what killed runs left. It writes nothing.
func newScratch(ctx context.Context, client redis.UniversalClient, prefix string) (*scratch, error) {
	s := &scratch{client: &redisx.Client{Redis: client, Patience: patience}, base: prefix + ":plan:", token: redisx.NewToken()[:8]}
	s.prefix = s.base + s.token
	if _, err := peer.CheckPrefix(s.prefix); err != nil {
		return nil, fault.Invalidf("the prefix leaves no room for a sample's own; use one of up to 50 characters")
	}
	// A server that evicts is safe too, since checkRoom keeps the sample from filling it.
	if err := s.client.Check(ctx, true); err != nil {
		return nil, err
	}
	return s, s.removeAbandoned(ctx)
}

// now is Redis's time, by which all processes judge a claim.
func (s *scratch) now(ctx context.Context) (time.Time, error) {
	clock := redisx.NewClock(s.client, nil)
	err := clock.Sync(ctx)
	return time.UnixMicro(clock.Now()), err
}

func (s *scratch) removeAbandoned(ctx context.Context) error {
	now, err := s.now(ctx)
	if err != nil {
		return err
	}
	var lapsed []string
	err = s.client.Retry(ctx, func() (err error) {
		lapsed, err = s.client.Redis.ZRangeArgs(ctx, redis.ZRangeArgs{Key: s.runs(), ByScore: true, Start: "-inf", Stop: now.UnixMilli()}).Result()
		return err
	})
	for _, token := range lapsed {
		if err == nil {
			err = s.removeRun(ctx, token)
		}
	}
	return err
}

// removeRun forgets a run last, so that whatever a failure leaves is found again.
func (s *scratch) removeRun(ctx context.Context, token string) error {
	return s.client.Retry(ctx, func() error {
		err := s.client.Scan(ctx, s.base+token+":*", func(node redis.UniversalClient, keys []string) error { return unlink(ctx, node, keys) })
		if err != nil {
			return err
		}
		return s.client.Redis.ZRem(ctx, s.runs(), token).Err()
	})
}

// unlink takes keys of any slots.
func unlink(ctx context.Context, client redis.UniversalClient, keys []string) error {
	for batch := range slices.Chunk(keys, 500) {
		pipe := client.Pipeline()
		for _, key := range batch {
			pipe.Unlink(ctx, key)
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *scratch) renew(ctx context.Context) error {
	now, err := s.now(ctx)
	if err != nil {
		return err
	}
	return s.client.Retry(ctx, func() error {
		return s.client.Redis.ZAdd(ctx, s.runs(), redis.Z{Score: float64(now.Add(claimTerm).UnixMilli()), Member: s.token}).Err()
	})
}

// claim announces the run, and keeps its claim alive until release removes its keys.
// Call that even after an error.
func (s *scratch) claim(ctx context.Context) (release func() error, err error) {
	lasting := context.WithoutCancel(ctx)
	lease := peer.Lease{Term: claimTerm, Extend: func(ctx context.Context) error {
		_ = finishing(ctx, s.renew) // The measurement meets the same failure, and reports it.
		return nil
	}}
	_, stop := lease.KeepAlive(lasting)
	return func() error {
		stop()
		if err := s.removeRun(lasting, s.token); err != nil {
			return fmt.Errorf("keys that start with %s: are left, for the next measurement to remove: %w", s.prefix, err)
		}
		return nil
	}, finishing(ctx, s.renew)
}

// set writes strings of one slot.
func (s *scratch) set(ctx context.Context, values map[string]string) error {
	return s.client.Retry(ctx, func() error { return s.client.Redis.MSet(ctx, values).Err() })
}
