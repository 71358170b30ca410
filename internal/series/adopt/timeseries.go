package adopt

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
)

// compactionLabel keeps the output of a compaction rule apart from its source,
// whose labels it often shares. Its value is the key.
const compactionLabel = "compaction"

// moduleType is what TYPE says of a RedisTimeSeries key.
const moduleType = "TSDB-TYPE"

// readTimeSeries reads a RedisTimeSeries key, up to its newest sample at the start.
func (r *reader) readTimeSeries(ctx context.Context, k key) error {
	if r.Keyed {
		return r.readWhole(ctx, k)
	}
	var info map[string]any
	err := r.Client.Retry(ctx, func() (err error) {
		info, err = r.Client.Redis.TSInfo(ctx, k.text).Result()
		return err
	})
	if err != nil {
		return err
	}
	id, err := r.idOfTimeSeries(k, info)
	if err != nil {
		return r.settle(k, "", err)
	}
	return r.readSamples(ctx, k, id, info)
}

func (r *reader) readSamples(ctx context.Context, k key, id labels.ID, info map[string]any) error {
	last, known := info["lastTimestamp"].(int64)
	if !known {
		last = math.MaxInt64 - 1
	}
	for from := int64(0); from <= last; {
		var samples []redis.TSTimestampValue
		err := r.Client.Retry(ctx, func() (err error) {
			samples, err = r.Client.Redis.TSRangeWithArgs(ctx, k.text, int(from), int(last), &redis.TSRangeOptions{Count: pageSize}).Result()
			return err
		})
		for i := 0; i < len(samples) && err == nil; i++ {
			stamp := strconv.FormatInt(samples[i].Timestamp, 10)
			err = r.settle(k, stamp, r.readSample(k, id, stamp, samples[i]))
		}
		if err != nil {
			return err
		}
		if err := r.Pacer.Did(ctx, len(samples)); err != nil || len(samples) < pageSize {
			return err
		}
		from = samples[pageSize-1].Timestamp + 1
	}
	return nil
}

// readSample goes by the clock, since the module takes timestamps in any unit. A keyed store
// takes them for milliseconds, so that its clients get them back as they are.
func (r *reader) readSample(k key, id labels.ID, stamp string, sample redis.TSTimestampValue) (err error) {
	t := min(sample.Timestamp, math.MaxInt64/1000) * 1000
	if !r.Keyed {
		if t, err = r.times.read(stamp); err != nil {
			return err
		}
	}
	return r.keep(k, stamp, id, point.Point{Time: t, Value: sample.Value}, 0)
}

func (r *reader) idOfTimeSeries(k key, info map[string]any) (labels.ID, error) {
	own := map[string]string{}
	switch reply := info["labels"].(type) {
	case map[any]any: // RESP3
		for label, value := range reply {
			own[fmt.Sprint(label)] = fmt.Sprint(value)
		}
	case []any: // RESP2
		for _, item := range reply {
			if pair, _ := item.([]any); len(pair) == 2 {
				own[fmt.Sprint(pair[0])] = fmt.Sprint(pair[1])
			}
		}
	}
	if source, _ := info["sourceKey"].(string); source != "" {
		own[compactionLabel] = k.text
	}
	name := cmp.Or(k.name, r.Format.Name, own[labels.NameLabel], r.name(k))
	delete(own, labels.NameLabel)
	for label, value := range k.labels {
		if err := addLabel(own, label, value); err != nil {
			return labels.ID{}, err
		}
	}
	return newID(name, own)
}
