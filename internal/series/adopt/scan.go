package adopt

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// scan reads the keys of one primary after another.
func (r *reader) scan(ctx context.Context) error {
	var (
		mu        sync.Mutex
		primaries []redis.UniversalClient
	)
	err := r.Client.EachPrimary(ctx, func(_ context.Context, primary redis.UniversalClient) error {
		mu.Lock()
		defer mu.Unlock()
		primaries = append(primaries, primary)
		return nil
	})
	if err != nil {
		return err
	}
	for _, primary := range primaries {
		next := func(cursor uint64) *redis.ScanCmd { return primary.Scan(ctx, cursor, r.pattern.glob, pageSize) }
		err := r.pages(ctx, next, func(found []string) error {
			for keys := range slices.Chunk(r.fitting(found), pageSize/2) { // Each takes two commands.
				if err := r.readKeys(ctx, keys); err != nil {
					return err
				}
			}
			r.Progress(r.survey.Keys)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// pages runs a command of the SCAN family to its end.
func (r *reader) pages(ctx context.Context, next func(cursor uint64) *redis.ScanCmd, visit func([]string) error) error {
	for cursor := uint64(0); ; {
		var page *redis.ScanCmd
		if err := r.Client.Retry(ctx, func() error { page = next(cursor); return page.Err() }); err != nil {
			return err
		}
		var found []string
		found, cursor = page.Val()
		if err := visit(found); err != nil {
			return err
		}
		items := len(found)
		if page.Name() != "scan" {
			items /= 2 // They come in pairs.
		}
		if cursor != 0 {
			items = max(items, pageSize/10) // Redis worked, whether or not anything matched.
		}
		if err := r.Pacer.Did(ctx, items); err != nil || cursor == 0 {
			return err
		}
	}
}

func (r *reader) fitting(found []string) (keys []key) {
	for _, text := range found {
		if strings.HasPrefix(text, r.OwnPrefix) {
			note(&r.survey.Ignored, "the key has Redoubt's own prefix", text, "")
		} else if parts, ok := r.pattern.match(text); !ok {
			note(&r.survey.Ignored, "the key has other parts than the pattern", text, "")
		} else {
			keys = append(keys, key{text, parts})
		}
	}
	return keys
}

func (r *reader) readKeys(ctx context.Context, keys []key) error {
	types, err := r.inspect(ctx, keys)
	if err != nil {
		return err
	}
	var stringKeys []key
	for i, k := range keys {
		switch kind := types[i].Val(); kind {
		case "none": // It has expired since the scan.
			continue
		case "string":
			stringKeys = append(stringKeys, k)
		case "zset":
			err = r.readSortedSet(ctx, k)
		case "hash":
			err = r.readHash(ctx, k)
		case "stream":
			err = r.readStream(ctx, k)
		case moduleType:
			err = r.readTimeSeries(ctx, k)
		default:
			err = r.settle(k, "", flaw("a key of type "+kind+" holds no series"))
		}
		r.survey.Keys++
		if err != nil {
			return err
		}
	}
	return r.readStrings(ctx, stringKeys)
}

// inspect returns the keys' types, and adds up their memory.
func (r *reader) inspect(ctx context.Context, keys []key) ([]*redis.StatusCmd, error) {
	types := make([]*redis.StatusCmd, len(keys))
	var sizes []*redis.IntCmd
	err := r.Client.Retry(ctx, func() error {
		pipe := r.Client.Redis.Pipeline()
		sizes = sizes[:0]
		for i, k := range keys {
			types[i] = pipe.Type(ctx, k.text)
			if r.survey.Bytes >= 0 {
				sizes = append(sizes, pipe.MemoryUsage(ctx, k.text))
			}
		}
		_, _ = pipe.Exec(ctx) // Each command keeps its error, and MEMORY may be denied.
		for _, kind := range types {
			if kind.Err() != nil {
				return kind.Err()
			}
		}
		return nil
	})
	for _, size := range sizes {
		if size.Err() != nil && !errors.Is(size.Err(), redis.Nil) {
			r.survey.Bytes = -1
			break
		}
		r.survey.Bytes += size.Val()
	}
	return types, err
}
