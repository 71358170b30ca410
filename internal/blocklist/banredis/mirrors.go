package banredis

import (
	"context"
	_ "embed"
	"time"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

var (
	//go:embed lua/use.lua
	useSource string
	// A full server is where someone drops lists to make room, so this must work there.
	useScript = redisx.NewScript(redisx.Frees, useSource)
)

// NoteUse records that a mirror depends on a list, unless that has been dropped.
func (c Catalog) NoteUse(ctx context.Context, list, mirror string, unixMilli int64) error {
	keys := keysOf(c.Prefix, list)
	return c.Client.Run(ctx, &redisx.Call{Script: useScript, Keys: []string{keys.marker(), keys.mirrors()}, Args: []any{mirror, unixMilli}})
}

// EndUse takes back what NoteUse recorded.
func (c Catalog) EndUse(ctx context.Context, list, mirror string) error {
	return c.Client.Redis.ZRem(ctx, keysOf(c.Prefix, list).mirrors(), mirror).Err()
}

// EndAllUses is EndUse for every mirror of a list that has been dropped.
func (c Catalog) EndAllUses(ctx context.Context, list string) error {
	return c.Client.Retry(ctx, func() error { return c.Client.Redis.Unlink(ctx, keysOf(c.Prefix, list).mirrors()).Err() })
}

// LastUse returns the latest of what NoteUse has recorded, or zeros.
func (c Catalog) LastUse(ctx context.Context, list string) (mirror string, at time.Time, err error) {
	err = c.Client.Retry(ctx, func() error {
		latest, err := c.Client.Redis.ZRangeWithScores(ctx, keysOf(c.Prefix, list).mirrors(), -1, -1).Result()
		if len(latest) > 0 {
			mirror, at = latest[0].Member.(string), time.UnixMilli(int64(latest[0].Score))
		}
		return err
	})
	return mirror, at, err
}
