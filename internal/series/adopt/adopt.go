// Package adopt reads time series from keys that other programs wrote, and works
// out which of their points a store still lacks. It never writes to Redis.
package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// pageSize is about the most items that one call or pipeline asks for.
const pageSize = 1000

// Format says how keys hold points. series.KeyFormat documents the fields.
type Format struct {
	Name        string
	TimeUnit    string
	KeyTime     string
	OffsetUnit  time.Duration
	Zone        *time.Location
	TimeField   string
	ValueFields []string
	LabelFields []string
}

// Source is some keys of a server or cluster.
type Source struct {
	Client  *redisx.Client
	Pattern string
	Format  Format
	// Keyed takes each RedisTimeSeries key as it is, for a keyed store. Now is then the clock of its
	// expiry, in Unix microseconds.
	Keyed bool
	Now   func() int64
	// OwnPrefix starts the keys that are Redoubt's, which are never read.
	OwnPrefix string
	// Span is the times wanted.
	Span  point.Span
	Pacer *redisx.Pacer
	// Progress hears the number of keys read so far.
	Progress func(keys int64)
}

// Survey is what was found besides points.
type Survey struct {
	// Keys counts those that fit the pattern, and Bytes is their memory, or -1 if
	// the server will not say.
	Keys, Bytes int64
	// Unreadable is the keys and items that gave no point. Ignored is the keys
	// that SCAN returned but the pattern does not mean.
	Unreadable, Ignored []Omission
	// Whole has the RedisTimeSeries keys of a keyed source.
	Whole []shard.Key
}

// Omission is all that was left out for one reason.
type Omission struct {
	Reason  string
	Count   int64
	Example string
}

func note(omissions *[]Omission, reason, key, item string) {
	i := slices.IndexFunc(*omissions, func(o Omission) bool { return o.Reason == reason })
	if i < 0 {
		i, *omissions = len(*omissions), append(*omissions, Omission{Reason: reason, Example: locate(key, item)})
	}
	(*omissions)[i].Count++
}

func locate(key, item string) string {
	if item == "" {
		return fmt.Sprintf("key %.200q", key)
	}
	return fmt.Sprintf("key %.200q, at %.80q", key, item)
}

// reader is one pass over a Source.
type reader struct {
	Source
	pattern *pattern
	// times reads the times of points, and keyTimes those in keys. epochs always
	// goes by a number's size.
	times, keyTimes, epochs *clock

	spool  *Spool
	survey Survey
	whole  wholeKeys
}

// key is one that fits the pattern.
type key struct {
	text string
	keyParts
}

// Read adds the source's points to spool. Keys and items that exist throughout
// the call are all read; those that come or go meanwhile may be.
func (s Source) Read(ctx context.Context, spool *Spool) (Survey, error) {
	r, err := s.newReader(spool)
	if err != nil {
		return Survey{}, err
	}
	defer r.whole.close()
	err = r.Client.WhileSettled(ctx, func() error {
		if err := r.scan(ctx); err != nil {
			return err
		}
		return r.readLinked(ctx)
	})
	return r.survey, err
}

func (s Source) newReader(spool *Spool) (r *reader, err error) {
	r = &reader{Source: s, spool: spool}
	if r.pattern, err = parsePattern(s.Pattern); err != nil {
		return nil, err
	}
	f := s.Format
	_, isRing := s.Client.Redis.(*redis.Ring)
	switch _, isUnit := epochUnits[f.TimeUnit]; {
	case isRing:
		return nil, fault.Invalidf("a Ring cannot be scanned as one; adopt from each of its servers in turn")
	case f.TimeUnit != "" && !isUnit:
		return nil, fault.Invalidf("%.40q is not a time unit; use s, ms, us or ns", f.TimeUnit)
	case f.OffsetUnit < 0:
		return nil, fault.Invalidf("the unit of offsets cannot be negative")
	case (f.OffsetUnit > 0 || f.KeyTime != "") && !r.pattern.has(timePart):
		return nil, fault.Invalidf("pattern %.80q does not show where a key's time is; mark it with {time}", s.Pattern)
	case f.Name != "" && r.pattern.has(namePart):
		return nil, fault.Invalidf("both the pattern's {name} and --name would name the series; drop one")
	}
	if r.times, err = newClock("--time-unit", f.TimeUnit, f.Zone); err != nil {
		return nil, err
	}
	if r.keyTimes, err = newClock("--key-time", f.KeyTime, f.Zone); err != nil {
		return nil, err
	}
	r.epochs, err = newClock("--time-unit", "", f.Zone)
	return r, err
}

const (
	errNoName flaw = "nothing names the series; put {name} in the pattern, or give --name"
	errBadID  flaw = "the name and labels are too long, too many, or not UTF-8 text"
)

// name returns what a key's series is called, or "".
func (r *reader) name(k key) string { return cmp.Or(k.name, r.Format.Name, r.pattern.words) }

func newID(name string, labelValues map[string]string) (labels.ID, error) {
	if name == "" {
		return labels.ID{}, errNoName
	}
	id, err := labels.New(name, labelValues)
	if err != nil {
		return id, errBadID
	}
	return id, nil
}

// keep spools a point. item must identify it within its key and series.
func (r *reader) keep(k key, item string, id labels.ID, p point.Point, rank uint64) error {
	if !point.Always.Has(p.Time) {
		return errNotTime
	}
	if !r.Span.Has(p.Time) {
		return nil
	}
	var origin xxhash.Digest
	origin.ResetWithSeed(xxhash.Sum64String(k.text))
	_, _ = origin.WriteString(item) // A hash cannot fail.
	return r.spool.add(id, record{Point: p, rank: rank, origin: origin.Sum64()})
}

// settle counts a flaw in a key or one of its items, and says where any doubt
// about the format arose.
func (r *reader) settle(k key, item string, err error) error {
	if f, ok := errors.AsType[flaw](err); ok {
		note(&r.survey.Unreadable, string(f), k.text, item)
		return nil
	}
	if errors.Is(err, fault.ErrInvalid) {
		return fmt.Errorf("%s: %w (nothing was copied)", locate(k.text, item), err)
	}
	return err
}
