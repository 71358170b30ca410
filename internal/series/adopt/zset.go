package adopt

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
)

const errMember flaw = "a member is neither a value nor time:value[:seq] with its score's time"

// readSortedSet uses ZSCAN. Paging by rank skips members when the old writer
// trims, and paging by score cannot get through a page's worth of ties.
func (r *reader) readSortedSet(ctx context.Context, k key) error {
	id, err := newID(r.name(k), k.labels)
	if err != nil {
		return r.settle(k, "", err)
	}
	next := func(cursor uint64) *redis.ScanCmd { return r.Client.Redis.ZScan(ctx, k.text, cursor, "", pageSize) }
	return r.pages(ctx, next, func(pairs []string) (err error) {
		for ; len(pairs) >= 2 && err == nil; pairs = pairs[2:] {
			err = r.settle(k, pairs[0], r.readMember(k, id, pairs[0], pairs[1]))
		}
		return err
	})
}

func (r *reader) readMember(k key, id labels.ID, member, scoreText string) error {
	score, err := parseDecimal(scoreText)
	if err != nil {
		return errNotTime
	}
	// Redis 7.0 prints 17 digits, which makes .123 of a second .1229999.
	scoreText = strconv.FormatFloat(score, 'f', -1, 64)

	var p point.Point
	var rank uint64
	value := member
	if stamp, rest, found := strings.Cut(member, ":"); found {
		var seq string
		value, seq, _ = strings.Cut(rest, ":")
		rank, _ = strconv.ParseUint(seq, 10, 64) // Any other suffix gives no order.
		p.Time, err = r.timeOfMember(stamp, score, scoreText)
	} else {
		p.Time, err = r.times.read(scoreText)
	}
	if err != nil {
		return err
	}
	if p.Value, err = parseValue(value); err != nil {
		return err
	}
	return r.keep(k, member, id, p, rank)
}

// timeOfMember prefers the member's time, which may be finer than a score can
// be, but only if the two agree: the member might be value:time.
func (r *reader) timeOfMember(stamp string, score float64, scoreText string) (int64, error) {
	// A set that is read by ZRANGEBYLEX scores every member 0.
	if n, err := parseDecimal(stamp); err == nil && (n == score || score == 0) {
		return r.times.read(stamp)
	}
	fine, err := r.epochs.read(stamp)
	if err != nil {
		return 0, errMember
	}
	coarse, err := r.times.read(scoreText)
	if err == nil && max(fine-coarse, coarse-fine) >= time.Second.Microseconds() {
		err = errMember
	}
	return fine, err
}
