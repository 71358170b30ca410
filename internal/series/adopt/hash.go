package adopt

import (
	"context"
	"math"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
)

const (
	// longestBucket tells an offset from a full time.
	longestBucket = 366 * 24 * time.Hour

	errOffset flaw = "a field is not an offset of up to a year"
)

// readHash reads a bucket whose fields are times, or offsets from the key's.
func (r *reader) readHash(ctx context.Context, k key) error {
	id, start, err := r.bucketOf(k)
	if err != nil {
		return r.settle(k, "", err)
	}
	next := func(cursor uint64) *redis.ScanCmd { return r.Client.Redis.HScan(ctx, k.text, cursor, "", pageSize) }
	return r.pages(ctx, next, func(pairs []string) (err error) {
		for ; len(pairs) >= 2 && err == nil; pairs = pairs[2:] {
			err = r.settle(k, pairs[0], r.readField(k, id, start, pairs[0], pairs[1]))
		}
		return err
	})
}

// bucketOf returns a key's series, and the time that any offsets in it count from.
func (r *reader) bucketOf(k key) (id labels.ID, start int64, err error) {
	id, err = newID(r.name(k), k.labels)
	if err == nil && r.Format.OffsetUnit > 0 {
		start, err = r.keyTimes.read(k.time)
	}
	return id, start, err
}

func (r *reader) readField(k key, id labels.ID, start int64, field, value string) (err error) {
	var p point.Point
	if p.Time, err = r.timeOfField(k, start, field); err != nil {
		return err
	}
	if p.Value, err = parseValue(value); err != nil {
		return err
	}
	return r.keep(k, field, id, p, 0)
}

func (r *reader) timeOfField(k key, start int64, field string) (int64, error) {
	n, err := parseDecimal(field)
	if unit := r.Format.OffsetUnit; unit > 0 {
		if offset := n * float64(unit); err == nil && 0 <= offset && offset <= float64(longestBucket) {
			return start + int64(math.Round(offset))/int64(time.Microsecond), nil
		}
		return 0, errOffset
	}
	// Only a stated unit, with no time in the key, makes a small number a full time.
	if err == nil && 0 <= n && n < earliestEpoch && (k.time != "" || r.Format.TimeUnit == "") {
		return 0, fault.Invalidf("the field may be an offset; if so, mark the key's time with {time} and give --offset-unit, " +
			"or else match that time with * and give --time-unit")
	}
	return r.times.read(field)
}
