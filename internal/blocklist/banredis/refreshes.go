package banredis

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

const mostRefreshes = 1000

// NoteRefresh records that an import has replaced a source's entries, even with the
// same ones, by which the watcher tells a feed that has stopped. It tries once.
func (c Catalog) NoteRefresh(ctx context.Context, list, source string, unixMilli int64) {
	key, pipe := keysOf(c.Prefix, list).refreshes(), c.Client.Redis.Pipeline()
	pipe.ZAdd(ctx, key, redis.Z{Score: float64(unixMilli), Member: source})
	pipe.ZRemRangeByRank(ctx, key, 0, -mostRefreshes-1)
	_, _ = pipe.Exec(ctx) // The import stands either way.
}

// Refreshes returns when that last happened to each source of a list.
func (c Catalog) Refreshes(ctx context.Context, list string) (map[string]time.Time, error) {
	times := map[string]time.Time{}
	return times, c.Client.Retry(ctx, func() error {
		sources, err := c.Client.Redis.ZRangeWithScores(ctx, keysOf(c.Prefix, list).refreshes(), 0, mostRefreshes).Result()
		for _, source := range sources {
			times[source.Member.(string)] = time.UnixMilli(int64(source.Score)).UTC()
		}
		return err
	})
}

// ForgetRefresh takes back what NoteRefresh recorded, for a source that is no longer fed. It tries once.
func (c Catalog) ForgetRefresh(ctx context.Context, list, source string) {
	_ = c.Client.Redis.ZRem(ctx, keysOf(c.Prefix, list).refreshes(), source).Err() // At worst, the watcher calls the source late.
}
