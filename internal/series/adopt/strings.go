package adopt

import (
	"context"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/point"
)

// longestValue keeps a large String that fits the pattern from being fetched.
const longestValue = 400

const errNoKeyTime flaw = "a String key does not end in a time; end the pattern with * or mark the time with {time}"

// readStrings reads keys that hold one point each.
func (r *reader) readStrings(ctx context.Context, keys []key) error {
	values := make([]*redis.StringCmd, len(keys))
	err := r.Client.Retry(ctx, func() error {
		pipe := r.Client.Redis.Pipeline()
		for i, k := range keys {
			values[i] = pipe.GetRange(ctx, k.text, 0, longestValue)
		}
		_, err := pipe.Exec(ctx)
		return err
	})
	for i := 0; i < len(keys) && err == nil; i++ {
		k, value, exists := keys[i], values[i].Val(), int64(1)
		if value == "" { // GETRANGE also gives this for a key that has just expired.
			err = r.Client.Retry(ctx, func() (err error) {
				exists, err = r.Client.Redis.Exists(ctx, k.text).Result()
				return err
			})
		}
		if exists > 0 {
			err = r.settle(k, value, r.readString(k, value))
		}
	}
	return err
}

func (r *reader) readString(k key, value string) (err error) {
	var p point.Point
	p.Value, err = parseValue(value)
	if err != nil || len(value) > longestValue {
		return errNotNumber
	}
	if p.Time, err = r.timeOfString(k); err != nil {
		return err
	}
	id, err := newID(r.name(k), k.labels)
	if err != nil {
		return err
	}
	return r.keep(k, "", id, p, 0)
}

func (r *reader) timeOfString(k key) (int64, error) {
	if r.Format.KeyTime != "" {
		return r.keyTimes.read(k.time)
	}
	if k.time != "" {
		return r.times.read(k.time)
	}
	last := k.tail[strings.LastIndexByte(k.tail, ':')+1:]
	if _, err := r.epochs.read(last); err == nil {
		return r.times.read(last)
	}
	// The longest ending that is a time, since RFC 3339 has colons of its own.
	for tail := k.tail; tail != ""; _, tail, _ = strings.Cut(tail, ":") {
		t, err := r.times.read(tail)
		if !errors.Is(err, errNotTime) {
			return t, err
		}
	}
	return 0, errNoKeyTime
}
