package handrolled

import (
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/ops/keyscan"
	"github.com/redoubt/redoubt/internal/series/adopt"
	"github.com/redoubt/redoubt/internal/series/chunk"
)

const (
	// A few items are read first, so that a thousand are not fetched from a key of large ones.
	probeItems, largestItem = 2, 1024
	maxBuckets              = 32
	// A large hash gives its fields in no order, so only all of them are a run with no gaps.
	maxFields = 16 * chunk.MaxPoints
)

// reading is what was read of one series.
type reading struct {
	// excerpts are of the sample's first keys, one each.
	excerpts []adopt.Excerpt
	// bytes is the memory of some keys, which have measured elements.
	bytes, measured int64
}

func itemsOf(e adopt.Excerpt) int {
	if e.String != nil {
		return 1
	}
	return len(e.Members) + len(e.Fields) + len(e.Entries)
}

// Sample reads about a chunk's worth of points from each of a few series, and stops
// as soon as the keys prove to hold something else. It returns go-redis's errors.
func (f *Family) Sample(ctx context.Context, clientOf func(node string) *redis.Client, pacer *redisx.Pacer) error {
	for _, s := range f.samples {
		s.keepEarliest()
		read := s.readCollections
		if f.Type == "string" {
			read = s.readStrings
		}
		if err := read(ctx, clientOf, pacer); err != nil {
			return err
		}
		s.measure(ctx, clientOf)
		if _, ok := f.interpret(); !ok && len(s.excerpts) > 0 {
			return nil
		}
	}
	return nil
}

func (s *sample) readStrings(ctx context.Context, clientOf func(string) *redis.Client, pacer *redisx.Pacer) error {
	pipes, values := map[string]redis.Pipeliner{}, make([]*redis.StringCmd, len(s.keys))
	for i, key := range s.keys {
		if pipes[key.node] == nil {
			pipes[key.node] = clientOf(key.node).Pipeline()
		}
		values[i] = pipes[key.node].GetRange(ctx, key.Name, 0, longestNumber)
	}
	for _, pipe := range pipes {
		if _, err := pipe.Exec(ctx); err != nil && !keyscan.HasLeft(err) {
			return err
		}
	}
	var present []member
	for i, key := range s.keys {
		if value := values[i].Val(); value != "" {
			present, s.excerpts = append(present, key), append(s.excerpts, adopt.Excerpt{Key: key.Name, String: &value})
		}
	}
	s.keys = present
	return pacer.Did(ctx, len(values))
}

func (s *sample) readCollections(ctx context.Context, clientOf func(string) *redis.Client, pacer *redisx.Pacer) error {
	var present []member
	defer func() { s.keys = present }()
	items := 0
	for _, key := range s.keys[:min(len(s.keys), maxBuckets)] {
		e, err := readSome(ctx, clientOf(key.node), key, probeItems, pacer)
		if err == nil && len(fmt.Sprint(e.Members, e.Fields, e.Entries)) <= itemsOf(e)*largestItem {
			e, err = readSome(ctx, clientOf(key.node), key, chunk.MaxPoints, pacer)
		}
		if err != nil && !keyscan.HasLeft(err) {
			return err
		} else if err == nil && itemsOf(e) > 0 {
			present, s.excerpts = append(present, key), append(s.excerpts, e)
		}
		items += itemsOf(e)
		if items >= chunk.MaxPoints {
			break
		}
	}
	return nil
}

func readSome(ctx context.Context, client *redis.Client, key member, count int64, pacer *redisx.Pacer) (e adopt.Excerpt, err error) {
	e.Key = key.Name
	switch key.Type {
	case "zset":
		e.Members, err = client.ZRangeWithScores(ctx, key.Name, 0, count-1).Result()
	case "stream":
		e.Entries, err = client.XRangeN(ctx, key.Name, "-", "+", count).Result()
	default:
		e.Fields, err = readFields(ctx, client, key.Name, count, pacer)
		return e, err
	}
	if err != nil {
		return e, err
	}
	return e, pacer.Did(ctx, itemsOf(e))
}

func readFields(ctx context.Context, client *redis.Client, key string, page int64, pacer *redisx.Pacer) (map[string]string, error) {
	fields := map[string]string{}
	for cursor := uint64(0); ; {
		pairs, next, err := client.HScan(ctx, key, cursor, "", page).Result()
		if err != nil {
			return nil, err
		}
		for pair := range slices.Chunk(pairs, 2) {
			fields[pair[0]] = pair[1]
		}
		enough := len(fields) >= maxFields || page == probeItems && len(fields) > 0
		if err := pacer.Did(ctx, len(pairs)/2); err != nil || next == 0 || enough {
			return fields, err
		}
		cursor = next
	}
}

// measure notes nothing where MEMORY USAGE is denied.
func (s *sample) measure(ctx context.Context, clientOf func(string) *redis.Client) {
	const elementsWeighed = 64
	for _, key := range s.keys[:min(len(s.keys), maxBuckets)] {
		bytes, err := clientOf(key.node).MemoryUsage(ctx, key.Name, elementsWeighed).Result()
		if err != nil {
			return
		} else if key.Type == "string" {
			key.Length = 1
		}
		s.bytes, s.measured = s.bytes+bytes, s.measured+key.Length
	}
}
